/* SPDX-License-Identifier: GPL-2.0 */
/* Every function of the spatial layer that crosses between C and Rust. */
#ifndef MM_IRONHEAP_SPATIAL_GLUE_H
#define MM_IRONHEAP_SPATIAL_GLUE_H

#include <linux/ironheap_spatial.h>

#include "../core/glue.h"

/* bindgen cannot expand the macros themselves. */
enum {
	SPATIAL_SLAB_KMALLOC = (__force unsigned int)SLAB_KMALLOC,
	SPATIAL_SLAB_ANY_SIZE = (__force unsigned int)SLAB_ANY_SIZE,
	SPATIAL_PARTITION_SHIFT = SPATIAL_GFP_SHIFT,
	SPATIAL_PARTITION_COUNT = SPATIAL_PARTITIONS,
};

/* The space for Local and Shared in logic/cells.rs. */
struct spatial_local {
	unsigned long words[3 * NR_PAGE_ORDERS];
};

struct spatial_shared {
	unsigned long words[3 * NR_PAGE_ORDERS + 1];
};

/* The live objects of named caches and buckets, and those of kmalloc(). */
struct spatial_census {
	size_t named;
	size_t by_partition[SPATIAL_PARTITIONS];
};

/* Defined in C: cells.c */
bool spatial_make_table(unsigned long address, gfp_t gfp);
struct spatial_local *spatial_lock_local(unsigned long *flags);
void spatial_unlock_local(unsigned long flags);
struct spatial_shared *spatial_lock_shared(unsigned long *flags);
void spatial_unlock_shared(unsigned long flags);
void spatial_ask_for_flush(void);
void spatial_flush_tlbs(void);
void spatial_windows_are_full(void);

/* Defined in Rust, and described there: linux/layer.rs */
void spatial_start(const struct ironheap_window_plan *plan, u64 mask, u64 factor);
size_t spatial_size_windows(size_t ram_end);
void spatial_flush_cells(void);

/* compose/spatial.rs */
void *ironheap_alloc_bounded(struct kmem_cache *s, gfp_t gfp, int node, unsigned int size,
			     unsigned long caller);
void ironheap_widen(const void *object);
void ironheap_resize(const void *object, size_t size);
bool spatial_report_fault(unsigned long address, bool is_write, unsigned long caller,
			  bool is_fatal);
void spatial_count_objects(struct spatial_census *census);

#endif /* MM_IRONHEAP_SPATIAL_GLUE_H */
