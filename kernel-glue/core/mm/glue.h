/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What Rust uses of the C shims. bindgen reads this file, so it includes as
 * little as it can. rust.h has the other direction.
 */
#ifndef MM_IRONHEAP_GLUE_H
#define MM_IRONHEAP_GLUE_H

#include <linux/gfp_types.h>
#include <linux/spinlock_types_raw.h>
#include <linux/types.h>

struct kmem_cache;
struct page;

/* bindgen cannot expand the macros themselves. */
enum {
	IRONHEAP_GFP_DIRECT_RECLAIM = ___GFP_DIRECT_RECLAIM,
	IRONHEAP_GFP_HIGH = ___GFP_HIGH,
	IRONHEAP_GFP_KERNEL = (__force unsigned int)GFP_KERNEL,
	IRONHEAP_GFP_KSWAPD_RECLAIM = ___GFP_KSWAPD_RECLAIM,
	IRONHEAP_GFP_NOFAIL = ___GFP_NOFAIL,
	IRONHEAP_GFP_NOMEMALLOC = ___GFP_NOMEMALLOC,
	IRONHEAP_GFP_NORETRY = ___GFP_NORETRY,
	IRONHEAP_GFP_NOWARN = ___GFP_NOWARN,
	IRONHEAP_GFP_RETRY_MAYFAIL = ___GFP_RETRY_MAYFAIL,
	IRONHEAP_GFP_THISNODE = ___GFP_THISNODE,
};

struct ironheap_machine {
	unsigned long direct_map;
	unsigned long alias_mask;
	unsigned long frames;
	unsigned int cpus;
	unsigned int nodes;
	unsigned int max_slab_order;
	bool scan_large;
};

/* Pages from the page allocator. */
struct ironheap_block {
	unsigned long address;
	unsigned long pfn;
	int node;
	bool pfmemalloc;
};

/* The letters F, Z, P and U of slab_debug=. */
struct ironheap_debugging {
	bool free_list;
	bool red_zones;
	bool poison;
	bool owners;
};

/* Who allocated or freed an object. */
struct ironheap_track {
	unsigned int stack;
	unsigned int pid;
	unsigned int cpu;
	unsigned int jiffies;
};

struct ironheap_cache_spec {
	struct kmem_cache *owner;
	const char *name;
	unsigned int size;
	unsigned int align;
	unsigned int user_offset;
	unsigned int user_size;
	bool has_constructor;
	bool typesafe_by_rcu;
	bool watch_frees;
	bool hidden;
	bool scanned;
	struct ironheap_debugging debugging;
};

struct ironheap_cache_info {
	unsigned long slabs;
	unsigned long slots;
	unsigned long in_use;
	unsigned int stride;
	unsigned int usable_size;
	unsigned int slab_objects;
	unsigned int slab_order;
	unsigned int sheaf_capacity;
	struct ironheap_debugging debugging;
};

struct ironheap_node_info {
	unsigned long slabs;
	unsigned long partial_slabs;
	unsigned long taken_in_partial;
};

#define IRONHEAP_VIOLATION_KINDS 18

/* What follows a violation's line in the log. */
enum ironheap_sequel {
	IRONHEAP_BACKTRACE,
	IRONHEAP_OOPS,
	IRONHEAP_PANIC,
	/* The caller is about to oops. */
	IRONHEAP_NOTHING,
};

/* pages.c */
bool ironheap_get_slab_pages(struct ironheap_block *block, gfp_t gfp,
			     unsigned int order, int node,
			     struct kmem_cache *s, unsigned int objects);
bool ironheap_get_large_pages(struct ironheap_block *block, gfp_t gfp,
			      unsigned int order, int node);
bool ironheap_get_metadata_pages(struct ironheap_block *block, gfp_t gfp,
				 unsigned int order, int node);
void ironheap_put_slab_pages(unsigned long pfn, unsigned int order,
			     struct kmem_cache *s);
void ironheap_put_large_pages(unsigned long pfn, unsigned int order);
void ironheap_put_metadata_pages(unsigned long pfn, unsigned int order);
bool ironheap_may_use_reserves(gfp_t gfp);
bool ironheap_cpuset_allows(int node, gfp_t gfp);
bool ironheap_node_has_memory(int node);
int ironheap_local_node(void);
int ironheap_policy_node(void);

/* spare_blocks.c. The second says whether @block was scattered, and else does nothing. */
#define IRONHEAP_SPARE_ORDER 5
bool ironheap_get_spare_block(struct ironheap_block *block, gfp_t gfp);
bool ironheap_put_scattered_block(void *block);

/* sync.c */
void ironheap_lock_init(raw_spinlock_t *lock);
unsigned long ironheap_lock(raw_spinlock_t *lock);
void ironheap_unlock(raw_spinlock_t *lock, unsigned long flags);
void ironheap_preempt_disable(void);
void ironheap_preempt_enable(void);
void ironheap_cond_resched(void);
void ironheap_start_grace_period(void);
void ironheap_wait_for_grace_period(void);

/* cache.c */
void ironheap_construct(struct kmem_cache *s, void *object);
u64 ironheap_random(void);
void ironheap_log_leftover(struct kmem_cache *s, void *object);

/* free.c */
void ironheap_object_freed(struct kmem_cache *s, int node, void *extension,
			   size_t index, void *object);
void ironheap_large_freed(void *object);
void kfree_refused(void *object, unsigned long caller, struct kmem_cache *s);

/* slab_debug.c */
void ironheap_log_ignored_letter(unsigned char letter);

/* owners.c */
void ironheap_track_caller(struct ironheap_track *track, gfp_t gfp);
unsigned long ironheap_allocator_caller(void);

/* report.c */
bool ironheap_rate_limit_allows(void);
void ironheap_trace_violation(const char *kind, const char *cache, const char *text,
			      void *address, unsigned long caller);
void ironheap_log_violation(const char *text, void *address,
			    unsigned long caller, enum ironheap_sequel sequel);

#ifdef CONFIG_IRONHEAP_KSMAP
#include "domain/glue.h"
#endif
#ifdef CONFIG_IRONHEAP_TEMPORAL
#include "windows/glue.h"
#endif
#ifdef CONFIG_IRONHEAP_LISTS
#include "lists/glue.h"
#endif
#ifdef CONFIG_IRONHEAP_RERAND
#include "moving/glue.h"
#endif
#ifdef CONFIG_IRONHEAP_MPK
#include "mpk/glue.h"
#endif

#endif /* MM_IRONHEAP_GLUE_H */
