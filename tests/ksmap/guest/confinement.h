/* SPDX-License-Identifier: GPL-2.0 */
/* What the cases of the confinement program share. Each starts as root, in a process of its own. */
#ifndef KSMAP_CONFINEMENT_H
#define KSMAP_CONFINEMENT_H

#include <sys/types.h>

#include "cases.h"

struct confinement_case {
	const char *name;
	void (*run)(void);
};

/* Each ends with an empty case. */
extern const struct confinement_case seccomp_cases[], namespace_cases[];

/* Runs @work in a child, which then exits with 0. */
pid_t start(void (*work)(void));
/* The wait status of @child, once it has ended or stopped. */
int status_of(pid_t child);

/* seccomp.c: what the program checks of itself after an exec. */
bool is_still_filtered(void);

#endif
