/* SPDX-License-Identifier: GPL-2.0 */
/* A kernel thread without privileges, whose credentials the mistakes are made with. */
#ifndef SCORECARD_VICTIM_H
#define SCORECARD_VICTIM_H

#include <linux/cred.h>

#define VICTIM_ID 1000

extern struct task_struct *victim;
/* What it was given, whatever its pointers say now. */
extern const struct cred *victim_cred;

int victim_start(void);
/* Runs @work in the victim, and returns its result: false if it dies of it. */
bool victim_can(bool (*work)(void));

/* The address at which the kernel itself writes @address. */
void *writable_address(const void *address);

#endif
