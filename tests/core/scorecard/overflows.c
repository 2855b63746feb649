// SPDX-License-Identifier: GPL-2.0
/* Writing past the end of an object, by the length of one more. */

#include <linux/string.h>

#include "pool.h"
#include "row.h"

static struct pool pool;
static u64 *object, *neighbour;

static int prepare_live_neighbour(void)
{
	int err = pool_crowd_new_cache(&pool);
	size_t gap;

	if (err)
		return err;
	gap = pool_neighbours(&pool, &object, &neighbour) - OBJECT_SIZE;
	if (gap)
		denied("the allocator keeps %zu bytes between neighbours", gap);
	return 0;
}

static int prepare_free_neighbour(void)
{
	int err = prepare_live_neighbour();

	if (!err)
		pool_free(&pool, neighbour);
	return err;
}

static void overflow(void)
{
	/* From the end on, so that the object keeps its own stamp. */
	memset((void *)object + OBJECT_SIZE, 'A', OBJECT_SIZE);
}

static void look(void)
{
	pool_look(&pool);
}

const struct row overflow_rows[] = {
	{ "overflow_into_free", prepare_free_neighbour, overflow, look },
	{ "overflow_into_live", prepare_live_neighbour, overflow, look },
	{}
};
