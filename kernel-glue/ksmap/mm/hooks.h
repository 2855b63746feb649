/* SPDX-License-Identifier: GPL-2.0 */
/* The layer's part in the allocator. core/hooks.h describes each hook. */
#ifndef MM_IRONHEAP_KSMAP_HOOKS_H
#define MM_IRONHEAP_KSMAP_HOOKS_H

#include "../../slab.h"
#include "glue.h"

extern const struct ironheap_layer ksmap_layer;

#define KSMAP_CACHE_BYTES	ALIGN(KMEM_CACHE_BYTES, sizeof(long))

/* The struct kmem_cache of each protected cache. */
extern char ksmap_caches[IRONHEAP_KSMAP_CACHES][KSMAP_CACHE_BYTES];

/* By where @s lies, as anything in it may have been overwritten. */
#define hook_serves_cache hook_serves_cache
static __always_inline bool hook_serves_cache(const struct kmem_cache *s)
{
	return ksmap_enabled() &&
	       unlikely((unsigned long)s - (unsigned long)ksmap_caches < sizeof(ksmap_caches));
}

void *ksmap_cache_alloc(struct kmem_cache *s, gfp_t gfp, unsigned long caller);
void ksmap_cache_free(struct kmem_cache *s, void *object, unsigned long caller);
void ksmap_free_kmem_cache(struct kmem_cache *s);

static __always_inline void *hook_cache_alloc(struct kmem_cache *s, gfp_t gfp, unsigned long caller)
{
	return ksmap_cache_alloc(s, gfp, caller);
}

static __always_inline void hook_cache_free(struct kmem_cache *s, void *object,
					    unsigned long caller)
{
	ksmap_cache_free(s, object, caller);
}

static __always_inline void hook_free_kmem_cache(struct kmem_cache *s)
{
	ksmap_free_kmem_cache(s);
}

DECLARE_STATIC_KEY_FALSE(ksmap_all_key);

/* Under ironheap.ksmap=all, a heap whose metadata is protected has the ordinary caches. */
#define hook_replaces_heap hook_replaces_heap
static __always_inline bool hook_replaces_heap(void)
{
	return static_branch_unlikely(&ksmap_all_key);
}

static __always_inline void *hook_alloc(struct kmem_cache *s, gfp_t gfp, int node,
					unsigned long caller)
{
	return ironheap_ksmap_all_alloc(s, gfp, node, caller);
}

static __always_inline void hook_free(const void *object, unsigned long caller)
{
	ironheap_ksmap_all_free(object, caller);
}

static __always_inline void hook_free_to(struct kmem_cache *s, void *object, unsigned long caller)
{
	ironheap_ksmap_all_free_to(s, object, caller);
}

/* During boot: whether the layer is asked for, and gets the SMAP gate. */
bool ksmap_will_use_smap(void);

#define hook_needs_smap hook_needs_smap
static __always_inline bool hook_needs_smap(void)
{
	return ksmap_will_use_smap();
}

extern pgd_t *ksmap_private_tables;
extern u32 ksmap_shut_rights;

#define hook_whole_tables hook_whole_tables
static inline pgd_t *hook_whole_tables(void)
{
	return ksmap_private_tables ?: init_mm.pgd;
}

static inline u32 hook_shut_pks_rights(void)
{
	return ksmap_shut_rights;
}

#endif /* MM_IRONHEAP_KSMAP_HOOKS_H */
