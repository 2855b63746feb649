/* SPDX-License-Identifier: GPL-2.0 */
/* Every function of the temporal layer that crosses between C and Rust. */
#ifndef MM_IRONHEAP_TEMPORAL_GLUE_H
#define MM_IRONHEAP_TEMPORAL_GLUE_H

#include <linux/ironheap_pkru.h>
#include <linux/ironheap_temporal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "../core/glue.h"

/* bindgen does not read the macros of other headers. */
enum {
	IRONHEAP_FIRST_PKU_KEY = IRONHEAP_PKRU_USER_KEYS,
	IRONHEAP_SLAB_USER_DATA = (__force unsigned int)SLAB_USER_DATA,
	IRONHEAP_SCARCE_FRAMES = IS_ENABLED(CONFIG_ZONE_DMA) ? SZ_16M / PAGE_SIZE : 0,
};

/* How aliases are closed. */
enum ironheap_method {
	IRONHEAP_METHOD_NONE,
	IRONHEAP_METHOD_UNMAP,
	IRONHEAP_METHOD_PKU,
	IRONHEAP_METHOD_PKS,
};

/* Why each cannot be had, or NULL. */
struct ironheap_obstacles {
	const char *to_windows;
	const char *to_pku;
	const char *to_pks;
	const char *to_region;
};

/* The kernel's page tables, and the addresses in them whose dirty bits must stay. */
struct ironheap_kernel_tables {
	void *top;
	unsigned int levels;
	unsigned long untracked_start;
	unsigned long untracked_end;
};

/* Memory in logic/budget.rs. */
struct ironheap_memory {
	size_t usable;
	size_t available;
	size_t slabs;
};

/* Need in logic/pacer.rs. */
enum ironheap_need {
	IRONHEAP_AT_LEISURE,
	IRONHEAP_AT_ONCE,
	IRONHEAP_AS_LAST_RESORT,
};

/* What the holder of a lock in threads.c does. */
enum ironheap_rotation {
	IRONHEAP_ROTATE_IF_DUE,
	IRONHEAP_ROTATE_AND_DRAIN,
};

enum ironheap_scan_kind {
	IRONHEAP_SCAN_IF_DUE,
	IRONHEAP_SCAN,
	/* For the test that shows what the tracking of writes is for. */
	IRONHEAP_SCAN_UNTRACKED,
};

enum ironheap_statistic {
	IRONHEAP_QUARANTINE_BYTES,
	IRONHEAP_QUARANTINE_LIMIT,
	IRONHEAP_DEAD_BYTES,
	IRONHEAP_DEAD_LIMIT,
	IRONHEAP_HISTORY_BYTES,
	IRONHEAP_TABLE_BYTES,
	IRONHEAP_ROTATIONS,
	IRONHEAP_RELEASED_BYTES,
	IRONHEAP_SCANS,
	IRONHEAP_BLOCKED_PAGES,
	IRONHEAP_LONGEST_PAUSE_NS,
	IRONHEAP_LAST_PAUSE_NS,
	IRONHEAP_LAST_SCAN_BYTES,
	IRONHEAP_LAST_SCAN_ROUNDS,
	IRONHEAP_STATISTICS,
};

/* logic/raw/ram.rs describes these and the structure. */
enum ironheap_page_kind {
	IRONHEAP_PAGE_FREE,
	IRONHEAP_PAGE_POISONED,
	IRONHEAP_PAGE_SLAB,
	IRONHEAP_PAGE_TYPED,
	IRONHEAP_PAGE_USER,
	IRONHEAP_PAGE_METADATA,
	IRONHEAP_PAGE_CONSTANT,
	IRONHEAP_PAGE_KERNEL,
};

struct ironheap_page_facts {
	enum ironheap_page_kind kind;
	unsigned long pages;
};

struct ironheap_frames {
	unsigned long start;
	unsigned long end;
};

/* Defined in C: boot.c */
const char *ironheap_exempt_caches(void);
const char *ironheap_name_of_cache(const struct kmem_cache *s);

/* crew.c */
void ironheap_run_crew(const void *task, unsigned int size, bool is_urgent, bool is_for_scan);
void ironheap_stop_machine(const void *task);
unsigned int ironheap_online_cpus(void);
void ironheap_relax(void);
u64 ironheap_now_ns(void);

/* keys.c */
void ironheap_load_keys_everywhere(u32 rights);

/* outsiders.c: freed objects in no slab, whose addresses wait for a scan too. */
void ironheap_mark_outsiders(const void *targets);
void ironheap_note_outsider(unsigned long address, unsigned long source_pfn);
void ironheap_sweep_outsiders(void);
size_t ironheap_outsider_bytes(void);
bool temporal_outsider_history(const void *address, unsigned long *allocated_by,
			       unsigned long *freed_by);

/* pages.c */
struct ironheap_page_facts ironheap_page_facts(unsigned long pfn);
bool ironheap_is_cached(const void *address);
struct ironheap_frames ironheap_local_frames(void);

/* mappings.c */
bool ironheap_split_mapping(unsigned long address);
bool temporal_keeps_table_for(const void *address);

/* pressure.c */
void ironheap_measure_memory(struct ironheap_memory *memory);
void ironheap_count_allocated(size_t bytes);
void ironheap_count_quarantined_here(size_t bytes);
void ironheap_count_scarce(unsigned long pfn, size_t bytes);
bool ironheap_may_help(gfp_t gfp);
void ironheap_hold_back(size_t bytes, gfp_t gfp);
bool ironheap_may_cause_kill(gfp_t gfp);

/* sift.S. It returns how many words it has copied, which is none after a fault. */
size_t ironheap_sift(const unsigned long *from, size_t count, unsigned long lowest,
		     unsigned long *to);

/* threads.c */
void ironheap_rotate_locked(enum ironheap_rotation rotation);
void ironheap_lock_rotations(void);
void ironheap_unlock_rotations(void);
void ironheap_wake_rotator(void);
void ironheap_wake_scanner(void);
bool ironheap_await_scanner(enum ironheap_need need);
void ironheap_await_cells(void);
void ironheap_wait_for_readers(void);
void ironheap_flush_everywhere(void);

/* tracking.c */
void ironheap_describe_tables(struct ironheap_kernel_tables *tables);
void ironheap_set_tracking(bool is_on);
bool ironheap_tables_are_being_dumped(void);
void ironheap_lock_tables(void);
void ironheap_unlock_tables(void);
unsigned long ironheap_hold_interrupts(void);
void ironheap_allow_interrupts(unsigned long flags);
void ironheap_begin_reading(void);
void ironheap_end_reading(void);

/* Defined in Rust, and described there: linux/boot.rs */
bool ironheap_ask_for_method(const char *name);
enum ironheap_method ironheap_choose_method(const struct ironheap_obstacles *obstacles,
					    const char **why_not);
const char *ironheap_temporal_method(void);
size_t ironheap_size_windows(size_t ram_end, bool has_five_levels);
void ironheap_set_quarantine_limit(size_t limit);
bool ironheap_is_exempt(const char *cache);

/* linux/crew.rs */
void ironheap_do_task(const void *task, unsigned int number);

/* linux/roots.rs */
void ironheap_add_target(const void *targets, unsigned long start, size_t bytes);

/* linux/worker.rs */
bool ironheap_is_rotation_wanted(void);
void ironheap_want_scan(enum ironheap_need need);
size_t ironheap_cgroup_allowance(void);
unsigned long ironheap_reclaimable_pages(void);
void ironheap_ask_for_pages(unsigned long pages);

/* compose/temporal.rs */
bool ironheap_temporal_start(enum ironheap_method method, const struct ironheap_window_plan *plan,
			     u32 *rights, gfp_t gfp);
bool ironheap_add_ram(unsigned long pfn, unsigned long pages, gfp_t gfp);
void ironheap_remove_ram(unsigned long pfn, unsigned long pages);
void ironheap_note_written(unsigned long pfn, unsigned long pages);
bool ironheap_is_worth_splitting(unsigned long pfn);
void ironheap_rotate(enum ironheap_rotation rotation);
u64 ironheap_scan(enum ironheap_scan_kind scan);
size_t ironheap_poll(void);
void ironheap_want_drain(void);
bool ironheap_is_overrun(void);
void ironheap_help_scan(size_t bytes, gfp_t gfp);
void ironheap_report_outsider_write(const void *area, size_t offset, const void *page);
void ironheap_report_outsider_free(const void *address, unsigned long caller);
bool ironheap_report_alias_fault(unsigned long address, bool is_write, unsigned long caller,
				 bool is_fatal);
size_t ironheap_temporal_statistic(enum ironheap_statistic statistic);
bool ironheap_is_closed_alias(const void *address);
void *ironheap_temporal_state(bool of_windows);

#endif /* MM_IRONHEAP_TEMPORAL_GLUE_H */
