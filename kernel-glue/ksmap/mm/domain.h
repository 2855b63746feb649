/* SPDX-License-Identifier: GPL-2.0 */
/* What the allocator's shims and the protected domain's share. */
#ifndef MM_IRONHEAP_DOMAIN_H
#define MM_IRONHEAP_DOMAIN_H

#include <linux/ksmap.h>

#include "../../slab.h"
#include "../glue.h"

#ifdef CONFIG_IRONHEAP_KSMAP

#include "rust.h"

#define TO_ALIAS		(KSMAP_WRITE_MAP - KSMAP_READ_MAP)

#define KSMAP_CACHES		256
#define KSMAP_CACHE_BYTES	ALIGN(KMEM_CACHE_BYTES, sizeof(long))

extern char ksmap_caches[KSMAP_CACHES][KSMAP_CACHE_BYTES];
DECLARE_STATIC_KEY_FALSE(ksmap_all_key);

/* By where @s lies, as anything in it may have been overwritten. */
static __always_inline bool is_protected(const struct kmem_cache *s)
{
	return ksmap_enabled() &&
	       unlikely((unsigned long)s - (unsigned long)ksmap_caches < sizeof(ksmap_caches));
}

/* Whether the metadata of ordinary caches is in the domain. */
static __always_inline bool all_guarded(void)
{
	return static_branch_unlikely(&ksmap_all_key);
}

#else

static inline bool is_protected(const struct kmem_cache *s) { return false; }
static inline bool all_guarded(void) { return false; }

/* Only dead code calls these, and those below. */
void *ironheap_guarded_alloc(struct kmem_cache *s, gfp_t gfp, int node);
void ironheap_guarded_free(const void *object, unsigned long caller);
void ironheap_guarded_free_to(struct kmem_cache *s, void *object, unsigned long caller);

#endif /* CONFIG_IRONHEAP_KSMAP */

/* boot.c */
void ksmap_start(const struct ironheap_machine *machine);

/* caches.c */
void ksmap_free_kmem_cache(struct kmem_cache *s);
int ksmap_check_spec(struct ironheap_cache_spec *spec, slab_flags_t flags);
void *ksmap_cache_alloc(struct kmem_cache *s, gfp_t gfp);
int ksmap_cache_alloc_bulk(struct kmem_cache *s, gfp_t gfp, size_t count, void **objects);
void ksmap_cache_free_bulk(struct kmem_cache *s, size_t count, void **objects,
			   unsigned long caller);
void ksmap_cache_free(struct kmem_cache *s, void *object, unsigned long caller);

/* groups.c */
void ksmap_adopt_groups(void);

/* mapping.c */
bool ksmap_reserve_zone(void);
unsigned long ksmap_view_of_direct(unsigned long address);

/* sysfs.c */
extern const struct attribute_group ksmap_attributes;

#endif /* MM_IRONHEAP_DOMAIN_H */
