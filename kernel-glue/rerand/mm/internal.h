/* SPDX-License-Identifier: GPL-2.0 */
/* What only the C and the assembly of rerand share. */
#ifndef MM_IRONHEAP_RERAND_INTERNAL_H
#define MM_IRONHEAP_RERAND_INTERNAL_H

#include "glue.h"

struct kobject;

/* boot.c. call.S reads it. */
extern bool rerand_switches_stacks;

/* files.c */
int rerand_create_files(struct kobject *dir);

/* pools.c. @reason is one of RERAND_NO_SWITCH_*. */
unsigned long rerand_count_no_switches(unsigned int reason);

#endif /* MM_IRONHEAP_RERAND_INTERNAL_H */
