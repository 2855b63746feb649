/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every function of the allocator that crosses between C and Rust, but for the few in
 * <linux/ironheap.h>. bindgen reads this file, and export!() holds each function that
 * Rust defines against its line here.
 */
#ifndef MM_IRONHEAP_CORE_GLUE_H
#define MM_IRONHEAP_CORE_GLUE_H

#include <linux/ironheap.h>
#include <linux/slab.h>

struct ironheap_cache;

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
	IRONHEAP_GFP_ZERO = ___GFP_ZERO,
};

enum {
	IRONHEAP_SLAB_TYPESAFE_BY_RCU = (__force unsigned int)SLAB_TYPESAFE_BY_RCU,
};

/* Of counts in struct kmem_cache. */
#define IRONHEAP_COUNTS_OFFSET 16

struct ironheap_machine {
	unsigned long direct_map;
	unsigned long frames;
	unsigned long alias_pages;
	unsigned int cpus;
	unsigned int nodes;
	unsigned int max_slab_order;
	bool scan_large;
	bool large_canaries;
};

/* Where the windows are, and how an entry of their page tables is written. */
struct ironheap_window_plan {
	unsigned long start;
	unsigned long size;
	u64 page_bits;
	u64 link_bits;
	u64 frame_mask;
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
	bool store_user;
};

/* Who allocated or freed an object. Either of the first two may be 0, and the pid UINT_MAX. */
struct ironheap_track {
	unsigned long caller;
	unsigned int stack;
	unsigned int pid;
	unsigned int cpu;
	unsigned int jiffies;
};

struct ironheap_cache_spec {
	struct kmem_cache *cache;
	/* As in that, which a stray write can reach. */
	unsigned long counts;
	const char *name;
	slab_flags_t flags;
	unsigned int size;
	unsigned int align;
	unsigned int usercopy_offset;
	unsigned int usercopy_size;
	bool has_constructor;
	bool init_on_free;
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
	bool is_guarded;
	bool gives_zeros;
};

struct ironheap_node_info {
	unsigned long slabs;
	unsigned long partial_slabs;
	unsigned long taken_in_partial;
};

/* One of KFENCE's objects. slab/sampled.rs describes the members. */
struct ironheap_sampled {
	struct kmem_cache *cache;
	unsigned long start;
	size_t size;
	bool is_allocated;
	bool is_being_freed;
	bool is_charged;
	bool typesafe_by_rcu;
};

enum ironheap_verdict {
	IRONHEAP_FREE_IS_VALID,
	IRONHEAP_FREE_IS_FOR_KFENCE,
	IRONHEAP_FREE_IS_REFUSED,
};

/* A kind of metadata, for tests of its protection. */
enum ironheap_part {
	IRONHEAP_GEOMETRY,
	IRONHEAP_DESCRIPTOR,
	IRONHEAP_MAP,
	IRONHEAP_SHEAF,
	IRONHEAP_NODE,
};

#define IRONHEAP_VIOLATION_KINDS 22

/* What follows a violation's line in the log. */
enum ironheap_action {
	IRONHEAP_BACKTRACE,
	IRONHEAP_OOPS,
	IRONHEAP_PANIC,
	/* The caller is about to oops. */
	IRONHEAP_NOTHING,
};

/* Defined in C: pages.c */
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
bool ironheap_is_shared(unsigned long pfn);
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

/* extension.c */
void ironheap_attach_extension(unsigned long pfn, void *array);

/* facts.c */
void ironheap_note_fact(const char *group, const char *name, unsigned long value);

/* free.c */
void ironheap_extension_ended(struct kmem_cache *s, void *extension, unsigned int objects);
void ironheap_object_freed(struct kmem_cache *s, int node, void *extension,
			   size_t index, void *object);
void ironheap_large_freed(void *object, bool is_alias);
void kfree_refused(void *object, unsigned long caller, struct kmem_cache *s);

/* slab_debug.c */
void ironheap_log_ignored_letter(unsigned char letter);

/* traces.c */
void ironheap_count_trace(void *traces, const struct ironheap_track *track,
			  unsigned int waste, int node);

/* tracks.c */
void ironheap_track_caller(struct ironheap_track *track, gfp_t gfp);
unsigned long ironheap_allocator_caller(void);
unsigned long ironheap_load_address(unsigned long address);

/* usage.c */
size_t ironheap_dead_bytes(void);

/* windows.c. The PUD table for each 512 GiB, by that number modulo the size. */
#define IRONHEAP_TOP_TABLES	1024
extern void *ironheap_top_tables[IRONHEAP_TOP_TABLES];

/* zeros.c */
void ironheap_wipe(void *start, size_t bytes);
bool ironheap_is_zero(const void *start, size_t bytes);

/* report.c */
bool ironheap_rate_limit_allows(void);
void ironheap_trace_violation(const char *kind, const char *cache, const char *text,
			      void *address, unsigned long caller);
void ironheap_log_violation(const char *text, void *address, unsigned long caller,
			    const struct ironheap_track *history, enum ironheap_action action);

/* Defined in Rust, and described there: compose/entry/ */
bool ironheap_start(const struct ironheap_machine *machine, gfp_t gfp);
void ironheap_grace_period_ended(void);
void ironheap_tell_facts(void);
unsigned long ironheap_frame_limit(void);
unsigned long ironheap_metadata_bytes(void);
void *ironheap_alloc_metadata(size_t bytes, gfp_t gfp);
void ironheap_release_metadata(void *place);

int ironheap_cache_create(const struct ironheap_cache_spec *spec, gfp_t gfp,
			  struct ironheap_cache **cache);
bool ironheap_cache_destroy(struct kmem_cache *s);
void ironheap_cache_describe(struct kmem_cache *s,
			     struct ironheap_cache_info *info);
void ironheap_cache_free_dead(struct kmem_cache *s);
void ironheap_cache_describe_node(struct kmem_cache *s, unsigned int node,
				  struct ironheap_node_info *info);
unsigned long ironheap_cache_count_live(struct kmem_cache *s);
bool ironheap_cache_has_cached_on(struct kmem_cache *s,
				  unsigned int cpu);
bool ironheap_cache_drain(struct kmem_cache *s);
void ironheap_cache_drain_dead_cpu(struct kmem_cache *s,
				   unsigned int cpu);
unsigned long ironheap_cache_shrink(struct kmem_cache *s);
void ironheap_cache_log_leftovers(struct kmem_cache *s);

void *ironheap_alloc(struct ironheap_cache *cache, gfp_t gfp, unsigned long caller);
void *ironheap_alloc_on_node(struct ironheap_cache *cache, gfp_t gfp, int node,
			     unsigned long caller);
size_t ironheap_alloc_bulk(struct kmem_cache *s, gfp_t gfp,
			   size_t count, void **objects, unsigned long caller);
void *ironheap_alloc_large(size_t size, gfp_t gfp, int node, unsigned long caller);
void *ironheap_extend_slab(void *object, size_t words, gfp_t gfp);

void ironheap_free(const void *object, unsigned long caller);
void ironheap_free_to(struct ironheap_cache *cache, void *object,
		      unsigned long caller);
void ironheap_free_refused(struct kmem_cache *expected, void *object, unsigned long caller);
bool ironheap_try_free(struct kmem_cache *expected, void *object);
bool ironheap_free_dead(void *object);
void ironheap_free_bulk(struct kmem_cache *s, size_t count,
			void **objects, unsigned long caller);

bool ironheap_debug_review(const char *options);
bool ironheap_debug_choose(const char *options, const char *name,
			   bool serves_a_debugger, struct ironheap_debugging *checks);
void ironheap_narrow(const void *object, size_t size);
unsigned long ironheap_cache_validate(struct kmem_cache *s);
void ironheap_cache_trace(struct kmem_cache *s, bool of_frees, void *traces);
void ironheap_history_of(const void *address, struct ironheap_track *allocated,
			 struct ironheap_track *freed);

void *ironheap_metadata_of(const void *address, enum ironheap_part part);
size_t ironheap_usable_size(const void *object);
const void *ironheap_resolve_alias(const void *address);
void *ironheap_slot_start(const void *address);
bool ironheap_allows_user_copy(const void *address, size_t length);
bool ironheap_cache_allows_user_copy(struct kmem_cache *s,
				     size_t offset, size_t length);

void ironheap_report_refused_free(struct kmem_cache *expected,
				  void *object, unsigned long caller);
enum ironheap_verdict ironheap_judge_sampled_free(const struct ironheap_sampled *sampled,
						  struct kmem_cache *expected, void *object);
void ironheap_report_sampled_free(const struct ironheap_sampled *sampled,
				  struct kmem_cache *expected, void *object, unsigned long caller);
void ironheap_report_user_copy(struct kmem_cache *s,
			       const void *address, size_t offset,
			       size_t length, unsigned long caller);
bool ironheap_set_response(const char *name);
const char *ironheap_response_name(void);
const char *ironheap_violation_name(unsigned int kind);
unsigned long ironheap_violation_count(unsigned int kind);

#endif /* MM_IRONHEAP_CORE_GLUE_H */
