// SPDX-License-Identifier: GPL-2.0
/* Which of KFENCE's objects are live. Its public calls do not say. */

#include <kunit/visibility.h>

#include "../kfence/kfence.h"
#include "internal.h"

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
