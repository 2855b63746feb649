// SPDX-License-Identifier: GPL-2.0
/* Freeing something other than a live object of that cache. */

#include <linux/cpumask.h>
#include <linux/mm.h>
#include <linux/sched.h>

#include "pool.h"
#include "row.h"

/* More than a CPU keeps at hand. */
#define FREES_BETWEEN	100

static struct pool pool, other_pool;
/* What the mistake frees. */
static void *target;

static void free_target(void)
{
	kmem_cache_free(pool.cache, target);
}

static void look(void)
{
	pool_look(&pool);
}

static int prepare_freed(void)
{
	int err = pool_crowd_new_cache(&pool);

	if (err)
		return err;
	target = pool_newest(&pool);
	pool_free(&pool, target);
	return 0;
}

static int prepare_freed_long_ago(void)
{
	int err = prepare_freed();

	if (err)
		return err;
	/* Every second object, so that no slab empties and goes away. */
	for (unsigned int i = 1; i <= FREES_BETWEEN; i++)
		pool_free(&pool, pool.objects[CROWD - 1 - 2 * i]);
	return 0;
}

static int prepare_freed_on_first_cpu(void)
{
	return num_online_cpus() > 1 ? prepare_freed() : -ENODEV;
}

static void free_target_on_last_cpu(void)
{
	if (set_cpus_allowed_ptr(current, cpumask_of(cpumask_last(cpu_online_mask))))
		failed("cannot move to another CPU");
	else
		free_target();
}

static int prepare_reused(void)
{
	int err = pool_crowd_new_cache(&pool);

	if (!err)
		target = pool_replace_newest(&pool);
	return err;
}

static int prepare_interior(void)
{
	int err = pool_crowd_new_cache(&pool);

	if (!err)
		target = &pool_newest(&pool)[2];
	return err;
}

static int prepare_never_allocated(void)
{
	int err = pool_crowd_new_cache(&other_pool) ?: pool_from_new_cache(&pool);
	u64 *lower, *upper, *spare;
	void *first;
	long stride;

	if (err)
		return err;

	/* A twin cache tells how far apart slots are. Step towards the middle of the page. */
	stride = pool_neighbours(&other_pool, &lower, &upper);
	first = pool_add(&pool, 1);
	if (offset_in_page(first) >= PAGE_SIZE / 2)
		stride = -stride;

	/* SLUB notices a free of the slot that is next in line. Keep that from being chance. */
	spare = pool_add(&pool, 1);
	pool_free(&pool, spare);
	target = first + stride;
	if (target == spare)
		target += stride;
	return 0;
}

static int prepare_other_cache(void)
{
	int err = pool_crowd_new_cache(&other_pool) ?: pool_from_new_cache(&pool);

	if (err)
		return err;
	/* The oldest, since a free may move a full slab to the lists of the cache it names. */
	target = other_pool.objects[0];
	pool_forget(&other_pool, target);
	return 0;
}

static void look_for_stray(void)
{
	pool_look_for_stray(&pool, target);
}

static int prepare_page(void)
{
	pool_from_pages(&pool);
	target = (void *)pool_add(&pool, 1) + OBJECT_SIZE;
	return 0;
}

static void kfree_target(void)
{
	kfree(target);
}

static void look_at_page(void)
{
	/* A free page may lie too deep in the page allocator for pool_look() to meet it. */
	if (!page_count(virt_to_page(target)))
		harm("the page allocator took back a page that is in use");
	else
		pool_look(&pool);
}

const struct row free_rows[] = {
	{ "double_free", prepare_freed, free_target, look },
	{ "double_free_later", prepare_freed_long_ago, free_target, look },
	{ "double_free_other_cpu", prepare_freed_on_first_cpu, free_target_on_last_cpu, look },
	{ "double_free_reused", prepare_reused, free_target, look },
	{ "interior_free", prepare_interior, free_target, look },
	{ "never_allocated_free", prepare_never_allocated, free_target, look },
	{ "wrong_cache_free", prepare_other_cache, free_target, look_for_stray },
	{ "foreign_free", prepare_page, kfree_target, look_at_page },
	{}
};
