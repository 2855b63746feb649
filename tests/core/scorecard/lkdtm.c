// SPDX-License-Identifier: GPL-2.0
/*
 * Looks for the LKDTM cases that have none of their own. Tracepoints tell which
 * object and which caches LKDTM used. lkdtm.sh judges the other cases.
 */

#include <linux/kfence.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <trace/events/kmem.h>

#include "pool.h"
#include "row.h"

#define LKDTM_PREFIX	"lkdtm_"
/* WRITE_AFTER_FREE asks for so much. SLAB_LINEAR_OVERFLOW asks for less, and writes there. */
#define LKDTM_SIZE	SZ_1K

static struct pool pool;

/* LKDTM's first allocation. */
static struct {
	const void *object;
	struct kmem_cache *cache;
	struct kmem_cache *freed_to;
	size_t slot_size;
} traced;

/* The slot meant for LKDTM's overflow, and whether it touches the object after it. */
static u64 *hole;
static bool packed;

static bool is_first_of_lkdtm(unsigned long call_site)
{
	char caller[sizeof(LKDTM_PREFIX)];

	if (traced.object)
		return false;
	scnprintf(caller, sizeof(caller), "%ps", (void *)call_site);
	return !strcmp(caller, LKDTM_PREFIX);
}

static void on_kmalloc(void *unused, unsigned long call_site, const void *object,
		       size_t requested, size_t allocated, gfp_t gfp, int node)
{
	if (is_first_of_lkdtm(call_site)) {
		traced.object = object;
		traced.slot_size = allocated;
	}
}

static void on_cache_alloc(void *unused, unsigned long call_site, const void *object,
			   struct kmem_cache *cache, gfp_t gfp, int node)
{
	if (is_first_of_lkdtm(call_site)) {
		traced.object = object;
		traced.cache = cache;
	}
}

static void on_cache_free(void *unused, unsigned long call_site, const void *object,
			  const struct kmem_cache *cache)
{
	if (object == traced.object && !traced.freed_to)
		traced.freed_to = (struct kmem_cache *)cache;
}

static int start_tracing(void)
{
	memset(&traced, 0, sizeof(traced));
	return register_trace_kmalloc(on_kmalloc, NULL) ?:
	       register_trace_kmem_cache_alloc(on_cache_alloc, NULL) ?:
	       register_trace_kmem_cache_free(on_cache_free, NULL);
}

static void stop_tracing(void)
{
	unregister_trace_kmalloc(on_kmalloc, NULL);
	unregister_trace_kmem_cache_alloc(on_cache_alloc, NULL);
	unregister_trace_kmem_cache_free(on_cache_free, NULL);
}

static void look_at_freed_cache(void)
{
	stop_tracing();
	if (!traced.freed_to) {
		failed("the tracepoints did not show LKDTM's free");
		return;
	}

	/* SLUB may have put the right cache in place of the one that LKDTM named. */
	pool_from_cache(&pool, traced.freed_to);
	if (traced.freed_to == traced.cache)
		pool_look(&pool);
	else
		pool_look_for_stray(&pool, traced.object);
}

/* Each partition in turn that LKDTM can get, as its sizes are fixed and have no type. */
static gfp_t partition_for(unsigned int index)
{
#ifdef CONFIG_IRONHEAP_SPATIAL
	const struct { unsigned int first, bits; } kind = { SPATIAL_FIXED_UNTYPED };

	return (__force gfp_t)((kind.first + index % BIT(kind.bits)) << SPATIAL_GFP_SHIFT);
#else
	return 0;
#endif
}

static int prepare_kmalloc(void)
{
	pool_from_kmalloc(&pool, LKDTM_SIZE);
	pool.flags_for = partition_for;
	pool_add(&pool, CROWD);
	return 0;
}

static int prepare_hole(void)
{
	int err = start_tracing() ?: prepare_kmalloc();
	u64 *neighbour;
	size_t gap;

	if (err)
		return err;
	gap = pool_neighbours(&pool, &hole, &neighbour) - LKDTM_SIZE;
	packed = !gap;
	if (gap)
		denied("the allocator keeps %zu bytes between neighbours", gap);

	/* A slot that was only just handed out and freed is the next one used. */
	pool_free(&pool, hole);
	if (pool_obtain(&pool, hole))
		pool_free(&pool, hole);
	return 0;
}

/* Whether the overflow can have reached no object but ours. */
static bool is_overflow_contained(void)
{
	return traced.object == hole || !packed || traced.slot_size > LKDTM_SIZE ||
	       is_kfence_address(traced.object);
}

static void look_beside_hole(void)
{
	stop_tracing();
	if (!traced.object)
		failed("the tracepoints did not show LKDTM's allocation");
	else if (!is_overflow_contained())
		failed("LKDTM's object had a neighbour that is not ours to check");
	else
		pool_look(&pool);
}

static void look_at_kmalloc_cache(void)
{
	if (IS_ENABLED(CONFIG_RANDOM_KMALLOC_CACHES))
		failed("LKDTM probably used another copy of the kmalloc cache");
	else
		pool_look(&pool);
}

static int prepare_pages(void)
{
	pool_from_pages(&pool);
	return 0;
}

static void look(void)
{
	pool_look(&pool);
}

const struct row lkdtm_rows[] = {
	{ "lkdtm_slab_linear_overflow", prepare_hole, NULL, look_beside_hole },
	{ "lkdtm_write_after_free", prepare_kmalloc, NULL, look_at_kmalloc_cache },
	{ "lkdtm_slab_free_double", start_tracing, NULL, look_at_freed_cache },
	{ "lkdtm_slab_free_cross", start_tracing, NULL, look_at_freed_cache },
	{ "lkdtm_slab_free_page", prepare_pages, NULL, look },
	{}
};
