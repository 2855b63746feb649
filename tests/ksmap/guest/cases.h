/* SPDX-License-Identifier: GPL-2.0 */
/* What the cases of the credentials program share. Each starts as root, beside the file "secret". */
#ifndef KSMAP_CASES_H
#define KSMAP_CASES_H

#include <err.h>
#include <stdbool.h>

#define USER		1000
/* It may read "secret". */
#define READERS		7

static inline void expect_at(bool holds, const char *text, int line)
{
	if (!holds)
		err(1, "line %d: %s", line, text);
}

#define expect(condition) expect_at(condition, #condition, __LINE__)

void become_user(void);
bool can_read_secret(void);
/* Runs @work in a child, and says whether that exited with 0. */
bool in_child(void (*work)(void));

/* holders.c */
void keyrings(void);
void io_uring_personality(void);
void hold_groups(int count);
void exhaust_groups(void);

#endif
