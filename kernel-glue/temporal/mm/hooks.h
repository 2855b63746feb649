/* SPDX-License-Identifier: GPL-2.0 */
/* The layer's part in the allocator. core/hooks.h describes each hook. */
#ifndef MM_IRONHEAP_TEMPORAL_HOOKS_H
#define MM_IRONHEAP_TEMPORAL_HOOKS_H

#include <linux/ironheap_debts.h>

#include "glue.h"

extern const struct ironheap_layer temporal_layer;

#define hook_guards_caches hook_guards_caches
static __always_inline bool hook_guards_caches(void)
{
	return true;
}

static __always_inline void hook_uncharge(struct kmem_cache *s, int node, struct slabobj_ext *ext)
{
	temporal_uncharge(s, node, ext);
}

static __always_inline void hook_settle(struct kmem_cache *s, void *extension, unsigned int objects)
{
	temporal_settle_slab(s, extension, objects);
}

#define hook_tracks_writes hook_tracks_writes
static inline bool hook_tracks_writes(void)
{
	return temporal_enabled();
}

u32 temporal_pks_rights(void);

#define hook_pks_rights hook_pks_rights
static __always_inline u32 hook_pks_rights(void)
{
	return temporal_enabled() ? temporal_pks_rights() : 0;
}

#endif /* MM_IRONHEAP_TEMPORAL_HOOKS_H */
