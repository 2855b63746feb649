// SPDX-License-Identifier: GPL-2.0
/*
 * An address stays out of use for as long as one pointer to it is left, wherever
 * that is. Each place has victims of its own, and the test knows them only in
 * hidden form. Two things show that nothing else protected them: a control group
 * without pointers comes back, and so do they once their pointers are wiped.
 */

#include <linux/bsearch.h>
#include <linux/mm.h>
#include <linux/sort.h>

#include "dangling.h"
#include "places.h"

#define SIZE		256
#define CYCLES		3
#define ROTATIONS	3
/* The group after those of the places. */
#define CONTROL		(trial->groups - 1)

struct trial {
	struct kmem_cache *cache;
	void *stores[MAX_PLACES];
	unsigned int groups;
	/* Hidden, sorted, and each in a slab of its own. They take turns among the groups. */
	unsigned long victims[MAX_PLACES * POINTERS];
	unsigned int count;
	bool slabs_survive;
	/* How often a victim of each group was free to be used again, and how often any was. */
	unsigned int released[MAX_PLACES], reused;
	/* How many objects fill the victims' slabs. */
	size_t objects;
	struct chain survivors;
};

static int by_value(const void *a, const void *b)
{
	unsigned long first = *(const unsigned long *)a, second = *(const unsigned long *)b;

	return (first > second) - (first < second);
}

static struct trial *open_places(struct kunit *test)
{
	struct trial *trial = kunit_kzalloc(test, sizeof(*trial), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, trial);
	for (; places[trial->groups].name; trial->groups++)
		trial->stores[trial->groups] = places[trial->groups].open(test);
	trial->groups++;
	trial->cache = test_cache(test, "victim", SIZE, SLAB_NOLEAKTRACE);
	trial->objects = (trial->groups * POINTERS + 4) * usage_of(trial->cache).objects_per_slab;
	trial->survivors = (struct chain)CHAIN(SIZE);
	return trial;
}

static void keep(struct trial *trial, unsigned int victim, void *object)
{
	unsigned int group = victim % trial->groups;

	if (group != CONTROL)
		places[group].keep(trial->stores[group], victim / trial->groups, object);
}

static bool share_a_slab(unsigned long one, unsigned long other)
{
	return virt_to_slab(unhide(one)) == virt_to_slab(unhide(other));
}

/* Fills slabs, and frees all that is in them but, if they are to survive, one object each. */
static void make_victims(struct kunit *test, struct trial *trial)
{
	unsigned long *all = kunit_kcalloc(test, trial->objects, sizeof(*all), GFP_KERNEL);
	struct chain doomed = CHAIN(SIZE);

	KUNIT_ASSERT_NOT_NULL(test, all);
	for (size_t i = 0; i < trial->objects; i++)
		all[i] = hide(memset(must_alloc(test, trial->cache), 0, SIZE));
	sort(all, trial->objects, sizeof(*all), by_value, NULL);

	for (size_t i = 0; i < trial->objects; i++) {
		bool first = !i || !share_a_slab(all[i - 1], all[i]);
		bool last = i + 1 == trial->objects || !share_a_slab(all[i], all[i + 1]);

		if (first && !last && trial->count < trial->groups * POINTERS) {
			keep(trial, trial->count, unhide(all[i]));
			trial->victims[trial->count++] = all[i];
		}
		chain_push(last && trial->slabs_survive ? &trial->survivors : &doomed,
			   unhide(all[i]));
	}
	chain_free(&doomed);
	KUNIT_EXPECT_EQ(test, trial->count, trial->groups * POINTERS);
}

/* Takes more objects than there are free slots and recently freed pages, and frees them. */
static void churn(struct kunit *test, struct trial *trial)
{
	struct chain newer = CHAIN(SIZE);

	for (size_t i = 0; i < trial->objects * 3 / 2; i++) {
		unsigned long object = hide(must_alloc(test, trial->cache)), *victim;

		victim = bsearch(&object, trial->victims, trial->count, sizeof(object), by_value);
		if (victim) {
			trial->released[(victim - trial->victims) % trial->groups]++;
			trial->reused++;
		}
		chain_push(&newer, unhide(object));
	}
	chain_free(&newer);
}

static void cycle(struct kunit *test, struct trial *trial)
{
	kmem_cache_shrink(trial->cache);
	force_scan();
	/* A clean cell among many closed ones may not be used for a long time. */
	for (unsigned int i = 0; !trial->slabs_survive && i < trial->count; i++)
		trial->released[i % trial->groups] +=
			!ironheap_is_closed_alias(unhide(trial->victims[i]));
	for (unsigned int i = 0; i < ROTATIONS; i++) {
		churn(test, trial);
		close_dead_slabs(trial->cache);
	}
}

static void expect_pointers_to_block(struct kunit *test, bool slabs_survive)
{
	struct trial *trial = open_places(test);

	/* Free pages wait on the CPU that freed them. */
	move_to_cpu(test, cpumask_first(cpu_online_mask));
	/* After each scan the lowest clean cells are used first, and the victims get those. */
	force_scan();
	trial->slabs_survive = slabs_survive;
	make_victims(test, trial);

	for (unsigned int i = 0; i < CYCLES; i++)
		cycle(test, trial);
	for (unsigned int group = 0; group < CONTROL; group++)
		KUNIT_EXPECT_EQ_MSG(test, trial->released[group], 0,
				    "the scan missed a pointer in %s", places[group].name);
	KUNIT_EXPECT_GT_MSG(test, trial->released[CONTROL], 0, "no address came back at all");

	for (unsigned int victim = 0; victim < trial->count; victim++)
		keep(trial, victim, NULL);
	cycle(test, trial);
	for (unsigned int group = 0; group < CONTROL; group++)
		KUNIT_EXPECT_EQ_MSG(test, !trial->released[group], places[group].for_good,
				    "after wiping the pointers in %s", places[group].name);
	KUNIT_EXPECT_GT_MSG(test, trial->reused, 0, "no address was handed out again");
	chain_free(&trial->survivors);
}

static void pointer_blocks_a_closed_slab(struct kunit *test)
{
	expect_pointers_to_block(test, false);
}

static void pointer_blocks_a_dead_slot(struct kunit *test)
{
	expect_pointers_to_block(test, true);
}

/* Code reaches all of an object from a pointer to any part of it. */
static void pointer_blocks_every_page_of_its_object(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "successor", SIZE, 0);
	const size_t offsets[] = { 0, LARGE / 2, LARGE - 1 };
	void *stale[ARRAY_SIZE(offsets)];
	size_t open = 0;

	move_to_cpu(test, cpumask_first(cpu_online_mask));
	force_scan();
	for (size_t i = 0; i < ARRAY_SIZE(stale); i++)
		stale[i] = kmalloc(LARGE, GFP_KERNEL | __GFP_NOFAIL) + offsets[i];
	for (size_t i = 0; i < ARRAY_SIZE(stale); i++)
		kfree(stale[i] - offsets[i]);
	barrier_data(stale);
	force_scan();
	for (size_t i = 0; i < ARRAY_SIZE(stale); i++)
		KUNIT_EXPECT_TRUE(test, ironheap_is_closed_alias(stale[i]));

	for (unsigned int round = 0; round < ROTATIONS; round++) {
		struct chain small = CHAIN(SIZE), large = CHAIN(LARGE);

		for (size_t i = 0; i < 1024; i++)
			chain_push(&small, must_alloc(test, s));
		for (size_t i = 0; i < 32; i++)
			chain_push(&large, kmalloc(LARGE, GFP_KERNEL | __GFP_NOFAIL));
		for (size_t i = 0; i < ARRAY_SIZE(stale); i++) {
			for (size_t offset = 0; offset < LARGE; offset += PAGE_SIZE)
				open += can_read(stale[i] - offsets[i] + offset);
		}
		chain_free(&small);
		chain_free(&large);
		close_dead_slabs(s);
	}
	KUNIT_EXPECT_EQ(test, open, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(pointer_blocks_a_closed_slab),
	KUNIT_CASE_SLOW(pointer_blocks_a_dead_slot),
	KUNIT_CASE(pointer_blocks_every_page_of_its_object),
	{}
};

IRONHEAP_SUITE(temporal_scanning, cases);
