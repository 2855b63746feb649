// SPDX-License-Identifier: GPL-2.0
/* Which of KFENCE's objects are live, and which frees of them are valid. */

#include <kunit/visibility.h>

#include "../kfence/kfence.h"
#include "internal.h"

/*
 * The objects whose free has been accepted. KFENCE changes their state only
 * after the hooks have run, and until then a second free would pass too.
 */
static DECLARE_BITMAP(freed, CONFIG_KFENCE_NUM_OBJECTS);

void ironheap_kfence_allocated(const void *object)
{
	clear_bit(addr_to_metadata((unsigned long)object) - kfence_metadata, freed);
}

static struct kmem_cache *cache_if_live(struct kfence_metadata *meta,
					void **start)
{
	guard(raw_spinlock_irqsave)(&meta->lock);
	*start = (void *)meta->addr;
	return meta->state == KFENCE_OBJECT_ALLOCATED ? meta->cache : NULL;
}

/* The cache of the live object that starts at @object, if there is one. */
struct kmem_cache *ironheap_kfence_cache_of(const void *object)
{
	struct kfence_metadata *meta = addr_to_metadata((unsigned long)object);
	struct kmem_cache *s;
	void *start;

	if (!meta)
		return NULL;
	s = cache_if_live(meta, &start);
	return start == object ? s : NULL;
}
EXPORT_SYMBOL_IF_KUNIT(ironheap_kfence_cache_of);

/* Given an invalid free of any other, __kfence_free() acts before it checks. */
static bool kfence_would_refuse(const struct kfence_metadata *meta)
{
#ifdef CONFIG_MEMCG
	if (meta->obj_exts.objcg)
		return false;
#endif
	return !meta->cache || !(meta->cache->flags & SLAB_TYPESAFE_BY_RCU);
}

/*
 * Whether the free may go on to KFENCE; if not, it has been reported. *@valid is
 * the object's cache, or NULL if KFENCE is to report the free, as it also knows
 * where the object was allocated and first freed.
 */
bool ironheap_kfence_admit_free(void *object, struct kmem_cache *expected,
				unsigned long caller, struct kmem_cache **valid)
{
	struct kfence_metadata *meta = addr_to_metadata((unsigned long)object);
	bool live = false, inside = false;
	struct kmem_cache *s = NULL;
	size_t offset = 0;

	*valid = NULL;
	if (meta) {
		guard(raw_spinlock_irqsave)(&meta->lock);
		s = meta->cache;
		offset = (unsigned long)object - meta->addr;
		inside = s && offset < meta->size;
		live = s && !offset && meta->state == KFENCE_OBJECT_ALLOCATED;
		if (live && (!expected || expected == s) &&
		    !test_and_set_bit(meta - kfence_metadata, freed))
			*valid = s;
		if (*valid || (!live && kfence_would_refuse(meta)))
			return true;
	}

	if (live && expected && expected != s)
		ironheap_report_wrong_cache(expected, s, object, caller);
	else if (inside)
		ironheap_report_sampled_free(s, object, offset, caller);
	else
		ironheap_report_refused_free(expected, object, caller);
	return false;
}

void *ironheap_any_kfence_object(struct kmem_cache *s)
{
	/* Pairs with the release that publishes the array when KFENCE starts. */
	struct kfence_metadata *all = smp_load_acquire(&kfence_metadata);
	void *start;

	for (unsigned int i = 0; all && i < CONFIG_KFENCE_NUM_OBJECTS; i++) {
		if (cache_if_live(&all[i], &start) == s)
			return start;
	}
	return NULL;
}
