/* SPDX-License-Identifier: GPL-2.0 */
/* What the C shims share. */
#ifndef MM_IRONHEAP_INTERNAL_H
#define MM_IRONHEAP_INTERNAL_H

#include <linux/slab.h>

#include "../slab.h"
#include "rust.h"

/* Whether some debugging option must see every free. */
#define IRONHEAP_WATCH_ALL_FREES					\
	(IS_ENABLED(CONFIG_DEBUG_KMEMLEAK) || IS_ENABLED(CONFIG_LOCKDEP) || \
	 IS_ENABLED(CONFIG_DEBUG_OBJECTS_FREE) || IS_ENABLED(CONFIG_KCSAN))

/* cache.c. The caller keeps CPUs from going offline. */
unsigned long ironheap_drain_and_shrink(struct kmem_cache *s);

/* hotplug.c */
unsigned long ironheap_possible_frames(void);
void ironheap_watch_hotplug(void);

/* extension.c */
#ifdef CONFIG_MEMCG
bool ironheap_charge_slowly(struct kmem_cache *s, struct list_lru *lru,
			    gfp_t gfp, void *object);
#endif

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

/* report.c, for the tests. */
void ironheap_reset_rate_limit(void);

#endif /* MM_IRONHEAP_INTERNAL_H */
