/* SPDX-License-Identifier: GPL-2.0 */
/* What the observer, which runs where it is loaded, can ask of the modules that do not. */
#ifndef RERAND_SUBJECT_H
#define RERAND_SUBJECT_H

#include <linux/types.h>

/* Its return address shows where its caller runs. */
typedef unsigned long (*visitor_t)(void *argument);

struct halves {
	long low, high;
};

unsigned long subject_visit(visitor_t visitor, void *argument);
unsigned long subject_load_address(void);
unsigned long subject_stored_return(void);
struct halves subject_weigh(long a, long b, long c, long d, long e, long f, long g, long h, long i);
bool subject_can_read(const long *address);
bool subject_branch(void);
void subject_set_branch(bool is_taken);
int subject_count_on_cpu(void);
int subject_run_callbacks(void);
int subject_copy_out(void __user *to, const void *from, size_t size);
int subject_warn(void);
void subject_oops(void);

/* Through subject_visit(). */
unsigned long peer_visit(visitor_t visitor, void *argument);
unsigned long settler_visit(visitor_t visitor, void *argument);

#endif
