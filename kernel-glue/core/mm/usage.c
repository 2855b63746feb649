// SPDX-License-Identifier: GPL-2.0
/* How many objects and pages each cache holds. */

#include <kunit/visibility.h>
#include <linux/kmemleak.h>
#include <linux/percpu.h>

#include "internal.h"

/* linux/kmem_cache.rs reads them. */
static_assert(offsetof(struct kmem_cache, counts) == IRONHEAP_COUNTS_OFFSET);
static_assert(offsetof(struct ironheap_counts, dead_bytes) == 0);

/* linux/arch.rs adds to it. */
DEFINE_PER_CPU(long, ironheap_dead_bytes_here) __visible;
DEFINE_PER_CPU(long, ironheap_pages_here[IRONHEAP_USES]);

/* The shares change while they are read, so their sum can be below zero. */
unsigned long ironheap_sum_of(const long __percpu *shares)
{
	long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(shares, cpu));
	return max(sum, 0L);
}

size_t ironheap_dead_bytes(void)
{
	return ironheap_sum_of(&ironheap_dead_bytes_here);
}

struct ironheap_counts __percpu *ironheap_alloc_counts(void)
{
	struct ironheap_counts __percpu *counts = alloc_percpu(struct ironheap_counts);

	/* Its only reference will be in metadata, which kmemleak does not scan. */
	kmemleak_free_percpu(counts);
	return counts;
}

struct ironheap_usage ironheap_usage_of(struct kmem_cache *s)
{
	struct ironheap_usage usage;

	ironheap_cache_describe(s, &usage.info);
	usage.dead = min(ironheap_sum_of(&s->counts->dead_bytes) / s->size, usage.info.in_use);
	usage.live = usage.info.in_use - usage.dead;
	return usage;
}

void get_slabinfo(struct kmem_cache *s, struct slabinfo *slabinfo)
{
	struct ironheap_usage usage = ironheap_usage_of(s);
	struct ironheap_cache_info *info = &usage.info;

	slabinfo->active_objs = usage.live;
	slabinfo->num_objs = info->slots;
	/* slabtop multiplies it by the pages of a usual slab, and the first ones are smaller. */
	if (hook_bounds_objects())
		info->slabs = DIV_ROUND_UP(info->slots, info->slab_objects);
	slabinfo->active_slabs = info->slabs;
	slabinfo->num_slabs = info->slabs;
	slabinfo->objects_per_slab = info->slab_objects;
	slabinfo->cache_order = info->slab_order;
	slabinfo->limit = info->sheaf_capacity;
	slabinfo->batchcount = info->sheaf_capacity / 2;
}
EXPORT_SYMBOL_IF_KUNIT(get_slabinfo);
