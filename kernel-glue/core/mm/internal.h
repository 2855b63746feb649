/* SPDX-License-Identifier: GPL-2.0 */
/* What the C shims share. */
#ifndef MM_IRONHEAP_CORE_INTERNAL_H
#define MM_IRONHEAP_CORE_INTERNAL_H

#include <linux/ironheap_windows.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "../../slab.h"
#include "hooks.h"

/* On each page of metadata. The page allocator clears it. */
#define PG_ironheap_metadata	PG_owner_2

/* This CPU's share of ironheap_dead_bytes(). Rust adds to it. */
DECLARE_PER_CPU(long, ironheap_dead_bytes_here);

/* One CPU's share of what a cache holds, which may be negative. Rust adds to the first. */
struct ironheap_counts {
	long dead_bytes;
	long pages;
};

/* kasan.c */
void kfree_sanitized(void *object, unsigned long caller, struct kmem_cache *expected);

static __always_inline bool is_sanitized(const void *object)
{
	return IS_ENABLED(CONFIG_KASAN) && !is_kfence_address(object);
}

/* Whether the objects of @s need no clearing, as they are handed out or freed. */
static __always_inline bool gives_zeros(const struct kmem_cache *s)
{
	return hook_guards_caches() && s->gives_zeros;
}

/* The ordinary heap's fast paths take the cache that @s points to. */
static __always_inline void *ironheap_alloc_from(struct kmem_cache *s, gfp_t gfp, int node,
						 unsigned long caller)
{
	if (!hook_guards_caches())
		caller = 0;
	if (hook_replaces_heap())
		return hook_alloc(s, gfp, node, caller);
	if (node == NUMA_NO_NODE)
		return ironheap_alloc(s->ironheap, gfp, caller);
	return ironheap_alloc_on_node(s->ironheap, gfp, node, caller);
}

static __always_inline void ironheap_free_any(const void *object, unsigned long caller)
{
	if (is_sanitized(object))
		kfree_sanitized((void *)object, caller, NULL);
	else if (hook_replaces_heap())
		hook_free(object, caller);
	else
		ironheap_free(object, caller);
}

static __always_inline void ironheap_free_from(struct kmem_cache *s, void *object,
					       unsigned long caller)
{
	if (is_sanitized(object))
		kfree_sanitized(object, caller, s);
	else if (hook_serves_cache(s))
		hook_cache_free(s, object, caller);
	else if (hook_replaces_heap())
		hook_free_to(s, object, caller);
	else
		ironheap_free_to(s->ironheap, object, caller);
}

/* cache.c. The caller keeps CPUs from going offline. */
unsigned long ironheap_drain_and_shrink(struct kmem_cache *s);

/* cache_files.c */
extern const struct kobj_type ironheap_cache_type;

/* cache_folders.c. The caller holds slab_mutex. */
void ironheap_add_cache_folder(struct kmem_cache *s);

/* facts.c */
void ironheap_write_facts(void);

/* hotplug.c */
unsigned long ironheap_possible_frames(void);
void ironheap_watch_hotplug(void);

/* extension.c */
#ifdef CONFIG_MEMCG
bool ironheap_charge_slowly(struct kmem_cache *s, struct list_lru *lru,
			    gfp_t gfp, void *object);
#endif

static __always_inline bool must_charge(struct kmem_cache *s, gfp_t gfp)
{
	return memcg_kmem_online() &&
	       ((gfp & __GFP_ACCOUNT) || (s->flags & SLAB_ACCOUNT));
}

static __always_inline bool ironheap_charge(struct kmem_cache *s,
					    struct list_lru *lru, gfp_t gfp,
					    void *object)
{
#ifdef CONFIG_MEMCG
	int err = lru ? -ENOENT : memcg_slab_charge(s, gfp, object);

	return err == -ENOENT ? ironheap_charge_slowly(s, lru, gfp, object) : !err;
#else
	return true;
#endif
}

static inline bool ironheap_charge_all(struct kmem_cache *s, gfp_t gfp,
				       size_t count, void **objects)
{
#ifdef CONFIG_MEMCG
	return __memcg_slab_post_alloc_hook(s, NULL, gfp, count, objects);
#else
	return true;
#endif
}

#ifdef CONFIG_MEMCG
/* For a slab's object that is being freed, and that @ext has a cgroup for. */
static __always_inline void ironheap_uncharge(struct kmem_cache *s, int node,
					      struct slabobj_ext *ext)
{
	if (hook_guards_caches() && s->delays_reuse)
		hook_uncharge(s, node, ext);
	else
		memcg_slab_uncharge(s, node, ext);
}
#endif

void ironheap_uncharge_large(struct folio *folio);
void ironheap_tag(struct kmem_cache *s, void *object, gfp_t gfp);

/* kfence.c; without KFENCE, the calls of the first two are dead code. */
void ironheap_kfence_allocated(const void *object);
bool ironheap_kfence_admit_free(void *object, struct kmem_cache *expected,
				unsigned long caller, struct kmem_cache **valid);
#ifdef CONFIG_KFENCE
struct kmem_cache *ironheap_kfence_cache_of(const void *object);
void *ironheap_any_kfence_object(struct kmem_cache *s);
#else
static inline struct kmem_cache *ironheap_kfence_cache_of(const void *object)
{
	return NULL;
}

static inline void *ironheap_any_kfence_object(struct kmem_cache *s)
{
	return NULL;
}
#endif

/* slab_debug.c */
slab_flags_t ironheap_with_boot_debugging(slab_flags_t flags, const char *name);
struct ironheap_debugging ironheap_checks_in(slab_flags_t flags);
slab_flags_t ironheap_flags_for(struct ironheap_debugging checks);

/* traces.c. The caller holds slab_mutex. */
void ironheap_add_traces(struct kmem_cache *s);

/* tracks.c */
struct kmem_obj_info;
unsigned int ironheap_frames_of(const struct ironheap_track *track, unsigned long **frames);
void ironheap_log_history(const struct ironheap_track history[2]);
void ironheap_log_tracks(const void *address);
void ironheap_describe_tracks(const void *address, struct kmem_obj_info *info);

/* usage.c */
enum ironheap_use {
	IRONHEAP_FOR_LARGE_OBJECTS,
	IRONHEAP_FOR_METADATA,
	IRONHEAP_FOR_PROTECTED_MEMORY,
	IRONHEAP_USES
};

DECLARE_PER_CPU(long, ironheap_pages_here[IRONHEAP_USES]);

/* For what counts as Slab: and is in no cache. */
static inline void ironheap_count_pages(struct page *page, enum ironheap_use use, long pages)
{
	this_cpu_add(ironheap_pages_here[use], pages);
	mod_node_page_state(page_pgdat(page), NR_SLAB_UNRECLAIMABLE_B, pages * PAGE_SIZE);
}

struct ironheap_usage {
	struct ironheap_cache_info info;
	unsigned long live;
	unsigned long dead;
};

struct ironheap_counts __percpu *ironheap_alloc_counts(void);
struct ironheap_usage ironheap_usage_of(struct kmem_cache *s);
unsigned long ironheap_sum_of(const long __percpu *shares);

/* slabmem.c. For a cache that stays after its destruction. The caller holds slab_mutex. */
void ironheap_list_destroyed(struct kmem_cache *s);

/* windows.c. Why there can be none, or NULL. */
const char *ironheap_obstacle_to_windows(void);

/* windows.c. Only the first claim fills @plan in. It comes before the first cache is made. */
void ironheap_claim_windows(struct ironheap_window_plan *plan);
void ironheap_drop_unclaimed_windows(void);

/* report.c. For a boot argument with a bad @value, which may be NULL. Returns the error. */
int ironheap_ignore_argument(const char *name, const char *value, const char *wanted);

/* report.c, for the tests. */
void ironheap_reset_rate_limit(void);

#endif /* MM_IRONHEAP_CORE_INTERNAL_H */
