// SPDX-License-Identifier: GPL-2.0

#include "harness.h"

const char *read_file(const char *path)
{
	static char text[1024];
	int fd = open(path, O_RDONLY);
	ssize_t length = read(fd, text, sizeof(text) - 1);

	CHECK(length > 0 && close(fd) == 0);
	text[length] = '\0';
	return text;
}

void write_number(const char *path, int number)
{
	char text[16];
	int fd = open(path, O_WRONLY), length = snprintf(text, sizeof(text), "%d", number);

	CHECK(write(fd, text, length) == length && close(fd) == 0);
}

long usage(const char *field)
{
	const char *line = strstr(read_file("/sys/kernel/debug/ironheap_lists"), field);

	CHECK(line);
	return atol(line + strlen(field));
}

static long listed_before;

void start_counting(void)
{
	listed_before = usage("listed");
}

long newly_listed(void)
{
	return usage("listed") - listed_before;
}

void expect_listed(int entries)
{
	CHECK(newly_listed() >= entries / SLOTS);
}

void start_sleeper(bool (*work)(int), int argument)
{
	pid_t child = fork();
	char path[32];

	CHECK(child >= 0);
	if (!child)
		_exit(!work(argument));
	snprintf(path, sizeof(path), "/proc/%d/stat", child);
	while (!strstr(read_file(path), ") S ")) {
		CHECK(!strstr(read_file(path), ") Z "));
		usleep(1000);
	}
}

void reap(int children)
{
	int status;

	while (children--)
		CHECK(wait(&status) > 0 && status == 0);
}
