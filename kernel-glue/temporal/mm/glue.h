/* SPDX-License-Identifier: GPL-2.0 */
/* Every function of the temporal layer that crosses between C and Rust. */
#ifndef MM_IRONHEAP_TEMPORAL_GLUE_H
#define MM_IRONHEAP_TEMPORAL_GLUE_H

#include <linux/ironheap_pkru.h>
#include <linux/ironheap_temporal.h>
#include <linux/slab.h>

/* bindgen does not read the macros of other headers. */
enum {
	IRONHEAP_FIRST_PKU_KEY = IRONHEAP_PKRU_USER_KEYS,
	IRONHEAP_REGION_TB = IRONHEAP_WINDOWS_TB,
	IRONHEAP_SLAB_USER_DATA = (__force unsigned int)SLAB_USER_DATA,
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

/* Layout in logic/layout.rs, and EntryBits in logic/entry.rs. */
struct ironheap_window_plan {
	unsigned long start;
	unsigned int shift;
	unsigned int count;
	u64 page_bits;
	u64 link_bits;
	u64 frame_mask;
};

/* What the holder of the collector's lock does. */
enum ironheap_work {
	IRONHEAP_ROTATE,
	IRONHEAP_SCAN,
	IRONHEAP_SERVE_QUEUE,
};

enum ironheap_statistic {
	IRONHEAP_QUARANTINE_BYTES,
	IRONHEAP_QUARANTINE_LIMIT,
	IRONHEAP_DEAD_BYTES,
	IRONHEAP_TABLE_BYTES,
	IRONHEAP_ROTATIONS,
	IRONHEAP_RELEASED_BYTES,
	IRONHEAP_SCANS,
	IRONHEAP_BLOCKED_PAGES,
	IRONHEAP_LONGEST_PAUSE_NS,
	IRONHEAP_LAST_PAUSE_NS,
	IRONHEAP_LAST_SCAN_BYTES,
	IRONHEAP_STATISTICS,
};

/* logic/raw/ram.rs describes these and the structure. */
enum ironheap_page_kind {
	IRONHEAP_PAGE_FREE,
	IRONHEAP_PAGE_UNACCEPTED,
	IRONHEAP_PAGE_POISONED_SLAB,
	IRONHEAP_PAGE_SLAB,
	IRONHEAP_PAGE_POISONED,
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

/* Defined in C: boot.c. The PUD table for each 512 GiB, by that number modulo the size. */
#define IRONHEAP_TOP_TABLES	64
extern void *ironheap_top_tables[IRONHEAP_TOP_TABLES];

const char *ironheap_exempt_caches(void);
const char *ironheap_name_of_cache(const struct kmem_cache *s);

/* keys.c */
void ironheap_load_keys_everywhere(u32 rights);

/* scan.c */
struct ironheap_page_facts ironheap_page_facts(unsigned long pfn);
bool ironheap_is_readable(const void *address);
bool ironheap_is_poisoned(const void *address);
bool ironheap_walk_share(unsigned long share, void *walk);
u64 ironheap_stop_and_scan(const void *each, void *last);

/* worker.c */
void ironheap_drain_quarantine(void);
void ironheap_wake_collector(void);
bool ironheap_can_await_collector(void);
void ironheap_await_collector(unsigned long ticket, unsigned int milliseconds);
void ironheap_wait_for_readers(void);
void ironheap_flush_everywhere(void);

/* Defined in Rust, and described there: linux/boot.rs */
bool ironheap_ask_for_method(const char *name);
enum ironheap_method ironheap_choose_method(const struct ironheap_obstacles *obstacles,
					    const char **why_not);
const char *ironheap_temporal_method(void);
size_t ironheap_largest_window(void);
void ironheap_place_windows(struct ironheap_window_plan *plan, unsigned long region,
			    unsigned long direct_map, size_t ram_end);
void ironheap_scale_budget(size_t ram, size_t limit);
bool ironheap_is_exempt(const char *cache);

/* linux/ram.rs */
void ironheap_scan_on_this_cpu(const void *each);
void ironheap_finish_scan(void *last);
void ironheap_scan_ram(void *walk, unsigned long pfn, unsigned long pages);

/* linux/worker.rs */
void ironheap_queue_routine_job(void);
bool ironheap_has_pending_job(void);
bool ironheap_has_run_ended(unsigned long ticket);
unsigned long ironheap_reclaimable_pages(void);
void ironheap_reclaim_quarantine(void);
unsigned long ironheap_avert_oom(void);

/* compose/temporal.rs */
bool ironheap_temporal_start(enum ironheap_method method, const struct ironheap_window_plan *plan,
			     u32 *rights, gfp_t gfp);
void ironheap_collect(enum ironheap_work work);
bool ironheap_report_alias_fault(unsigned long address, bool is_write, unsigned long caller,
				 bool is_fatal);
size_t ironheap_temporal_statistic(enum ironheap_statistic statistic);
bool ironheap_is_closed_alias(const void *address);
void *ironheap_temporal_state(bool of_windows);

#endif /* MM_IRONHEAP_TEMPORAL_GLUE_H */
