// SPDX-License-Identifier: GPL-2.0
/* Reading a new object before writing to it. */

#include <linux/sched.h>

#include "pool.h"
#include "row.h"

#define OLD_DATA	0x5ec2e75ec2e75ec2ULL
/* So many that their pages, too, go back to the page allocator and come again. */
#define OBJECTS		20000

static struct pool pool;
static unsigned int leaks;

static int prepare(void)
{
	int err = pool_from_new_cache(&pool);
	u64 *chain = NULL;

	if (err)
		return err;
	for (unsigned int i = 0; i < OBJECTS; i++) {
		u64 *object = kmem_cache_alloc(pool.cache, GFP_KERNEL | __GFP_NOFAIL);

		object[0] = (u64)chain;
		object[DATA_WORD] = OLD_DATA;
		chain = object;
	}
	while (chain) {
		u64 *object = chain;

		chain = (u64 *)object[0];
		kmem_cache_free(pool.cache, object);
	}
	leaks = 0;
	return 0;
}

static void read_new_objects(void)
{
	/* They are kept, so that each comes from another slot. */
	for (unsigned int i = 0; i < 4 * OBJECTS; i++) {
		u64 *object = kmem_cache_alloc(pool.cache, GFP_KERNEL | __GFP_NOFAIL);

		leaks += READ_ONCE(object[DATA_WORD]) == OLD_DATA;
		cond_resched();
	}
}

static void look(void)
{
	if (leaks)
		harm("%u new objects held a freed object's data", leaks);
	else
		no_harm("none of %d new objects held a freed object's data", 4 * OBJECTS);
}

const struct row uninit_rows[] = {
	{ "uninitialised_read", prepare, read_new_objects, look, outlast_quarantine },
	{}
};
