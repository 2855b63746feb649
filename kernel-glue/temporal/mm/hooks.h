/* SPDX-License-Identifier: GPL-2.0 */
/* The layer's part in the allocator. core/hooks.h describes each hook. */
#ifndef MM_IRONHEAP_TEMPORAL_HOOKS_H
#define MM_IRONHEAP_TEMPORAL_HOOKS_H

#include "glue.h"

extern const struct ironheap_layer temporal_layer;

/* worker.c */
void temporal_begin_shutdown(struct kmem_cache *s);
void temporal_end_shutdown(void);

/* KFENCE reuses its objects without a scan. */
#define hook_forbids_kfence hook_forbids_kfence
static __always_inline bool hook_forbids_kfence(void)
{
	return temporal_enabled();
}

/* An exemption must reach this cache, and no other. */
#define hook_forbids_merge hook_forbids_merge
static inline bool hook_forbids_merge(const char *name)
{
	return temporal_enabled() && ironheap_is_exempt(name);
}

#define hook_begin_shutdown hook_begin_shutdown
static inline void hook_begin_shutdown(struct kmem_cache *s)
{
	if (temporal_enabled())
		temporal_begin_shutdown(s);
}

static inline void hook_end_shutdown(struct kmem_cache *s)
{
	if (temporal_enabled())
		temporal_end_shutdown();
}

#endif /* MM_IRONHEAP_TEMPORAL_HOOKS_H */
