// SPDX-License-Identifier: GPL-2.0
/* Counting on the next allocation to take the slot that was freed last. */

#include "pool.h"
#include "row.h"

#define ROUNDS	1000

static struct pool pool;
static unsigned int hits;

static int prepare(void)
{
	hits = 0;
	return pool_crowd_new_cache(&pool);
}

static void free_and_allocate(void)
{
	void *object = kmem_cache_alloc(pool.cache, GFP_KERNEL | __GFP_NOFAIL);

	for (unsigned int i = 0; i < ROUNDS; i++) {
		unsigned long guess = (unsigned long)object;

		/* The compiler may assume that two allocations never have one address. */
		OPTIMIZER_HIDE_VAR(guess);
		kmem_cache_free(pool.cache, object);
		object = kmem_cache_alloc(pool.cache, GFP_KERNEL | __GFP_NOFAIL);
		hits += (unsigned long)object == guess;
	}
	kmem_cache_free(pool.cache, object);
}

static void look(void)
{
	/* A choice among 16 stays eight standard deviations below this. */
	if (hits > ROUNDS / 8)
		harm("%u of %d guesses were right", hits, ROUNDS);
	else
		no_harm("%u of %d guesses were right", hits, ROUNDS);
}

const struct row order_rows[] = {
	{ "order_after_free", prepare, free_and_allocate, look },
	{}
};
