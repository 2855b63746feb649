// SPDX-License-Identifier: GPL-2.0
/*
 * The allocation entry points. Rust finds the object; these run the kernel's
 * hooks around it, which are macros, static keys and tracepoints.
 *
 * When no hook has anything to do, an entry point saves no register and leaves
 * for Rust, or for alloc_zeroed(), by a tail call. Otherwise it leaves for a
 * function named *_hooked, whose prefix KFENCE looks for to find the caller in
 * a backtrace.
 */

#include <linux/export.h>
#include <linux/fault-inject.h>
#include <linux/kasan.h>
#include <linux/kmemleak.h>
#include <trace/events/kmem.h>

#include "../../internal.h"
#include "internal.h"
#include "zeros.h"

/* Options whose hooks have work at every allocation. */
#define ALWAYS_HOOKED							\
	(IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP) || IS_ENABLED(CONFIG_LOCKDEP) || \
	 IS_ENABLED(CONFIG_FAILSLAB) || IS_ENABLED(CONFIG_DEBUG_KMEMLEAK) || \
	 IS_ENABLED(CONFIG_KASAN))

/*
 * Whether might_alloc() could do anything. Debugging aside, it calls
 * __cond_resched() at most, and with preemptible RCU that only acts on this
 * same test.
 */
static __always_inline bool might_alloc_matters(void)
{
	if (ALWAYS_HOOKED || IS_ENABLED(CONFIG_PREEMPT_VOLUNTARY_BUILD))
		return true;
	return IS_ENABLED(CONFIG_PREEMPT_DYNAMIC) && should_resched(0);
}

static __always_inline bool kfence_wants_sample(void)
{
#ifdef CONFIG_KFENCE
	return static_branch_unlikely(&kfence_allocation_key) &&
	       atomic_read(&kfence_allocation_gate) <= 0;
#else
	return false;
#endif
}

static __always_inline void *sample(struct kmem_cache *s, size_t size, gfp_t gfp)
{
	void *object = kfence_wants_sample() ? kfence_alloc(s, size, gfp) : NULL;

	if (unlikely(object))
		ironheap_kfence_allocated(object);
	return object;
}

static __always_inline bool may_proceed(struct kmem_cache *s, gfp_t gfp)
{
	gfp &= gfp_allowed_mask;
	if (might_alloc_matters())
		might_alloc(gfp);
	return likely(!should_failslab(s, gfp));
}

static __always_inline bool needs_zeroing(struct kmem_cache *s, gfp_t gfp)
{
	return slab_want_init_on_alloc(gfp, s) && !gives_zeros(s);
}

static __always_inline void zero_if_wanted(struct kmem_cache *s, void *object,
					   gfp_t gfp)
{
	if (needs_zeroing(s, gfp))
		zero(object, s->object_size);
}

static __always_inline void track(struct kmem_cache *s, void *object, gfp_t gfp)
{
	kmemleak_alloc_recursive(object, s->object_size, 1, s->flags,
				 gfp & gfp_allowed_mask);
	if (mem_alloc_profiling_enabled())
		ironheap_tag(s, object, gfp);
}

static __always_inline bool needs_hooks(struct kmem_cache *s, gfp_t gfp)
{
	return unlikely(must_charge(s, gfp) || might_alloc_matters() ||
			kfence_wants_sample() || mem_alloc_profiling_enabled());
}

/* Distributions zero every object, so that alone does not take the hooks. */
static noinline void *alloc_zeroed(struct kmem_cache *s, gfp_t gfp, int node, unsigned long caller)
{
	void *object = ironheap_alloc_from(s, gfp, node, caller);

	if (likely(object))
		zero(object, s->object_size);
	return object;
}

static __always_inline void *alloc_bounded(struct kmem_cache *s, gfp_t gfp, int node,
					   size_t size, unsigned long caller)
{
	gfp = slab_want_init_on_alloc(gfp, s) ? gfp | __GFP_ZERO : gfp & ~__GFP_ZERO;
	return hook_alloc_bounded(s, gfp, node, size, caller);
}

static __always_inline void *alloc_unhooked(struct kmem_cache *s, gfp_t gfp,
					    int node, size_t size, unsigned long caller)
{
	if (hook_bounds_objects())
		return alloc_bounded(s, gfp, node, size, caller);
	if (needs_zeroing(s, gfp))
		return alloc_zeroed(s, gfp, node, hook_guards_caches() ? caller : 0);
	return ironheap_alloc_from(s, gfp, node, caller);
}

static __always_inline void *alloc_hooked(struct kmem_cache *s,
					  struct list_lru *lru, gfp_t gfp,
					  int node, size_t size, unsigned long caller)
{
	void *object;

	if (!may_proceed(s, gfp))
		return NULL;

	/* KFENCE zeroes and constructs its own objects. */
	object = sample(s, size, gfp);
	if (likely(!object) && hook_bounds_objects()) {
		object = alloc_bounded(s, gfp, node, size, caller);
		if (unlikely(!object))
			return NULL;
	} else if (likely(!object)) {
		object = ironheap_alloc_from(s, gfp, node, caller);
		if (unlikely(!object))
			return NULL;
		object = kasan_slab_alloc(s, object, gfp & gfp_allowed_mask, false);
		zero_if_wanted(s, object, gfp);
	}
	track(s, object, gfp);
	if (must_charge(s, gfp) && unlikely(!ironheap_charge(s, lru, gfp, object))) {
		ironheap_free_any(object, _THIS_IP_);
		return NULL;
	}
	return object;
}

static noinline void *kmem_cache_alloc_hooked(struct kmem_cache *s, gfp_t gfp,
					      int node, struct list_lru *lru,
					      unsigned long caller)
{
	void *object = alloc_hooked(s, lru, gfp, node, s->object_size, caller);

	trace_kmem_cache_alloc(caller, object, s, gfp, node);
	return object;
}

static __always_inline void *cache_alloc(struct kmem_cache *s,
					 struct list_lru *lru, gfp_t gfp,
					 int node)
{
	if (hook_serves_cache(s))
		return hook_cache_alloc(s, gfp, _RET_IP_);
	if (needs_hooks(s, gfp) || trace_kmem_cache_alloc_enabled())
		return kmem_cache_alloc_hooked(s, gfp, node, lru, _RET_IP_);
	return alloc_unhooked(s, gfp, node, s->object_size, _RET_IP_);
}

void *kmem_cache_alloc_noprof(struct kmem_cache *s, gfp_t gfp)
{
	return cache_alloc(s, NULL, gfp, NUMA_NO_NODE);
}
EXPORT_SYMBOL(kmem_cache_alloc_noprof);

void *kmem_cache_alloc_lru_noprof(struct kmem_cache *s, struct list_lru *lru,
				  gfp_t gfp)
{
	return cache_alloc(s, lru, gfp, NUMA_NO_NODE);
}
EXPORT_SYMBOL(kmem_cache_alloc_lru_noprof);

void *kmem_cache_alloc_node_noprof(struct kmem_cache *s, gfp_t gfp, int node)
{
	return cache_alloc(s, NULL, gfp, node);
}
EXPORT_SYMBOL(kmem_cache_alloc_node_noprof);

static int alloc_one_by_one(struct kmem_cache *s, gfp_t gfp, size_t count, void **objects,
			    unsigned long caller)
{
	for (size_t i = 0; i < count; i++) {
		objects[i] = hook_cache_alloc(s, gfp, caller);
		if (!objects[i]) {
			kmem_cache_free_bulk(s, i, objects);
			return 0;
		}
	}
	return count;
}

int kmem_cache_alloc_bulk_noprof(struct kmem_cache *s, gfp_t gfp, size_t count,
				 void **objects)
{
	size_t sampled, filled, i;

	if (hook_serves_cache(s))
		return alloc_one_by_one(s, gfp, count, objects, _RET_IP_);
	if (!count || !may_proceed(s, gfp))
		return 0;

	/* KFENCE takes a sample far less often than once in each call. */
	objects[0] = sample(s, s->object_size, gfp);
	sampled = !!objects[0];
	filled = sampled + ironheap_alloc_bulk(s, gfp, count - sampled,
					       objects + sampled, _RET_IP_);

	for (i = sampled; IS_ENABLED(CONFIG_KASAN) && i < filled; i++)
		objects[i] = kasan_slab_alloc(s, objects[i], gfp & gfp_allowed_mask, false);
	if (unlikely(needs_zeroing(s, gfp))) {
		for (i = sampled; i < filled; i++)
			zero(objects[i], s->object_size);
	}
	if (IS_ENABLED(CONFIG_DEBUG_KMEMLEAK) || mem_alloc_profiling_enabled()) {
		for (i = 0; i < filled; i++)
			track(s, objects[i], gfp);
	}
	if (likely(filled == count) &&
	    (!must_charge(s, gfp) || ironheap_charge_all(s, gfp, count, objects)))
		return count;
	kmem_cache_free_bulk(s, filled, objects);
	return 0;
}
EXPORT_SYMBOL(kmem_cache_alloc_bulk_noprof);

static noinline void *alloc_large(size_t size, gfp_t gfp, int node,
				  unsigned long caller)
{
	void *object = NULL;

	if (!WARN_ON_ONCE_GFP(size > KMALLOC_MAX_SIZE, gfp))
		object = ironheap_alloc_large(size, gfp, node, caller);
	object = kasan_kmalloc_large(object, size, gfp & gfp_allowed_mask);
	kmemleak_alloc(object, size, 1, gfp);
	trace_kmalloc(caller, object, size, PAGE_SIZE << get_order(size),
		      hook_plain_gfp(gfp), node);
	return object;
}

void *__kmalloc_large_noprof(size_t size, gfp_t gfp)
{
	return alloc_large(size, gfp, NUMA_NO_NODE, _RET_IP_);
}
EXPORT_SYMBOL(__kmalloc_large_noprof);

void *__kmalloc_large_node_noprof(size_t size, gfp_t gfp, int node)
{
	return alloc_large(size, gfp, node, _RET_IP_);
}
EXPORT_SYMBOL(__kmalloc_large_node_noprof);

static noinline void *__kmalloc_hooked(struct kmem_cache *s, gfp_t gfp,
				       size_t size, int node,
				       unsigned long caller)
{
	void *object = alloc_hooked(s, NULL, gfp, node, size, caller);

	trace_kmalloc(caller, object, size, s->size, hook_plain_gfp(gfp), node);
	return kasan_kmalloc(s, object, size, gfp & gfp_allowed_mask);
}

static __always_inline void *kmalloc_from(struct kmem_cache *s, size_t size,
					  gfp_t gfp, int node,
					  unsigned long caller)
{
	if (needs_hooks(s, gfp) || trace_kmalloc_enabled())
		return __kmalloc_hooked(s, gfp, size, node, caller);
	return alloc_unhooked(s, gfp, node, size, caller);
}

void *__kmalloc_cache_noprof(struct kmem_cache *s, gfp_t gfp, size_t size)
{
	return kmalloc_from(s, size, gfp, NUMA_NO_NODE, _RET_IP_);
}
EXPORT_SYMBOL(__kmalloc_cache_noprof);

void *__kmalloc_cache_node_noprof(struct kmem_cache *s, gfp_t gfp, int node,
				  size_t size)
{
	return kmalloc_from(s, size, gfp, node, _RET_IP_);
}
EXPORT_SYMBOL(__kmalloc_cache_node_noprof);

static __always_inline void *kmalloc_any(size_t size, kmem_buckets *buckets,
					 gfp_t gfp, int node,
					 unsigned long caller)
{
	/* One comparison, as a size of zero wraps. */
	if (unlikely(size - 1 >= KMALLOC_MAX_CACHE_SIZE))
		return size ? alloc_large(size, gfp, node, caller) : ZERO_SIZE_PTR;
	return kmalloc_from(kmalloc_slab(size, buckets, gfp, caller), size, gfp,
			    node, caller);
}

void *__kmalloc_noprof(size_t size, gfp_t gfp)
{
	return kmalloc_any(size, NULL, gfp, NUMA_NO_NODE, _RET_IP_);
}
EXPORT_SYMBOL(__kmalloc_noprof);

void *__kmalloc_node_noprof(DECL_BUCKET_PARAMS(size, buckets), gfp_t gfp,
			    int node)
{
	return kmalloc_any(size, PASS_BUCKET_PARAM(buckets), gfp, node, _RET_IP_);
}
EXPORT_SYMBOL(__kmalloc_node_noprof);

void *__kmalloc_node_track_caller_noprof(DECL_BUCKET_PARAMS(size, buckets),
					 gfp_t gfp, int node,
					 unsigned long caller)
{
	return kmalloc_any(size, PASS_BUCKET_PARAM(buckets), gfp, node, caller);
}
EXPORT_SYMBOL(__kmalloc_node_track_caller_noprof);
