/* SPDX-License-Identifier: GPL-2.0 */
/* Counting magazines, and running tasks that sleep on a list. */
#ifndef LISTS_HARNESS_H
#define LISTS_HARNESS_H

#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)								\
	do {										\
		if (!(condition))							\
			err(EXIT_FAILURE, "%s: not %s", __func__, #condition);		\
	} while (0)

/* Enough entries for several magazines. */
#define MANY	40
#define SLOTS	6

struct test_case {
	const char *name;
	void (*run)(void);
};

#define CASE(function)	{ .name = #function, .run = function }

/* Each ends with a case that has no name. */
extern const struct test_case order_cases[], failure_cases[];

/* Without stdio, whose buffers could add to this task's own anon_vma chains. */
const char *read_file(const char *path);
void write_number(const char *path, int number);
long usage(const char *field);
void start_counting(void);
/* The entries added since start_counting() are in magazines. */
void expect_listed(int entries);
/* Runs @work in a child, and returns once that sleeps. */
void start_sleeper(bool (*work)(int), int argument);
void reap(int children);
/* The magazines that lists have gained since start_counting(). */
long newly_listed(void);

#endif
