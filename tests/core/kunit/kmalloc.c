// SPDX-License-Identifier: GPL-2.0
/* What the kernel expects of kmalloc(). */

#include <linux/rcupdate.h>

#include "fixture.h"

static struct kmem_cache *cache_of(const void *object)
{
	return virt_to_slab(object)->slab_cache;
}

static void every_size_is_served_and_aligned(struct kunit *test)
{
	KUNIT_EXPECT_PTR_EQ(test, kmalloc(0, GFP_KERNEL), ZERO_SIZE_PTR);
	KUNIT_EXPECT_EQ(test, ksize(ZERO_SIZE_PTR), 0);

	for (size_t size = 1; size <= KMALLOC_MAX_SIZE; size += size < SZ_1K ? 1 : size) {
		void *object = kmalloc(size, GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, object);
		/* To the largest power of two that divides the size. */
		KUNIT_EXPECT_EQ(test, (unsigned long)object % (size & -size), 0);
		if (!is_kfence_address(object))
			KUNIT_EXPECT_EQ(test, ksize(object), kmalloc_size_roundup(size));
		kfree(object);
	}
}

static void too_large_a_size_fails(struct kunit *test)
{
	size_t sizes[] = { KMALLOC_MAX_SIZE + 1, SIZE_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		OPTIMIZER_HIDE_VAR(sizes[i]);
		KUNIT_EXPECT_NULL(test, kmalloc(sizes[i], GFP_KERNEL | __GFP_NOWARN));
	}
}

static void large_object_is_a_block_of_pages(struct kunit *test)
{
	const size_t size = 5 * PAGE_SIZE;
	void *object = kzalloc(size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_EXPECT_NULL(test, virt_to_slab(object));
	KUNIT_EXPECT_EQ(test, folio_order(virt_to_folio(object)), 3);
	KUNIT_EXPECT_NULL(test, memchr_inv(object, 0, size));
	KUNIT_EXPECT_PTR_EQ(test, ironheap_slot_start(object + size), object);
	kfree(object);
}

static void krealloc_keeps_the_contents(struct kunit *test)
{
	u8 *object = NULL, *grown;
	size_t size = 0;

	for (size_t larger = 10; larger < SZ_256K; larger *= 3) {
		grown = krealloc(object, larger, GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, grown);
		object = grown;
		KUNIT_EXPECT_NULL(test, memchr_inv(object, 0x3c, size));
		size = larger;
		memset(object, 0x3c, size);
	}
	grown = krealloc(object, ksize(object), GFP_KERNEL);
	KUNIT_EXPECT_PTR_EQ(test, grown, object);
	KUNIT_EXPECT_PTR_EQ(test, krealloc(grown, 0, GFP_KERNEL), ZERO_SIZE_PTR);
}

struct with_rcu_head {
	long payload;
	struct rcu_head rcu;
};

static void kfree_rcu_waits_for_readers(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "deferred", sizeof(struct with_rcu_head), 0);
	struct with_rcu_head **objects = (void *)alloc_many(test, s, 1000);

	rcu_read_lock();
	for (size_t i = 0; i < 1000; i++)
		kfree_rcu(objects[i], rcu);
	KUNIT_EXPECT_EQ(test, live_objects(s), 1000);
	rcu_read_unlock();

	kvfree_rcu_barrier();
	KUNIT_EXPECT_EQ(test, live_objects(s), 0);
}

static void flags_choose_the_cache(struct kunit *test)
{
	void *reclaimable = kunit_kmalloc(test, 64, GFP_KERNEL | __GFP_RECLAIMABLE);
	void *accounted = kunit_kmalloc(test, 64, GFP_KERNEL_ACCOUNT);

	KUNIT_EXPECT_STREQ(test, cache_of(reclaimable)->name, "kmalloc-rcl-64");
	if (kmalloc_caches[KMALLOC_CGROUP][6] != kmalloc_caches[KMALLOC_NORMAL][6])
		KUNIT_EXPECT_STREQ(test, cache_of(accounted)->name, "kmalloc-cg-64");
}

static void buckets_are_caches_of_their_own(struct kunit *test)
{
	/* Buckets cannot be destroyed. */
	static kmem_buckets *buckets;
	void *object;

	if (!IS_ENABLED(CONFIG_SLAB_BUCKETS))
		kunit_skip(test, "needs CONFIG_SLAB_BUCKETS");

	buckets = buckets ?: kmem_buckets_create("ironheap-test", 0, 0, 0, NULL);
	KUNIT_ASSERT_NOT_NULL(test, buckets);
	KUNIT_EXPECT_NULL(test, virt_to_slab(buckets));
	object = kmem_buckets_alloc(buckets, 100, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_EXPECT_STREQ(test, cache_of(object)->name, "ironheap-test-128");
	kfree(object);
}

/* With CONFIG_RANDOM_KMALLOC_CACHES the caller picks one of 16 caches. */
static void callers_are_spread_as_configured(struct kunit *test)
{
	struct kmem_cache *first = NULL;
	bool spread = false;

	for (unsigned long caller = 0; caller < 64; caller++) {
		void *object = kmalloc_node_track_caller_noprof(64, GFP_KERNEL,
								NUMA_NO_NODE, caller);

		KUNIT_ASSERT_NOT_NULL(test, object);
		first = first ?: cache_of(object);
		spread |= cache_of(object) != first;
		kfree(object);
	}
	KUNIT_EXPECT_EQ(test, spread, IS_ENABLED(CONFIG_RANDOM_KMALLOC_CACHES));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_size_is_served_and_aligned),
	KUNIT_CASE(too_large_a_size_fails),
	KUNIT_CASE(large_object_is_a_block_of_pages),
	KUNIT_CASE(krealloc_keeps_the_contents),
	KUNIT_CASE(kfree_rcu_waits_for_readers),
	KUNIT_CASE(flags_choose_the_cache),
	KUNIT_CASE(buckets_are_caches_of_their_own),
	KUNIT_CASE(callers_are_spread_as_configured),
	{}
};

IRONHEAP_SUITE(ironheap_kmalloc, cases);
