// SPDX-License-Identifier: GPL-2.0
/* What KFENCE knows of its objects. slab/sampled.rs says which frees of them are valid. */

#include <kunit/visibility.h>

#include "../../kfence/kfence.h"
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

/* Under the object's lock. */
static struct ironheap_sampled describe(const struct kfence_metadata *meta)
{
	return (struct ironheap_sampled){
		.cache = meta->cache,
		.start = meta->addr,
		.size = meta->size,
		.is_allocated = meta->state == KFENCE_OBJECT_ALLOCATED,
		.is_being_freed = test_bit(meta - kfence_metadata, freed),
#ifdef CONFIG_MEMCG
		.is_charged = meta->obj_exts.objcg,
#endif
		.typesafe_by_rcu = meta->cache && (meta->cache->flags & SLAB_TYPESAFE_BY_RCU),
	};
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
	enum ironheap_verdict verdict = IRONHEAP_FREE_IS_REFUSED;
	struct ironheap_sampled sampled = {};

	if (meta) {
		guard(raw_spinlock_irqsave)(&meta->lock);
		sampled = describe(meta);
		verdict = ironheap_judge_sampled_free(&sampled, expected, object);
		if (verdict == IRONHEAP_FREE_IS_VALID)
			set_bit(meta - kfence_metadata, freed);
	}
	if (verdict == IRONHEAP_FREE_IS_REFUSED)
		ironheap_report_sampled_free(&sampled, expected, object, caller);
	*valid = verdict == IRONHEAP_FREE_IS_VALID ? sampled.cache : NULL;
	return verdict != IRONHEAP_FREE_IS_REFUSED;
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
