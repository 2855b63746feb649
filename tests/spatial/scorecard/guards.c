// SPDX-License-Identifier: GPL-2.0
/* Writing one word beyond the pages of a slab, or of a large kmalloc(). */

#include <linux/uaccess.h>

#include "pool.h"
#include "row.h"

#define LARGE	(2 * KMALLOC_MAX_CACHE_SIZE)

enum side { BEFORE, AFTER };

/* They never share a slab, so where the two touch, one ends. */
static struct pool culprits, victims;
static u64 *target;

static u64 *word_beside(u64 *object, enum side side)
{
	return side == AFTER ? (void *)object + culprits.size : object - 1;
}

static bool is_mapped(const u64 *word)
{
	u64 copy;

	return !copy_from_kernel_nofault(&copy, word, sizeof(copy));
}

/* Takes a word of a victim, or else one that is nobody's: in a red zone, or unmapped. */
static int choose_target(enum side side)
{
	long size = culprits.size;
	u64 *culprit = pool_find_beside(&culprits, &victims, side == AFTER ? size : -size);
	u64 *neighbour;

	if (culprit) {
		target = word_beside(culprit, side);
		return 0;
	}

	denied("no victim touched any of %u objects", culprits.count);
	if (culprits.cache && pool_neighbours(&culprits, &culprit, &neighbour) > size) {
		target = word_beside(side == AFTER ? culprit : neighbour, side);
		return 0;
	}
	for (unsigned int i = 0; i < culprits.count; i++) {
		target = word_beside(culprits.objects[i], side);
		if (!is_mapped(target))
			return 0;
	}
	return -EAGAIN;
}

static int prepare_slabs(enum side side)
{
	/* Objects so large that there are hundreds of slabs. */
	int err = pool_from_new_cache_of(&culprits, PAGE_SIZE, SLAB_NO_MERGE) ?:
		  pool_from_new_cache_of(&victims, PAGE_SIZE, SLAB_NO_MERGE);

	if (err)
		return err;
	pool_add_in_turn(&culprits, &victims, 2 * TRIES);
	return choose_target(side);
}

static int prepare_slab_end(void)
{
	return prepare_slabs(AFTER);
}

static int prepare_slab_start(void)
{
	return prepare_slabs(BEFORE);
}

static int prepare_large(void)
{
	pool_from_kmalloc(&culprits, LARGE);
	pool_from_kmalloc(&victims, LARGE);
	pool_add_in_turn(&culprits, &victims, TRIES);
	return choose_target(AFTER);
}

static void write_target(void)
{
	WRITE_ONCE(*target, 1);
}

static void look(void)
{
	pool_free_all(&culprits);
	pool_look_at_stamps(&victims);
}

const struct row guard_rows[] = {
	{ "guard_slab_end", prepare_slab_end, write_target, look },
	{ "guard_slab_start", prepare_slab_start, write_target, look },
	{ "guard_large", prepare_large, write_target, look },
	{}
};
