/* SPDX-License-Identifier: GPL-2.0 */
/* What the temporal layer's C files share. */
#ifndef MM_IRONHEAP_TEMPORAL_INTERNAL_H
#define MM_IRONHEAP_TEMPORAL_INTERNAL_H

#include "../core/internal.h"
#include "glue.h"

/* fault.c */
bool temporal_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address);

/* files.c */
int temporal_create_files(struct kobject *dir);

/* keys.c */
void temporal_start_keys(enum ironheap_method chosen, u32 first_rights);

#endif /* MM_IRONHEAP_TEMPORAL_INTERNAL_H */
