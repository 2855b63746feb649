/* SPDX-License-Identifier: GPL-2.0 */
/* The layer's part in the allocator. core/hooks.h describes each hook. */
#ifndef MM_IRONHEAP_SPATIAL_HOOKS_H
#define MM_IRONHEAP_SPATIAL_HOOKS_H

#include <linux/jump_label.h>

#include "glue.h"

extern const struct ironheap_layer spatial_layer;

DECLARE_STATIC_KEY_FALSE(spatial_key);

#define hook_bounds_objects hook_bounds_objects
static __always_inline bool hook_bounds_objects(void)
{
	return static_branch_likely(&spatial_key);
}

static __always_inline void *hook_alloc_bounded(struct kmem_cache *s, gfp_t gfp, int node,
						size_t size, unsigned long caller)
{
	return ironheap_alloc_bounded(s, gfp, node, size, caller);
}

static __always_inline void hook_widen(const void *object)
{
	ironheap_widen(object);
}

static __always_inline gfp_t hook_plain_gfp(gfp_t gfp)
{
	return gfp & ~GFP_PARTITION_MASK;
}

#endif /* MM_IRONHEAP_SPATIAL_HOOKS_H */
