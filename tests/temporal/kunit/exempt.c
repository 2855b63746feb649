// SPDX-License-Identifier: GPL-2.0
/* These need ironheap.temporal_exempt=exempt,kmalloc-large. */

#include "dangling.h"

#define SIZE	256

static bool comes_back_at_once(struct kunit *test, struct kmem_cache *s)
{
	/* The spatial layer chooses among up to 16 slots. */
	unsigned int tries = spatial_enabled() ? 512 : 1;
	unsigned long last, next;

	move_to_cpu(test, cpumask_first(cpu_online_mask));
	next = hide(must_alloc(test, s));
	do {
		last = next;
		kmem_cache_free(s, unhide(last));
		next = hide(must_alloc(test, s));
	} while (next != last && --tries);
	kmem_cache_free(s, unhide(next));
	return next == last;
}

static void expect_covered(struct kunit *test, const char *name, bool covered)
{
	struct kmem_cache *s = test_cache(test, name, SIZE, 0);
	void *object = must_alloc(test, s);

	KUNIT_EXPECT_EQ_MSG(test, ironheap_is_alias((unsigned long)object), covered, "%s", name);
	KUNIT_EXPECT_EQ_MSG(test, comes_back_at_once(test, s), !covered, "%s", name);
	kmem_cache_free(s, object);
}

static void only_the_named_cache_is_exempt(struct kunit *test)
{
	expect_covered(test, "exempt", false);
	expect_covered(test, "exemp", true);
	expect_covered(test, "exempt-not", true);
}

static void exempt_cache_is_not_merged_with_a_covered_one(struct kunit *test)
{
	const char *const names[] = { "before-exempt", "exempt", "after-exempt" };
	struct kmem_cache *caches[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		caches[i] = kmem_cache_create(names[i], 5000, NULL, 0);
		KUNIT_ASSERT_NOT_NULL(test, caches[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		KUNIT_EXPECT_EQ_MSG(test, comes_back_at_once(test, caches[i]), i == 1,
				    "%s", names[i]);
		kmem_cache_destroy(caches[i]);
	}
}

static void large_kmalloc_is_exempt(struct kunit *test)
{
	void *object = kmalloc(LARGE, GFP_KERNEL);
	struct folio *folio;

	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_EXPECT_PTR_EQ(test, object, direct_address(object));
	folio = virt_to_folio(object);
	folio_get(folio);
	kfree(object);
	KUNIT_EXPECT_EQ(test, folio_ref_count(folio), 1);
	folio_put(folio);
}

static void exempt_object_is_still_scanned(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void **holder = must_alloc(test, test_cache(test, "exempt", SIZE, 0));
	const size_t count = SIZE / sizeof(*holder);
	struct chain live = CHAIN(SIZE);
	size_t reused = 0;

	for (size_t i = 0; i < count; i++) {
		chain_push(&live, must_alloc(test, s));
		holder[i] = must_alloc(test, s);
	}
	free_many(s, holder, count);
	force_scan();
	for (size_t i = 0; i < 8 * count; i++)
		chain_push(&live, must_alloc(test, s));
	for (size_t i = 0; i < count; i++)
		reused += !!ksize(holder[i]);
	KUNIT_EXPECT_EQ(test, reused, 0);
	chain_free(&live);
	kfree(holder);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(only_the_named_cache_is_exempt),
	KUNIT_CASE(exempt_cache_is_not_merged_with_a_covered_one),
	KUNIT_CASE(large_kmalloc_is_exempt),
	KUNIT_CASE(exempt_object_is_still_scanned),
	{}
};

IRONHEAP_SUITE(exempt_from_temporal, cases);
