/* SPDX-License-Identifier: GPL-2.0 */
#ifndef BENCH_CLOCK_H
#define BENCH_CLOCK_H

#include <err.h>
#include <stdlib.h>
#include <time.h>

#define NSEC_PER_SEC	1000000000LL

static inline long long nanoseconds(void)
{
	struct timespec now;

	if (clock_gettime(CLOCK_MONOTONIC, &now))
		err(EXIT_FAILURE, "cannot read the clock");
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

#endif
