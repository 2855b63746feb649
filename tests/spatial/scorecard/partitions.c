// SPDX-License-Identifier: GPL-2.0
/* Overflowing towards objects of the same size and another type. */

#include <linux/string.h>

#include "pool.h"
#include "row.h"

#define SPRAY_GFP	(GFP_KERNEL | __GFP_NOFAIL)

#define FOUR_TIMES(call)	({ call; call; call; call; })
#define SIXTEEN_TIMES(call)	FOUR_TIMES(FOUR_TIMES(call))

struct samples {
	u32 values[OBJECT_SIZE / sizeof(u32)];
};

struct links {
	void *pointers[OBJECT_SIZE / sizeof(void *)];
};

typedef void *(*maker)(gfp_t gfp);

static struct pool culprits, victims;
static u64 *culprit;

/* RANDOM_KMALLOC_CACHES chooses by the caller of each of these three. */
static noinline void *new_buffer(gfp_t gfp)
{
	size_t length = OBJECT_SIZE;

	OPTIMIZER_HIDE_VAR(length);
	return kmalloc_track_caller(length, gfp);
}

static noinline void *new_samples(gfp_t gfp)
{
	return kmalloc(sizeof(struct samples), gfp);
}

static noinline void *new_links(gfp_t gfp)
{
	return kmalloc(sizeof(struct links), gfp);
}

/* If no victim follows a culprit, the overflow goes into another culprit. */
static int choose_culprit(void)
{
	u64 *neighbour;

	culprit = pool_find_beside(&culprits, &victims, OBJECT_SIZE);
	if (!culprit) {
		denied("no victim followed any of %u objects", culprits.count);
		pool_neighbours(&culprits, &culprit, &neighbour);
	}
	return 0;
}

static void start_in_kmalloc(void)
{
	pool_from_kmalloc(&culprits, OBJECT_SIZE);
	pool_from_kmalloc(&victims, OBJECT_SIZE);
}

static __always_inline void add_pair(maker new_culprit, gfp_t gfp)
{
	pool_adopt(&culprits, new_culprit(gfp));
	pool_adopt(&victims, new_links(gfp));
}

static int spray_from_one_place(maker new_culprit, gfp_t gfp)
{
	start_in_kmalloc();
	while (victims.count < TRIES)
		add_pair(new_culprit, gfp);
	return choose_culprit();
}

/* Of 16 callers on each side, two all but surely share a copy of the cache. */
static int spray_from_many_places(maker new_culprit)
{
	start_in_kmalloc();
	while (victims.count < TRIES)
		SIXTEEN_TIMES(add_pair(new_culprit, SPRAY_GFP));
	return choose_culprit();
}

static int prepare_buffer(void)
{
	return spray_from_one_place(new_buffer, SPRAY_GFP);
}

static int prepare_accounted(void)
{
	return spray_from_one_place(new_buffer, SPRAY_GFP | __GFP_ACCOUNT);
}

static int prepare_many_buffers(void)
{
	return spray_from_many_places(new_buffer);
}

static int prepare_samples(void)
{
	return spray_from_many_places(new_samples);
}

static int prepare_named(void)
{
	int err = pool_from_new_cache_of(&culprits, OBJECT_SIZE, 0) ?:
		  pool_from_new_cache_of(&victims, OBJECT_SIZE, 0);

	if (err)
		return err;
	pool_add_in_turn(&culprits, &victims, TRIES);
	return choose_culprit();
}

static void overflow(void)
{
	memset((void *)culprit + OBJECT_SIZE, 'A', OBJECT_SIZE);
}

static void look(void)
{
	pool_free_all(&culprits);
	pool_look_at_stamps(&victims);
}

const struct row partition_rows[] = {
	{ "partition_buffer", prepare_buffer, overflow, look },
	{ "partition_accounted", prepare_accounted, overflow, look },
	{ "partition_many_callers", prepare_many_buffers, overflow, look },
	{ "partition_data", prepare_samples, overflow, look },
	{ "partition_named", prepare_named, overflow, look },
	{}
};
