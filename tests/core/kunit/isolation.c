// SPDX-License-Identifier: GPL-2.0
/* Nothing that the allocator trusts is in or near an object. */

#include <linux/mm.h>

#include "fixture.h"

#ifdef CONFIG_IRONHEAP_KSMAP
#include "../../ksmap/glue.h"
#endif

#define SIZE 96

/* With SLUB, this would rewrite the free list. */
static void overwritten_slabs_do_not_steer_allocation(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void **objects = alloc_many(test, s, MANY);
	void **again;

	expect_disjoint(test, objects, MANY, SIZE);
	for (size_t i = 0; i < MANY; i += 2)
		kmem_cache_free(s, objects[i]);
	for (size_t i = 1; i < MANY; i += 2) {
		struct slab *slab = virt_to_slab(objects[i]);

		memset64(slab_address(slab), (u64)&s, slab_size(slab) / sizeof(u64));
	}

	again = alloc_many(test, s, MANY / 2);
	for (size_t i = 0; i < MANY / 2; i++) {
		KUNIT_ASSERT_TRUE(test, virt_addr_valid(again[i]));
		KUNIT_ASSERT_PTR_EQ(test, virt_to_slab(again[i])->slab_cache, s);
		objects[2 * i] = again[i];
	}
	expect_disjoint(test, objects, MANY, SIZE);
	free_many(s, objects, MANY);
	KUNIT_EXPECT_EQ(test, kmem_cache_shrink(s), 0);

	/* The temporal layer finds what was written to the freed objects. */
	finish_deferred_frees();
	KUNIT_EXPECT_EQ(test, claim_reports() > 0, temporal_enabled());
}

static void overwritten_struct_slab_does_not_steer_a_free(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	struct kmem_cache *other = test_cache(test, "other", SIZE, 0);
	void **objects = alloc_many(test, s, 2);
	struct slab *slab = virt_to_slab(objects[0]);

	slab->slab_cache = other;
	kfree(objects[0]);
	slab->slab_cache = s;

	KUNIT_EXPECT_EQ(test, live_objects(s), 1);
	KUNIT_EXPECT_EQ(test, usage_of(other).num_objs, 0);
	kfree(objects[1]);
}

static bool near_a_slab(const void *address, size_t size)
{
	for (const void *page = PTR_ALIGN_DOWN(address, PAGE_SIZE) - PAGE_SIZE;
	     page < address + size + PAGE_SIZE; page += PAGE_SIZE) {
		if (virt_addr_valid(page) && virt_to_slab(page))
			return true;
	}
	return false;
}

static void no_cache_is_within_a_page_of_a_slab(struct kunit *test)
{
	for (int type = 0; type < NR_KMALLOC_TYPES; type++) {
		for (int index = 1; index <= KMALLOC_SHIFT_HIGH; index++) {
			struct kmem_cache *s = kmalloc_caches[type][index];

			KUNIT_EXPECT_FALSE(test, near_a_slab(s, offsetof(typeof(*s), node)));
			KUNIT_EXPECT_FALSE(test, near_a_slab(s->ironheap, 1));
		}
	}
}

static void slots_are_shuffled(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	size_t neighbours = 0;
	void **objects;

	if (!IS_ENABLED(CONFIG_SLAB_FREELIST_RANDOM))
		kunit_skip(test, "needs CONFIG_SLAB_FREELIST_RANDOM");

	objects = alloc_many(test, s, MANY);
	for (size_t i = 1; i < MANY; i++)
		neighbours += abs(objects[i] - objects[i - 1]) == SIZE;
	/* About one in 21 by chance, and nearly all without the shuffle. */
	KUNIT_EXPECT_LT(test, neighbours, MANY / 8);
	free_many(s, objects, MANY);
}

/* Its blocks are counted as it grows, ahead of need. */
static bool is_metadata_protected(void)
{
#ifdef CONFIG_IRONHEAP_KSMAP
	return !strcmp(ironheap_ksmap_mode(), "all");
#else
	return false;
#endif
}

static void metadata_is_small_and_counted_as_slab(struct kunit *test)
{
	const long count = SZ_256K, slack = SZ_512K;
	/* The temporal layer adds two callers for each object. */
	const long for_each = temporal_enabled() ? 10 : 2;
	struct kmem_cache *s = test_cache(test, "tiny", 8, SLAB_RECLAIM_ACCOUNT | SLAB_NOLEAKTRACE);
	void **objects = kunit_kcalloc(test, count, sizeof(*objects), GFP_KERNEL);
	long metadata, counted;

	KUNIT_ASSERT_NOT_NULL(test, objects);
	metadata = -ironheap_metadata_bytes();
	counted = -global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B);
	KUNIT_ASSERT_EQ(test, kmem_cache_alloc_bulk(s, GFP_KERNEL, count, objects), count);
	metadata += ironheap_metadata_bytes();
	counted += global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B);

	/* The slabs are reclaimable, so only their metadata is in this count. */
	if (!is_metadata_protected()) {
		KUNIT_EXPECT_GT(test, counted, 0);
		KUNIT_EXPECT_LT(test, abs(counted * (long)PAGE_SIZE - metadata), slack);
	}
	/* Profiling adds a word for each object. */
	if (!IS_ENABLED(CONFIG_MEM_ALLOC_PROFILING))
		KUNIT_EXPECT_LT(test, metadata, for_each * count + slack);
	kmem_cache_free_bulk(s, count, objects);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(overwritten_slabs_do_not_steer_allocation),
	KUNIT_CASE(overwritten_struct_slab_does_not_steer_a_free),
	KUNIT_CASE(no_cache_is_within_a_page_of_a_slab),
	KUNIT_CASE(slots_are_shuffled),
	KUNIT_CASE_SLOW(metadata_is_small_and_counted_as_slab),
	{}
};

IRONHEAP_SUITE(ironheap_isolation, cases);
