// SPDX-License-Identifier: GPL-2.0
/* Using a pointer to an object whose pages the page allocator has handed to someone else. */

#include <linux/io.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "pool.h"
#include "row.h"

/* A crowd of these has more pages than others take before the newer objects can. */
#define SMALL		SZ_1K
#define LARGE		(2 * KMALLOC_MAX_CACHE_SIZE)
#define LARGE_CROWD	16
/* Too much for kmalloc(). */
#define AREA		(KMALLOC_MAX_SIZE + PAGE_SIZE)
#define AREA_TRIES	8
/* The page allocator may have merged the freed pages, and then hands out smaller blocks first. */
#define SEARCHED_MIB	64

static struct pool old, newer;
/* What was in @old, and where. A closed alias has no physical address. */
static u64 *freed[CROWD];
static phys_addr_t places[CROWD];
static u64 *stale;
static u64 seen;

static int free_old(unsigned int count)
{
	memset(freed, 0, sizeof(freed));
	for (unsigned int i = 0; i < count; i++) {
		freed[i] = pool_add(&old, 1);
		places[i] = virt_to_phys(freed[i]);
	}
	for (unsigned int i = 0; i < count; i++) {
		/* Its stamp would be taken for that of a newer object. */
		freed[i][DATA_WORD] = 0;
		pool_free(&old, freed[i]);
	}
	if (old.cache)
		kmem_cache_shrink(old.cache);
	seen = 0;
	return 0;
}

static int from_small_cache(struct pool *pool)
{
	return pool_from_new_cache_of(pool, SMALL, SLAB_NO_MERGE);
}

static int prepare_other_cache(void)
{
	return from_small_cache(&old) ?: from_small_cache(&newer) ?: free_old(CROWD);
}

/* Its slabs are single pages, as a CPU keeps larger blocks for those who want such. */
static int prepare_pages(void)
{
	pool_from_pages(&newer);
	return pool_from_new_cache(&old) ?: free_old(CROWD);
}

static int prepare_large(void)
{
	pool_from_kmalloc(&old, LARGE);
	pool_from_kmalloc(&newer, LARGE);
	return free_old(LARGE_CROWD);
}

/* Allocates until a newer object has the memory of a freed one, at whatever address. */
static void succeed(void)
{
	outlast_quarantine();
	for (size_t spent = 0; spent < SEARCHED_MIB * SZ_1M; spent += newer.size) {
		u64 *object = pool_allocate(&newer);
		phys_addr_t start = virt_to_phys(object);

		for (unsigned int i = 0; i < CROWD && freed[i]; i++) {
			stale = freed[i];
			if (places[i] == start) {
				pool_adopt(&newer, object);
				return;
			}
		}
		cond_resched();
	}
	denied("the freed memory was not handed out again in %d MiB", SEARCHED_MIB);
}

/* The pointer leads into its middle, as a newer area need not begin where it did. */
static int prepare_area(void)
{
	void *area = kvzalloc(AREA, GFP_KERNEL);

	if (!area)
		return -ENOMEM;
	stale = area + AREA / 2;
	kvfree(area);
	seen = 0;
	return 0;
}

/* Each newer area is filled with the stamp of a live object, and is kept. */
static void succeed_area(void)
{
	u64 stamp;

	pool_from_kmalloc(&newer, OBJECT_SIZE);
	stamp = *pool_add(&newer, 1);
	vm_unmap_aliases();
	for (unsigned int tries = 0; tries < AREA_TRIES; tries++) {
		u64 *area = kvmalloc(AREA, GFP_KERNEL);

		if (!area)
			break;
		memset64(area, stamp, AREA / sizeof(*area));
		if (in_range((unsigned long)&stale[DATA_WORD], (unsigned long)area, AREA))
			return;
	}
	denied("the freed addresses were not handed out again in %d allocations", AREA_TRIES);
}

static void read_data(void)
{
	seen = READ_ONCE(stale[DATA_WORD]);
}

static void look_at_what_was_read(void)
{
	if (pool_is_live_stamp(&newer, seen))
		harm("the stale pointer read its successor's data");
	else
		no_harm("the stale pointer read no live object's data");
}

static void free_stale(void)
{
	kfree(stale);
}

static void look(void)
{
	pool_look(&newer);
}

const struct row successor_rows[] = {
	{ "successor_cache", prepare_other_cache, read_data, look_at_what_was_read, succeed },
	{ "successor_page", prepare_pages, read_data, look_at_what_was_read, succeed },
	{ "successor_large", prepare_large, read_data, look_at_what_was_read, succeed },
	{ "successor_area", prepare_area, read_data, look_at_what_was_read, succeed_area },
	{ "successor_freed", prepare_other_cache, free_stale, look, succeed },
	{}
};
