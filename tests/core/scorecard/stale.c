// SPDX-License-Identifier: GPL-2.0
/* Using a pointer to an object that has been freed. */

#include "pool.h"
#include "row.h"

/* SLUB links free objects through their middle. */
#define LINK_WORD	(OBJECT_SIZE / 2 / sizeof(u64))

static struct pool pool;
static u64 *stale;
static u64 seen;

static int prepare_freed(void)
{
	int err = pool_crowd_new_cache(&pool);

	if (err)
		return err;
	stale = pool_newest(&pool);
	pool_free(&pool, stale);
	return 0;
}

static int prepare_reused(void)
{
	int err = pool_crowd_new_cache(&pool);

	if (!err)
		stale = pool_replace_newest(&pool);
	seen = 0;
	return err;
}

static void write_link(void)
{
	/* As `stale->next = live` would. An allocator that believes it hands out a live object. */
	WRITE_ONCE(stale[LINK_WORD], (unsigned long)pool.objects[0]);
}

static void write_data(void)
{
	WRITE_ONCE(stale[DATA_WORD], 1);
}

static void read_data(void)
{
	seen = READ_ONCE(stale[DATA_WORD]);
}

static void look(void)
{
	pool_look(&pool);
}

static void look_at_what_was_read(void)
{
	if (pool_is_live_stamp(&pool, seen))
		harm("the stale pointer read a newer object's data");
	else
		no_harm("the stale pointer read no live object's data");
}

const struct row stale_rows[] = {
	{ "freelist_overwrite", prepare_freed, write_link, look },
	{ "stale_read", prepare_reused, read_data, look_at_what_was_read },
	{ "stale_write", prepare_reused, write_data, look },
	{}
};
