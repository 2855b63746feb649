// SPDX-License-Identifier: GPL-2.0
/* Which slot comes next is left to chance. */

#include "../core/fixture.h"

/* Each trial is repeated until so many should succeed. Half of that is 8 standard deviations. */
#define EXPECTED	256

static const struct size_class {
	const char *name;
	unsigned int size, choices;
} classes[] = {
	{ "64 bytes", 64, 16 },
	{ "256 bytes", 256, 16 },
	{ "1 KiB", SZ_1K, 8 },
	{ "4 KiB", SZ_4K, 4 },
	{ "20 KiB", 20 * SZ_1K, 2 },
};

KUNIT_ARRAY_PARAM_DESC(class, classes, name);

/* The case stays on one CPU, and so has one sheaf. */
static struct kmem_cache *pinned_cache(struct kunit *test, const char *name, unsigned int size)
{
	move_to_cpu(test, cpumask_first(cpu_online_mask));
	return test_cache(test, name, size, 0);
}

/* How often an allocation gets the slot that has just been freed. */
static unsigned int count_repeats(struct kmem_cache *s, gfp_t gfp, unsigned int trials)
{
	unsigned int repeats = 0;
	void *last = NULL;

	while (trials--) {
		void *object = kmem_cache_alloc(s, gfp | __GFP_NOFAIL);

		repeats += object == last;
		kmem_cache_free(s, object);
		last = object;
	}
	return repeats;
}

static void expect_stated_odds(struct kunit *test, unsigned int repeats)
{
	KUNIT_EXPECT_LT(test, repeats, EXPECTED + EXPECTED / 2);
	/* Under temporal a freed slot waits for a scan. */
	if (!temporal_enabled())
		KUNIT_EXPECT_GT(test, repeats, EXPECTED / 2);
}

static void freed_slot_comes_next_at_the_stated_odds(struct kunit *test)
{
	const struct size_class *class = test->param_value;
	struct kmem_cache *s = pinned_cache(test, "chosen", class->size);

	expect_stated_odds(test, count_repeats(s, GFP_KERNEL, EXPECTED * class->choices));
}

static void so_it_does_in_a_partition_that_has_its_sheaves(struct kunit *test)
{
	struct kmem_cache *s = kmalloc_caches[KMALLOC_RECLAIM][kmalloc_index(32)];
	const gfp_t gfp = gfp_for(GFP_KERNEL, 32);

	move_to_cpu(test, cpumask_first(cpu_online_mask));
	/* It has none for its first 128 calls for each CPU. */
	count_repeats(s, gfp, 256 * nr_cpu_ids);
	expect_stated_odds(test, count_repeats(s, gfp, EXPECTED * 16));
}

/* Each trial keeps an object, so that they meet the slabs and the sheaf however full they are. */
static void filling_the_slabs_does_not_raise_the_odds(struct kunit *test)
{
	const struct size_class *class = test->param_value;
	struct kmem_cache *s = pinned_cache(test, "filled", class->size);
	const size_t trials = EXPECTED * class->choices;
	void **objects = kunit_kcalloc(test, trials, sizeof(*objects), GFP_KERNEL);
	unsigned int repeats = 0;

	KUNIT_ASSERT_NOT_NULL(test, objects);
	for (size_t i = 0; i < trials; i++) {
		void *freed = must_alloc(test, s);

		kmem_cache_free(s, freed);
		objects[i] = must_alloc(test, s);
		repeats += objects[i] == freed;
	}
	KUNIT_EXPECT_LT(test, repeats, EXPECTED + EXPECTED / 2);
	free_many(s, objects, trials);
}

/* Or the last object of each would be certain. Unlike the odds above, this shows under temporal. */
static void slabs_are_not_used_up_in_turn(struct kunit *test)
{
	struct kmem_cache *s = pinned_cache(test, "mixed", 128);
	void **objects = alloc_many(test, s, MANY);
	size_t changes = 0;

	for (size_t i = 1; i < MANY; i++)
		changes += virt_to_slab(objects[i]) != virt_to_slab(objects[i - 1]);
	KUNIT_EXPECT_GT(test, changes, 2 * usage_of(s).num_slabs);
	free_many(s, objects, MANY);
}

#define STEPS	32

/* Frees objects and allocates as many. Notes which of them each new one replaces, or its slot. */
static void run_sequence(struct kunit *test, const char *name, unsigned int places[STEPS])
{
	struct kmem_cache *s = pinned_cache(test, name, 64);
	void **old = alloc_many(test, s, STEPS), **new;

	free_many(s, old, STEPS);
	new = alloc_many(test, s, STEPS);
	for (size_t i = 0; i < STEPS; i++) {
		places[i] = STEPS + offset_in_page(new[i]);
		for (size_t j = 0; j < STEPS; j++) {
			if (new[i] == old[j])
				places[i] = j;
		}
	}
	free_many(s, new, STEPS);
}

static void two_runs_of_one_sequence_differ(struct kunit *test)
{
	unsigned int first[STEPS], second[STEPS];

	run_sequence(test, "first", first);
	run_sequence(test, "second", second);
	KUNIT_EXPECT_MEMNEQ(test, first, second, sizeof(first));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(freed_slot_comes_next_at_the_stated_odds, class_gen_params),
	KUNIT_CASE(so_it_does_in_a_partition_that_has_its_sheaves),
	KUNIT_CASE_PARAM(filling_the_slabs_does_not_raise_the_odds, class_gen_params),
	KUNIT_CASE(slabs_are_not_used_up_in_turn),
	KUNIT_CASE(two_runs_of_one_sequence_differ),
	{}
};

IRONHEAP_SUITE(spatial_order, cases);
