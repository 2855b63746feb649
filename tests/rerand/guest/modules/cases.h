/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RERAND_CASES_H
#define RERAND_CASES_H

#include <linux/types.h>

/* A question about the subject. Its answer is a number, which is 1 or 0 for yes or no. */
struct observation {
	const char *name;
	long (*answer)(void);
};

/* Each ends with an empty one. */
extern const struct observation address_observations[], call_observations[];

#endif
