// SPDX-License-Identifier: GPL-2.0
/* Stale frees and stale accesses are refused, and the report names the old cache. */

#include "dangling.h"

#define SIZE	256
#define COUNT	256

/* Allocates from @s, frees @stale again, and checks that no newer object went with it. */
static void expect_refused(struct kunit *test, struct kmem_cache *s, void *stale)
{
	unsigned long live = live_objects(s);
	void **newer = alloc_many(test, s, COUNT);

	blamed_kfree(stale);
	expect_report(test, "double free in cache victim", stale, "blamed_kfree");
	KUNIT_EXPECT_EQ(test, ksize(stale), 0);
	KUNIT_EXPECT_EQ(test, live_objects(s), live + COUNT);
	free_many(s, newer, COUNT);
}

static void stale_free_is_refused_at_every_stage(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	struct kmem_cache *other = test_cache(test, "other", SIZE, 0);
	void **objects, *stale, *neighbour;

	require_layer(test);
	objects = alloc_many(test, s, COUNT);
	expect_disjoint(test, objects, COUNT, SIZE);
	stale = objects[0];
	neighbour = objects[1];
	free_many(s, objects + 2, COUNT - 2);
	kmem_cache_free(s, stale);
	expect_refused(test, s, stale);
	force_scan();
	expect_refused(test, s, stale);

	kmem_cache_free(s, neighbour);
	kmem_cache_shrink(s);
	expect_refused(test, s, stale);
	close_dead_slabs(s);
	KUNIT_EXPECT_FALSE(test, can_read(stale));
	expect_refused(test, s, stale);
	expect_refused(test, other, stale);

	force_scan();
	expect_refused(test, s, stale);
	blamed_cache_free(s, stale);
	expect_report(test, "double free in cache victim", stale, "blamed_cache_free");
}

static void stale_free_of_a_large_object_is_refused(struct kunit *test)
{
	void *stale, *newer[16];

	require_layer(test);
	stale = kmalloc(LARGE, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, stale);
	kfree(stale);
	for (int rotations = 0; rotations < 2; rotations++) {
		for (size_t i = 0; i < ARRAY_SIZE(newer); i++)
			newer[i] = kmalloc(LARGE, GFP_KERNEL);
		blamed_kfree(stale);
		expect_report(test, "double free in cache kmalloc-large", stale, "blamed_kfree");
		for (size_t i = 0; i < ARRAY_SIZE(newer); i++)
			KUNIT_EXPECT_EQ(test, ksize(newer[i]), LARGE);
		force_rotation();
		kfree_bulk(ARRAY_SIZE(newer), newer);
	}
}

static void expect_blocked(struct kunit *test, void *address, const char *text)
{
	unsigned long before = violation_count(test, "blocked_access");

	/* A probe only wants to know. */
	KUNIT_EXPECT_FALSE(test, can_read(address));
	KUNIT_EXPECT_EQ(test, claim_reports(), 0);

	KUNIT_EXPECT_FALSE(test, stale_write(address));
	expect_report(test, text, address, "stale_write");
	KUNIT_EXPECT_EQ(test, violation_count(test, "blocked_access"), before + 1);
}

static void blocked_write_names_the_last_cache(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	struct kmem_cache *other = test_cache(test, "other", SIZE, 0);
	void *stale, *large, **newer;

	require_layer(test);
	stale = must_alloc(test, s);
	large = kmalloc(LARGE, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, large);
	kfree(stale);
	kfree(large);
	close_dead_slabs(s);

	newer = alloc_many(test, other, COUNT);
	expect_blocked(test, stale + 8, "blocked access in cache victim: a write after free");
	expect_blocked(test, large + LARGE - 1,
		       "blocked access in cache kmalloc-large: a write after free");
	free_many(other, newer, COUNT);
}

static void dead_slot_reaches_only_itself(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void **objects = alloc_many(test, s, COUNT);
	void *stale = objects[0];
	size_t changed = 0;

	kmem_cache_free(s, stale);
	objects[0] = must_alloc(test, s);
	for (size_t i = 0; i < COUNT; i++)
		memset(objects[i], 0xa5, SIZE);
	KUNIT_EXPECT_TRUE(test, stale_write(stale));
	for (size_t i = 0; i < COUNT; i++)
		changed += !!memchr_inv(objects[i], 0xa5, SIZE);
	KUNIT_EXPECT_EQ(test, changed, 0);
	free_many(s, objects, COUNT);
}

/* Its slabs are still in quarantine when the cache goes. */
static void stale_pointer_outlives_its_cache(struct kunit *test)
{
	struct kmem_cache *s;
	void **stale, **newer;

	require_layer(test);
	s = kmem_cache_create("destroyed", SIZE, NULL, SLAB_NO_MERGE);
	KUNIT_ASSERT_NOT_NULL(test, s);
	stale = alloc_many(test, s, COUNT + 1);
	free_many(s, stale, COUNT + 1);
	kmem_cache_destroy(s);

	s = test_cache(test, "successor", SIZE, 0);
	force_scan();
	newer = alloc_many(test, s, COUNT);
	KUNIT_ASSERT_EQ(test, count_readable(stale, COUNT + 1), 0);
	KUNIT_EXPECT_FALSE(test, stale_write(stale[0]));
	blamed_kfree(stale[COUNT]);
	KUNIT_EXPECT_EQ(test, claim_reports(), 2);
	KUNIT_EXPECT_EQ(test, live_objects(s), COUNT);
	free_many(s, newer, COUNT);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(stale_free_is_refused_at_every_stage),
	KUNIT_CASE(stale_free_of_a_large_object_is_refused),
	KUNIT_CASE(blocked_write_names_the_last_cache),
	KUNIT_CASE(dead_slot_reaches_only_itself),
	KUNIT_CASE(stale_pointer_outlives_its_cache),
	{}
};

IRONHEAP_SUITE(temporal_reports, cases);
