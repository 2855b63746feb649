// SPDX-License-Identifier: GPL-2.0
/*
 * System-call benchmark. Prints "ROW NANOSECONDS" for one operation of each row,
 * or with -t how often the given tracepoints fire in one. run.sh prepares the
 * root directory that it expects.
 */

#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common/clock.h"
#include "../common/meter.h"
#include "rows.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define MAX_TRACEPOINTS		4
/* Long enough for the previous row's RCU callbacks to have run. */
#define SETTLE_MICROSECONDS	50000

static long scale = 1;
static int counters[MAX_TRACEPOINTS];
static int counter_count;

/* Counts all that happens on CPU 0, children and softirqs included. */
static void count_tracepoint(long id)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(event),
		.config = id,
	};
	int fd = syscall(SYS_perf_event_open, &event, -1, 0, -1, 0);

	CHECK(fd >= 0);
	CHECK(counter_count < MAX_TRACEPOINTS);
	counters[counter_count++] = fd;
}

static long long tracepoint_hits(void)
{
	uint64_t total = 0, hits;

	for (int i = 0; i < counter_count; i++) {
		CHECK(read(counters[i], &hits, sizeof(hits)) == sizeof(hits));
		total += hits;
	}
	return total;
}

static void repeat(void (*operation)(void), long count)
{
	while (count--)
		operation();
}

/* Nanoseconds, or hits of the tracepoints. */
static long long cost_of(const struct row *row, long operations)
{
	long long (*reading)(void) = counter_count ? tracepoint_hits : nanoseconds;
	long long start, used;

	meter_start(row->name);
	start = reading();
	repeat(row->operation, operations);
	used = reading() - start;
	meter_stop(row->name);
	return used;
}

static void measure(const struct row *row)
{
	long operations = row->operations * scale;

	if (row->set_up)
		row->set_up(row->size);
	CHECK(usleep(SETTLE_MICROSECONDS) == 0);

	/* The frees that the warm-up leaves to RCU stand in for those left at the end. */
	cost_of(row, operations / 4);
	CHECK(printf("%s %.3f\n", row->name, (double)cost_of(row, operations) / operations) > 0);
}

static void measure_in_child(const struct row *row)
{
	pid_t child = fork();
	int status;

	CHECK(child >= 0);
	if (child == 0) {
		measure(row);
		exit(EXIT_SUCCESS);
	}
	CHECK(waitpid(child, &status, 0) == child);
	if (status)
		errx(EXIT_FAILURE, "row %s failed", row->name);
}

static const struct row *find_row(const char *name)
{
	static const struct row *const groups[] = {
		file_rows, ipc_rows, process_rows, credential_rows
	};

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		for (const struct row *row = groups[i]; row && row->name; row++)
			if (!strcmp(row->name, name))
				return row;
	errx(EXIT_FAILURE, "no row is named %s: see configs/suites/syscalls.toml", name);
}

static long positive_number(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number <= 0 || number > INT32_MAX)
		errx(EXIT_FAILURE, "'%s' is not a positive number", text);
	return number;
}

static void refuse_arguments(void)
{
	errx(EXIT_FAILURE, "usage: syscalls [-s SCALE] [-t TRACEPOINT_ID]... ROW...");
}

int main(int argc, char **argv)
{
	int option;

	while ((option = getopt(argc, argv, "s:t:")) != -1) {
		if (option == 's')
			scale = positive_number(optarg);
		else if (option == 't')
			count_tracepoint(positive_number(optarg));
		else
			refuse_arguments();
	}
	if (optind == argc)
		refuse_arguments();
	for (int i = optind; i < argc; i++)
		measure_in_child(find_row(argv[i]));
	return EXIT_SUCCESS;
}
