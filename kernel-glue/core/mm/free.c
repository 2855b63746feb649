// SPDX-License-Identifier: GPL-2.0
/*
 * The entry points for freeing, and the kernel's hooks. Rust calls the hooks
 * only once it has found the free valid, so a refused one changes nothing.
 */

#include <linux/debug_locks.h>
#include <linux/debugobjects.h>
#include <linux/export.h>
#include <linux/kcsan-checks.h>
#include <linux/kmemleak.h>
#include <trace/events/kmem.h>

#include "internal.h"

static __always_inline void free_any(const void *object, unsigned long caller)
{
	if (likely(!ZERO_OR_NULL_PTR(object)))
		ironheap_free_any(object, caller);
}

/* Inline, a tracepoint makes its function save registers even while it is off. */
static noinline void kfree_traced(const void *object, unsigned long caller)
{
	trace_kfree(caller, object);
	free_any(object, caller);
}

void kfree(const void *object)
{
	if (trace_kfree_enabled())
		kfree_traced(object, _RET_IP_);
	else
		free_any(object, _RET_IP_);
}
EXPORT_SYMBOL(kfree);

static noinline void kmem_cache_free_traced(struct kmem_cache *s, void *object,
					    unsigned long caller)
{
	trace_kmem_cache_free(caller, object, s);
	ironheap_free_from(s, object, caller);
}

void kmem_cache_free(struct kmem_cache *s, void *object)
{
	/* SLUB survives a NULL cache, and LKDTM passes one. */
	if (unlikely(!s))
		ironheap_free_any(object, _RET_IP_);
	else if (trace_kmem_cache_free_enabled())
		kmem_cache_free_traced(s, object, _RET_IP_);
	else
		ironheap_free_from(s, object, _RET_IP_);
}
EXPORT_SYMBOL(kmem_cache_free);

static void free_one_by_one(struct kmem_cache *s, size_t count, void **objects,
			    unsigned long caller)
{
	for (size_t i = 0; i < count; i++) {
		if (s)
			ironheap_free_from(s, objects[i], caller);
		else
			free_any(objects[i], caller);
	}
}

void kmem_cache_free_bulk(struct kmem_cache *s, size_t count, void **objects)
{
	if (IS_ENABLED(CONFIG_KASAN) || hook_serves_cache(s))
		free_one_by_one(s, count, objects, _RET_IP_);
	else
		ironheap_free_bulk(s, count, objects, _RET_IP_);
}
EXPORT_SYMBOL(kmem_cache_free_bulk);

static __always_inline void tell_debuggers(struct kmem_cache *s, void *object)
{
	kmemleak_free_recursive(object, s->flags);
	debug_check_no_locks_freed(object, s->object_size);
	if (!(s->flags & SLAB_DEBUG_OBJECTS))
		debug_check_no_obj_freed(object, s->object_size);
	if (!(s->flags & SLAB_TYPESAFE_BY_RCU))
		__kcsan_check_access(object, s->object_size,
				     KCSAN_ACCESS_WRITE | KCSAN_ACCESS_ASSERT);
}

static __always_inline void uncharge(struct kmem_cache *s, int node, struct slabobj_ext *ext,
				     bool is_sampled)
{
#ifdef CONFIG_MEM_ALLOC_PROFILING
	if (ext && ext->ref.ct)
		alloc_tag_sub(&ext->ref, s->size);
#endif
#ifdef CONFIG_MEMCG
	if (ext && ext->objcg && is_sampled)
		memcg_slab_uncharge(s, node, ext);
	else if (ext && ext->objcg)
		ironheap_uncharge(s, node, ext);
#endif
}

static noinline void wipe_and_uncharge(struct kmem_cache *s, int node,
				       struct slabobj_ext *ext, void *object)
{
	memset(object, 0, s->inuse);
	uncharge(s, node, ext, false);
}

void ironheap_object_freed(struct kmem_cache *s, int node, void *extension,
			   size_t index, void *object)
{
	struct slabobj_ext *ext = extension;

	if (ext)
		ext += index;
	tell_debuggers(s, object);
	/* Both are tail calls, so that the usual one saves no registers. */
	if (unlikely(slab_want_init_on_free(s)) && !gives_zeros(s))
		wipe_and_uncharge(s, node, ext, object);
	else
		uncharge(s, node, ext, false);
}

void ironheap_extension_ended(struct kmem_cache *s, void *extension, unsigned int objects)
{
	hook_settle(s, extension, objects);
}

/* What the page allocator would do only after the quarantine, or at another address. */
static void large_alias_freed(void *object)
{
	struct folio *folio = virt_to_folio(object);

	debug_check_no_locks_freed(object, folio_size(folio));
	debug_check_no_obj_freed(object, folio_size(folio));
	ironheap_uncharge_large(folio);
}

void ironheap_large_freed(void *object, bool is_alias)
{
	kmemleak_free(object);
	if (is_alias)
		large_alias_freed(object);
}

/*
 * Takes a free that the fast path refused. KFENCE's objects arrive here, as its pool
 * is not in the frame table, and so cost the fast path nothing.
 *
 * KFENCE names as the freeing function the one above the first frame whose name
 * begins with "kfree". The entry point and Rust have both left by tail calls,
 * so this function must have such a name, and must keep its frame.
 */
noinline void kfree_refused(void *object, unsigned long caller,
			    struct kmem_cache *expected)
{
	struct kmem_cache *actual;
	struct slab *slab;

	if (!is_kfence_address(object)) {
		ironheap_free_refused(expected, object, caller);
		return;
	}

	if (!ironheap_kfence_admit_free(object, expected, caller, &actual))
		return;
	if (actual) {
		slab = virt_to_slab(object);
		tell_debuggers(actual, object);
		uncharge(actual, slab_nid(slab), slab_obj_exts(slab), true);
	}
	if (kfence_free(object))
		prevent_tail_call_optimization();
}
