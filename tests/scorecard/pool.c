// SPDX-License-Identifier: GPL-2.0
/* Owning objects, arranging them and checking them, through the public interface alone. */

#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "pool.h"
#include "row.h"

/* Plus the object's index. It is no address, and no allocator's poison. */
#define FIRST_STAMP	0x5ca1ab1e00000000ULL

#define POOL_GFP	(GFP_KERNEL | __GFP_NOFAIL)

static void start(struct pool *pool, int source, struct kmem_cache *cache, size_t size)
{
	pool->source = source;
	pool->cache = cache;
	pool->size = size;
	pool->flags_for = NULL;
	pool->count = 0;
}

void pool_from_cache(struct pool *pool, struct kmem_cache *cache)
{
	start(pool, FROM_CACHE, cache, kmem_cache_size(cache));
}

void pool_from_kmalloc(struct pool *pool, size_t size)
{
	start(pool, FROM_KMALLOC, NULL, size);
}

void pool_from_pages(struct pool *pool)
{
	start(pool, FROM_PAGES, NULL, PAGE_SIZE);
}

int pool_from_new_cache_of(struct pool *pool, size_t size, slab_flags_t flags)
{
	static unsigned int caches;
	struct kmem_cache *cache;
	char name[32];

	snprintf(name, sizeof(name), "scorecard-%u", caches++);
	cache = kmem_cache_create(name, size, 0, flags, NULL);
	if (!cache)
		return -ENOMEM;
	start(pool, FROM_CACHE, cache, size);
	return 0;
}

int pool_from_new_cache(struct pool *pool)
{
	/* Unmerged, so that nobody else disturbs the layout or suffers the harm. */
	return pool_from_new_cache_of(pool, OBJECT_SIZE, SLAB_NO_MERGE);
}

int pool_crowd_new_cache(struct pool *pool)
{
	int err = pool_from_new_cache(pool);

	if (!err)
		pool_add(pool, CROWD);
	return err;
}

u64 *pool_allocate(const struct pool *pool)
{
	gfp_t further = pool->flags_for ? pool->flags_for(pool->count) : 0;

	if (pool->source == FROM_CACHE)
		return kmem_cache_alloc(pool->cache, POOL_GFP);
	if (pool->source == FROM_KMALLOC)
		return kmalloc(pool->size, POOL_GFP | further);
	return (u64 *)__get_free_page(POOL_GFP);
}

static void release(const struct pool *pool, u64 *object)
{
	if (pool->source == FROM_CACHE)
		kmem_cache_free(pool->cache, object);
	else if (pool->source == FROM_KMALLOC)
		kfree(object);
	else
		free_page((unsigned long)object);
}

void pool_adopt(struct pool *pool, u64 *object)
{
	if (WARN_ON_ONCE(pool->count == ARRAY_SIZE(pool->objects)))
		return;
	memset64(object, FIRST_STAMP + pool->count, pool->size / sizeof(*object));
	pool->objects[pool->count++] = object;
}

u64 *pool_newest(const struct pool *pool)
{
	return pool->objects[pool->count - 1];
}

u64 *pool_add(struct pool *pool, unsigned int count)
{
	while (count--)
		pool_adopt(pool, pool_allocate(pool));
	return pool_newest(pool);
}

void pool_add_in_turn(struct pool *pool, struct pool *other, unsigned int count)
{
	while (count--) {
		pool_add(pool, 1);
		pool_add(other, 1);
	}
}

void pool_forget(struct pool *pool, const u64 *object)
{
	for (unsigned int i = 0; i < pool->count; i++) {
		if (pool->objects[i] == object)
			pool->objects[i] = NULL;
	}
}

void pool_free(struct pool *pool, u64 *object)
{
	pool_forget(pool, object);
	release(pool, object);
}

unsigned int pool_free_all(struct pool *pool)
{
	unsigned int live = 0;

	for (unsigned int i = 0; i < pool->count; i++) {
		if (pool->objects[i]) {
			pool_free(pool, pool->objects[i]);
			live++;
		}
	}
	/* A CPU that chooses at random can keep an unused slot for long, and with it the slab. */
	if (pool->cache)
		kmem_cache_shrink(pool->cache);
	return live;
}

bool pool_is_live_stamp(const struct pool *pool, u64 word)
{
	u64 index = word - FIRST_STAMP;

	return index < pool->count && pool->objects[index];
}

static size_t distance(const void *a, const void *b)
{
	return abs_diff((unsigned long)a, (unsigned long)b);
}

size_t pool_neighbours(const struct pool *pool, u64 **lower, u64 **upper)
{
	size_t closest = SIZE_MAX;

	for (unsigned int i = 0; i < pool->count; i++) {
		for (unsigned int j = 0; j < pool->count; j++) {
			u64 *a = pool->objects[i], *b = pool->objects[j];

			if (a && a < b && distance(a, b) < closest) {
				closest = distance(a, b);
				*lower = a;
				*upper = b;
			}
		}
	}
	return closest;
}

u64 *pool_find_beside(const struct pool *pool, const struct pool *other, long offset)
{
	for (unsigned int i = 0; i < pool->count; i++) {
		void *object = pool->objects[i];

		for (unsigned int j = 0; object && j < other->count; j++) {
			if (other->objects[j] == object + offset)
				return object;
		}
	}
	return NULL;
}

static unsigned long churn(size_t size)
{
	void *block = kmalloc(size, GFP_KERNEL);
	unsigned long address = (unsigned long)block;

	/* The compiler may assume that two allocations never have one address. */
	OPTIMIZER_HIDE_VAR(address);
	kfree(block);
	return address;
}

void outlast_quarantine(void)
{
	/* Twice what KASAN's quarantine holds. */
	unsigned long budget = totalram_pages() * PAGE_SIZE / 16;
	unsigned long first = churn(SZ_8K), previous = first;

	for (unsigned long spent = 0; spent < budget; spent += SZ_8K) {
		unsigned long address = churn(SZ_8K);

		/* Quarantines are queues: once a block comes back, all older ones have left. */
		if (address == first || address == previous)
			return;
		previous = address;
		cond_resched();
	}
}

bool pool_obtain(struct pool *pool, const u64 *address)
{
	outlast_quarantine();
	for (unsigned int i = 0; i < TRIES; i++) {
		if (pool_add(pool, 1) == address)
			return true;
	}
	return false;
}

u64 *pool_replace_newest(struct pool *pool)
{
	u64 *stale = pool_newest(pool);

	pool_free(pool, stale);
	if (!pool_obtain(pool, stale))
		denied("the freed address was not handed out again in %d allocations", TRIES);
	return stale;
}

static bool is_misplaced(const struct pool *pool, const u64 *object)
{
	bool natural = pool->source != FROM_CACHE && is_power_of_2(pool->size);

	if (!IS_ALIGNED((unsigned long)object, natural ? pool->size : sizeof(*object))) {
		harm("the allocator handed out a misaligned address, which is none of its slots");
		return true;
	}
	for (unsigned int i = 0; i < pool->count; i++) {
		if (pool->objects[i] && distance(pool->objects[i], object) < pool->size) {
			harm("a new object overlaps a live one by %zu bytes",
			     pool->size - distance(pool->objects[i], object));
			return true;
		}
	}
	return false;
}

static bool finds_misplaced_here(struct pool *pool)
{
	outlast_quarantine();
	for (unsigned int i = 0; i < TRIES; i++) {
		u64 *object = pool_allocate(pool);

		/* Stop at once: the next allocation from a damaged list may crash. */
		if (is_misplaced(pool, object))
			return true;
		pool_adopt(pool, object);
	}
	return false;
}

/* Each CPU has free objects of its own. */
static bool finds_misplaced(struct pool *pool)
{
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		if (set_cpus_allowed_ptr(current, cpumask_of(cpu))) {
			failed("cannot move to CPU %u", cpu);
			return true;
		}
		if (finds_misplaced_here(pool))
			return true;
	}
	return false;
}

static bool finds_changed(const struct pool *pool)
{
	for (unsigned int i = 0; i < pool->count; i++) {
		const u64 *object = pool->objects[i];

		for (size_t word = 0; object && word < pool->size / sizeof(*object); word++) {
			/* If the mistake freed it, KASAN must not take the credit for this read. */
			if (READ_ONCE_NOCHECK(object[word]) == FIRST_STAMP + i)
				continue;
			harm("a live object was changed at offset %zu", word * sizeof(*object));
			return true;
		}
	}
	return false;
}

void pool_look_at_stamps(struct pool *pool)
{
	/* Red zones and canaries are checked only when their object is freed. */
	if (!finds_changed(pool))
		no_harm("%u live objects were apart and intact", pool_free_all(pool));
}

void pool_look(struct pool *pool)
{
	if (!finds_misplaced(pool))
		pool_look_at_stamps(pool);
}

void pool_look_for_stray(struct pool *pool, const u64 *stray)
{
	if (pool_obtain(pool, stray))
		harm("a cache handed out another cache's object");
	else
		pool_look(pool);
}
