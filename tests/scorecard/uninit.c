// SPDX-License-Identifier: GPL-2.0
/* Reading a new object before writing to it. */

#include "pool.h"
#include "row.h"

static struct pool pool;
static u64 old_data;
static bool leaked;

static int prepare(void)
{
	int err = pool_crowd_new_cache(&pool);
	u64 *old;

	if (err)
		return err;
	old = pool_newest(&pool);
	old_data = old[DATA_WORD];
	pool_free(&pool, old);
	outlast_quarantine();
	leaked = false;
	return 0;
}

static void read_new_objects(void)
{
	/* They are kept, so that each comes from another slot. */
	for (unsigned int i = 0; i < TRIES && !leaked; i++) {
		u64 *object = kmem_cache_alloc(pool.cache, GFP_KERNEL | __GFP_NOFAIL);

		leaked = READ_ONCE(object[DATA_WORD]) == old_data;
	}
}

static void look(void)
{
	if (leaked)
		harm("a new object held a freed object's data");
	else
		no_harm("none of %d new objects held the freed object's data", TRIES);
}

const struct row uninit_rows[] = {
	{ "uninitialised_read", prepare, read_new_objects, look },
	{}
};
