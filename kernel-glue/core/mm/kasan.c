// SPDX-License-Identifier: GPL-2.0
/*
 * Generic KASAN's part in a free.
 *
 * Every cache delays the reuse of its slots. A slot in KASAN's quarantine is so a
 * dead one, whose second free is refused. It becomes free as it leaves the quarantine.
 */

#include <linux/kasan.h>
#include <linux/mm.h>
#include <linux/rcupdate.h>

#include "internal.h"

/* Objects start where their slots do. */
void *fixup_red_left(struct kmem_cache *s, void *slot)
{
	return slot;
}

bool __kmem_cache_empty(struct kmem_cache *s)
{
	struct ironheap_cache_info info;

	ironheap_cache_describe(s, &info);
	return !info.slabs;
}

void ___cache_free(struct kmem_cache *s, void *object, unsigned long caller)
{
	/* The quarantine's links lie in freed objects, and can have been overwritten. */
	if (!ironheap_free_dead(object))
		ironheap_report_refused_free(s, object, caller);
}

static void quarantine(struct kmem_cache *s, void *object, bool has_readers)
{
	if (!kasan_slab_free(s, object, false, has_readers))
		___cache_free(s, object, _THIS_IP_);
}

struct late_poisoning {
	struct rcu_head head;
	struct kmem_cache *cache;
	void *object;
};

static void readers_are_gone(struct rcu_head *head)
{
	struct late_poisoning *late = container_of(head, struct late_poisoning, head);

	quarantine(late->cache, late->object, false);
	kfree(late);
}

/* kmem_cache_destroy() waits for the callback. */
static bool poison_after_readers(struct kmem_cache *s, void *object)
{
	struct late_poisoning *late = kmalloc(sizeof(*late), GFP_NOWAIT);

	if (!late)
		return false;
	/* The free that KASAN records will be the callback's. */
	kasan_record_aux_stack_noalloc(object);
	late->cache = s;
	late->object = object;
	call_rcu(&late->head, readers_are_gone);
	return true;
}

/* The page allocator poisons a large object. */
static void kfree_outside_slabs(void *object, unsigned long caller, struct kmem_cache *expected)
{
	if (virt_addr_valid(object))
		__kasan_kfree_large(object, caller);
	if (!ironheap_try_free(expected, object))
		ironheap_report_refused_free(expected, object, caller);
}

/* KASAN's report comes first, as it has the object's history. Ours is counted and acted on. */
void kfree_sanitized(void *object, unsigned long caller, struct kmem_cache *expected)
{
	struct slab *slab = virt_addr_valid(object) ? virt_to_slab(object) : NULL;
	struct kmem_cache *s;
	bool has_readers;

	if (!slab) {
		kfree_outside_slabs(object, caller, expected);
		return;
	}
	s = slab->slab_cache;
	if (__kasan_slab_pre_free(s, object, caller)) {
		/* An object that rests in a mempool is live to us. */
		if (!ironheap_usable_size(object))
			ironheap_report_refused_free(expected, object, caller);
		return;
	}
	if (!ironheap_try_free(expected ?: s, object)) {
		ironheap_report_refused_free(expected, object, caller);
		return;
	}

	has_readers = s->flags & SLAB_TYPESAFE_BY_RCU;
	if (!(IS_ENABLED(CONFIG_SLUB_RCU_DEBUG) && has_readers && poison_after_readers(s, object)))
		quarantine(s, object, has_readers);
}
