/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the allocator's shims and the temporal layer's share. Without the layer,
 * each call stands behind temporal_enabled() or IS_ENABLED() and is dead code.
 */
#ifndef MM_IRONHEAP_WINDOWS_H
#define MM_IRONHEAP_WINDOWS_H

#include <linux/ironheap_temporal.h>
#include <linux/page-flags.h>

#include "../glue.h"
#include "glue.h"

struct kobject;

/* On a page of metadata, whose pointers must keep nothing blocked. */
#define PG_unscanned	PG_owner_priv_1

/* boot.c */
void temporal_plan(struct ironheap_machine *machine);
void temporal_start(void);
bool temporal_exempts(const char *cache);

/* files.c */
int temporal_create_files(struct kobject *dir);

/* keys.c */
void temporal_start_keys(enum ironheap_gate gate, u32 rights);

/* worker.c. They sleep. The first two take the CPU hot-plug lock, and the last needs it. */
void temporal_rotate(void);
void temporal_scan(void);
unsigned long temporal_shrink_for_good(struct kmem_cache *s);

/* Rust. Each is documented where it is defined, in linux/temporal/. */
bool ironheap_ask_for_gate(const char *name);
enum ironheap_gate ironheap_choose_gate(const struct ironheap_obstacles *obstacles,
					const char **why_not);
const char *ironheap_temporal_gate(void);
void *ironheap_temporal_state(bool of_windows);
bool ironheap_temporal_start(enum ironheap_gate gate, const struct ironheap_window_plan *plan,
			     u32 *rights, gfp_t gfp);
void ironheap_scale_budget(size_t ram, size_t limit);
bool ironheap_is_listed(const char *name, const char *names);

void *ironheap_alias_of(const void *direct);
bool ironheap_is_closed_alias(const void *address);
bool ironheap_report_alias_fault(unsigned long address, bool is_write, unsigned long caller,
				 bool is_fatal);

bool ironheap_collect(enum ironheap_errand errand);
bool ironheap_is_worth_draining(size_t bytes);
size_t ironheap_temporal_figure(enum ironheap_figure figure);

size_t ironheap_scan_range(struct ironheap_reader *reader, const void *start, size_t bytes);
size_t ironheap_scan_slab(struct ironheap_reader *reader, unsigned long pfn, bool has_poison);
size_t ironheap_finish_scan(struct ironheap_reader *reader, void *collector, bool met_poison);

#endif /* MM_IRONHEAP_WINDOWS_H */
