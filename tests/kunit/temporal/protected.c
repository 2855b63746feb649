// SPDX-License-Identifier: GPL-2.0
/* Objects in protected memory have no alias, and wait for a scan all the same. */

#include <linux/cred.h>
#include <linux/ksmap.h>

#include "dangling.h"

#define SIZE	256
#define COUNT	256

/* How many of the next objects are among the @stale ones, which are hidden. */
static size_t count_reused(struct kunit *test, struct kmem_cache *s, const unsigned long *stale)
{
	void **newer = alloc_many(test, s, 4 * COUNT);
	size_t reused = 0;

	for (size_t i = 0; i < 4 * COUNT; i++) {
		for (size_t j = 0; j < COUNT; j++)
			reused += hide(newer[i]) == stale[j];
	}
	free_many(s, newer, 4 * COUNT);
	memset(newer, 0, 4 * COUNT * sizeof(*newer));
	return reused;
}

static void slot_waits_while_it_is_pointed_at(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "secret", SIZE, SLAB_KSMAP);
	unsigned long *stale = kunit_kcalloc(test, COUNT, sizeof(*stale), GFP_KERNEL);
	void **objects = alloc_many(test, s, 2 * COUNT);

	KUNIT_ASSERT_NOT_NULL(test, stale);
	/* Every other one stays, so that the slabs do. */
	for (size_t i = 0; i < COUNT; i++) {
		stale[i] = hide(objects[2 * i]);
		kmem_cache_free(s, objects[2 * i]);
	}
	force_scan();
	KUNIT_EXPECT_EQ(test, count_reused(test, s, stale), 0);

	for (size_t i = 0; i < COUNT; i++)
		objects[2 * i] = NULL;
	force_scan();
	KUNIT_EXPECT_GT(test, count_reused(test, s, stale), COUNT / 2);
	for (size_t i = 0; i < COUNT; i++)
		kmem_cache_free(s, objects[2 * i + 1]);
}

static void dead_credentials_are_not_replaced(struct kunit *test)
{
	struct cred **creds = kunit_kcalloc(test, 3 * COUNT, sizeof(*creds), GFP_KERNEL);
	size_t replaced = 0;

	KUNIT_ASSERT_NOT_NULL(test, creds);
	for (size_t i = 0; i < COUNT; i++)
		KUNIT_ASSERT_NOT_NULL(test, creds[i] = prepare_creds());
	for (size_t i = 0; i < COUNT; i++)
		abort_creds(creds[i]);
	finish_deferred_frees();
	force_scan();

	for (size_t i = COUNT; i < 3 * COUNT; i++) {
		KUNIT_ASSERT_NOT_NULL(test, creds[i] = prepare_creds());
		for (size_t j = 0; j < COUNT; j++)
			replaced += creds[i] == creds[j];
	}
	for (size_t i = COUNT; i < 3 * COUNT; i++)
		abort_creds(creds[i]);
	KUNIT_EXPECT_EQ(test, replaced, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(slot_waits_while_it_is_pointed_at),
	KUNIT_CASE(dead_credentials_are_not_replaced),
	{}
};

IRONHEAP_SUITE(temporal_protected, cases);
