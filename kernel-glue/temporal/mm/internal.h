/* SPDX-License-Identifier: GPL-2.0 */
/* What the temporal layer's C files share. */
#ifndef MM_IRONHEAP_TEMPORAL_INTERNAL_H
#define MM_IRONHEAP_TEMPORAL_INTERNAL_H

#include "../core/internal.h"
#include "glue.h"

/* crew.c */
extern struct task_struct *temporal_scanner;
int temporal_start_crews(void);

/* fault.c */
bool temporal_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address);

/* files.c */
int temporal_create_files(struct kobject *dir);

/* hotplug.c */
int temporal_watch_ram(void);

/* keys.c */
void temporal_start_keys(enum ironheap_method chosen, u32 first_rights);

/* mappings.c */
void temporal_split_known_mappings(void);
void temporal_join_mappings(void);
size_t temporal_split_bytes(void);

/* pressure.c */
int temporal_watch_pressure(void);

/* threads.c */
void temporal_await_next_scan(size_t scans);

#endif /* MM_IRONHEAP_TEMPORAL_INTERNAL_H */
