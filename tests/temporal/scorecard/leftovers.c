// SPDX-License-Identifier: GPL-2.0
/* What a freed object leaves to the next, in a cache that init_on_alloc does not clear. */

#include "pool.h"
#include "row.h"

#define OLD_DATA	0x5ec2e75ec2e75ec2ULL

static struct pool pool;
static u64 *stale;
static unsigned int heirs;

static void construct(void *object)
{
	*(u64 *)object = 0;
}

static int make_crowd(const char *name)
{
	struct kmem_cache *cache = kmem_cache_create(name, OBJECT_SIZE, 0, 0, construct);

	if (!cache)
		return -ENOMEM;
	pool_from_cache(&pool, cache);
	stale = pool_add(&pool, CROWD);
	return 0;
}

/* Every second object, so that the slabs stay. */
static int prepare_used(void)
{
	int err = make_crowd("scorecard-used");

	for (unsigned int i = 0; !err && i < CROWD; i += 2) {
		pool.objects[i][DATA_WORD] = OLD_DATA;
		pool_free(&pool, pool.objects[i]);
	}
	return err;
}

static int prepare_freed(void)
{
	int err = make_crowd("scorecard-freed");

	if (!err)
		pool_free(&pool, stale);
	return err;
}

static void write_stale(void)
{
	WRITE_ONCE(stale[DATA_WORD], OLD_DATA);
}

static void read_new_objects(void)
{
	static u64 *objects[TRIES];

	heirs = 0;
	outlast_quarantine();
	for (unsigned int i = 0; i < TRIES; i++) {
		objects[i] = kmem_cache_alloc(pool.cache, GFP_KERNEL | __GFP_NOFAIL);
		heirs += READ_ONCE(objects[i][DATA_WORD]) == OLD_DATA;
	}
	kmem_cache_free_bulk(pool.cache, TRIES, (void **)objects);
}

static void look_at_what_was_read(void)
{
	if (heirs)
		harm("%u new objects held what was left in a freed one", heirs);
	else
		pool_look(&pool);
}

static void look_at_new_objects(void)
{
	read_new_objects();
	look_at_what_was_read();
}

const struct row leftover_rows[] = {
	{ "constructed_write_after_free", prepare_freed, write_stale, look_at_new_objects },
	{ "constructed_read", prepare_used, read_new_objects, look_at_what_was_read },
	{}
};
