/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How vmalloc and KFENCE leave the addresses of freed objects to the temporal layer,
 * until a scan has found no pointer to them. Each call into the layer stands behind
 * temporal_enabled().
 */
#ifndef _LINUX_IRONHEAP_OUTSIDERS_H
#define _LINUX_IRONHEAP_OUTSIDERS_H

#include <linux/ironheap_temporal.h>

struct kfence_metadata;
struct kmem_cache;
struct vm_struct;
struct vmap_area;

/* An area is what kvmalloc() takes from vmalloc. @ranges has vmap_areas, and nothing else. */
void temporal_init_areas(struct kmem_cache *ranges);
/* Whether @address is in an area, live or freed, or in its guard page. In any context. */
bool temporal_is_area(const void *address);
void *temporal_alloc_area(size_t size, gfp_t gfp, int node, unsigned long caller);
void *temporal_realloc_area(const void *old, size_t size, gfp_t gfp, unsigned long caller);
/* False if @address is in no area. Otherwise the free has been made, or refused. */
bool temporal_free_area(const void *address, bool may_sleep, unsigned long caller);

/* In mm/vmalloc.c: the steps of vfree(). A range is released once no TLB has it. */
void unlink_vmap_range(struct vmap_area *va);
void vfree_unmapped(struct vm_struct *vm);
void release_vmap_range(struct vmap_area *va);

/* A sample is an object of KFENCE's. @live is how many others are in use. */
void temporal_init_samples(struct kfence_metadata *all);
void temporal_hold_sample(struct kfence_metadata *meta, long live);

/* In mm/kfence/core.c. */
void kfence_release_object(struct kfence_metadata *meta);

#endif /* _LINUX_IRONHEAP_OUTSIDERS_H */
