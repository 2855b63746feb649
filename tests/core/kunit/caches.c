// SPDX-License-Identifier: GPL-2.0
/* What the kernel expects of a kmem_cache. */

#include <linux/rcupdate.h>

#include "fixture.h"

#define MAGIC 0x1207beefUL

static atomic_long_t constructed;

static void construct(void *object)
{
	*(unsigned long *)object = MAGIC;
	atomic_long_inc(&constructed);
}

/* The next object. If that is chosen at random, the first in the slot that this CPU has @freed. */
static void *alloc_after(struct kunit *test, struct kmem_cache *s, const void *freed)
{
	/* A slot at the bottom of the sheaf waits for 512 allocations on average. */
	const size_t most = 4 * MANY;
	void *object = must_alloc(test, s), **others;
	size_t count = 0;

	if (!spatial_enabled() || temporal_enabled())
		return object;
	others = kunit_kcalloc(test, most, sizeof(*others), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, others);
	while (object != freed && count < most) {
		others[count++] = object;
		object = must_alloc(test, s);
	}
	free_many(s, others, count);
	return object;
}

static void constructor_runs_once_per_new_object(struct kunit *test)
{
	struct kmem_cache_args args = { .ctor = construct };
	struct kmem_cache *s = test_cache_args(test, "built", 64, &args, 0);
	unsigned long *object;
	void **objects;

	atomic_long_set(&constructed, 0);
	migrate_disable();
	objects = alloc_many(test, s, 1000);
	for (size_t i = 0; i < 1000; i++)
		KUNIT_EXPECT_EQ(test, *(unsigned long *)objects[i], MAGIC);
	/* The temporal layer wipes each freed object, and constructs each that it hands out. */
	KUNIT_EXPECT_EQ(test, atomic_long_read(&constructed),
			temporal_enabled() ? 1000 : usage_of(s).num_objs);

	*(unsigned long *)objects[0] = 5;
	kmem_cache_free(s, objects[0]);
	object = alloc_after(test, s, objects[0]);
	migrate_enable();
	KUNIT_EXPECT_EQ(test, object == objects[0], !temporal_enabled());
	KUNIT_EXPECT_EQ(test, *object, temporal_enabled() ? MAGIC : 5);
	objects[0] = object;
	/* The slabs that alloc_after() has added may be gone again. */
	if (temporal_enabled() || !spatial_enabled())
		KUNIT_EXPECT_EQ(test, atomic_long_read(&constructed),
				temporal_enabled() ? 1001 : usage_of(s).num_objs);
	free_many(s, objects, 1000);
}

static void typesafe_slab_outlives_its_readers(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "typesafe", 128, SLAB_TYPESAFE_BY_RCU);
	void **objects = alloc_many(test, s, MANY);
	size_t intact = 0;

	for (size_t i = 0; i < MANY; i++)
		memset(objects[i], 0x5a, 128);

	rcu_read_lock();
	free_many(s, objects, MANY);
	KUNIT_EXPECT_LT(test, usage_of(s).num_objs, MANY / 2);
	for (size_t i = 0; i < MANY; i++) {
		struct slab *slab = virt_to_slab(objects[i]);

		intact += slab && slab->slab_cache == s && !memchr_inv(objects[i], 0x5a, 128);
		objects[i] = direct_address(objects[i]);
	}
	rcu_read_unlock();
	KUNIT_EXPECT_EQ(test, intact, MANY);

	kmem_cache_shrink(s);
	finish_deferred_frees();
	for (size_t i = 0; i < MANY; i++) {
		struct slab *slab = virt_to_slab(objects[i]);

		KUNIT_ASSERT_FALSE(test, slab && slab->slab_cache == s);
	}
}

static void bulk_calls(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "bulk", 200, 0);
	void **objects = kunit_kcalloc(test, 500, sizeof(*objects), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, objects);
	for (size_t count = 0; count <= 500; count += count / 2 + 1) {
		KUNIT_ASSERT_EQ(test, kmem_cache_alloc_bulk(s, GFP_KERNEL | __GFP_ZERO,
							    count, objects), count);
		KUNIT_EXPECT_EQ(test, live_objects(s), count);
		expect_disjoint(test, objects, count, 200);
		for (size_t i = 0; i < count; i++) {
			KUNIT_EXPECT_NULL(test, memchr_inv(objects[i], 0, 200));
			memset(objects[i], 0xff, 200);
		}
		kmem_cache_free_bulk(s, count, objects);
		KUNIT_EXPECT_EQ(test, live_objects(s), 0);
	}
}

/* Small objects are cleared in ways that depend on their size. */
static void zeroing_covers_an_object_and_no_more(struct kunit *test)
{
	for (unsigned int size = 7; size <= 136; size += size % 8 == 1 ? 6 : 1) {
		struct kmem_cache *s = kmem_cache_create("zeroed", size, 0, SLAB_NO_MERGE, NULL);
		void *objects[96];

		KUNIT_ASSERT_NOT_NULL(test, s);
		/* The second round gets what the first has left. */
		for (int round = 0; round < 2; round++) {
			for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
				objects[i] = kmem_cache_zalloc(s, GFP_KERNEL);
				KUNIT_ASSERT_NOT_NULL(test, objects[i]);
				KUNIT_EXPECT_NULL(test, memchr_inv(objects[i], 0, size));
				memset(objects[i], 0xff, size);
			}
			for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
				KUNIT_EXPECT_NULL(test, memchr_inv(objects[i], 0xff, size));
			kmem_cache_free_bulk(s, ARRAY_SIZE(objects), objects);
		}
		kmem_cache_destroy(s);
	}
}

static void bulk_free_takes_mixed_objects(struct kunit *test)
{
	struct kmem_cache *a = test_cache(test, "a", 24, 0);
	struct kmem_cache *b = test_cache(test, "b", 3000, 0);
	void *mixed[] = {
		must_alloc(test, a), kmalloc(SZ_64K, GFP_KERNEL), must_alloc(test, b),
		ZERO_SIZE_PTR, must_alloc(test, a),
	};

	kfree_bulk(ARRAY_SIZE(mixed), mixed);
	KUNIT_EXPECT_EQ(test, live_objects(a), 0);
	KUNIT_EXPECT_EQ(test, live_objects(b), 0);
	KUNIT_EXPECT_EQ(test, ksize(mixed[1]), 0);
}

static void expect_aligned(struct kunit *test, struct kmem_cache *s, size_t align)
{
	void **objects = alloc_many(test, s, 20);

	for (size_t i = 0; i < 20; i++)
		KUNIT_EXPECT_EQ(test, (unsigned long)objects[i] % align, 0);
	expect_disjoint(test, objects, 20, s->object_size);
	free_many(s, objects, 20);
}

static void objects_are_aligned(struct kunit *test)
{
	for (unsigned int align = 8; align <= 4 * PAGE_SIZE; align *= 8) {
		struct kmem_cache_args args = { .align = align };
		char name[24];

		snprintf(name, sizeof(name), "aligned-%u", align);
		expect_aligned(test, test_cache_args(test, name, 100, &args, 0), align);
	}
	expect_aligned(test, test_cache(test, "line", 100, SLAB_HWCACHE_ALIGN), L1_CACHE_BYTES);
	expect_aligned(test, test_cache(test, "odd", 1, 0), ARCH_SLAB_MINALIGN);
	expect_aligned(test, test_cache(test, "huge", SZ_128K + 8, 0), ARCH_SLAB_MINALIGN);
}

/* Unless the spatial layer is on. */
static void like_caches_merge(struct kunit *test)
{
	struct kmem_cache *first, *second;
	void *object;

	first = kmem_cache_create("merged-first", 4993, NULL, 0);
	second = kmem_cache_create("merged-second", 5000, NULL, 0);
	KUNIT_ASSERT_NOT_NULL(test, first);
	KUNIT_ASSERT_NOT_NULL(test, second);
	if (first != second) {
		kmem_cache_destroy(first);
		kmem_cache_destroy(second);
		if (spatial_enabled())
			return;
		kunit_skip(test, "needs slab_merge");
	}
	KUNIT_EXPECT_FALSE(test, spatial_enabled());

	/* Zeroing covers the larger of the two sizes. */
	migrate_disable();
	object = must_alloc(test, second);
	memset(object, 0xff, 5000);
	kmem_cache_free(first, object);
	kmem_cache_destroy(first);
	object = kmem_cache_zalloc(second, GFP_KERNEL);
	migrate_enable();
	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_EXPECT_NULL(test, memchr_inv(object, 0, 5000));
	kmem_cache_free(second, object);
	kmem_cache_destroy(second);
}

static void shrinking_leaves_only_slabs_in_use(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "shrunk", 256, 0);
	void **objects = alloc_many(test, s, MANY);

	KUNIT_EXPECT_EQ(test, live_objects(s), MANY);
	free_many(s, objects + 1, MANY - 1);
	KUNIT_EXPECT_NE(test, kmem_cache_shrink(s), 0);
	KUNIT_EXPECT_EQ(test, usage_of(s).num_slabs, 1);
	kmem_cache_free(s, objects[0]);
	KUNIT_EXPECT_EQ(test, kmem_cache_shrink(s), 0);
	KUNIT_EXPECT_EQ(test, usage_of(s).num_slabs, 0);
}

/* The kernel warns, and the cache stays for good. */
static void live_object_survives_its_cache(struct kunit *test)
{
	struct kmem_cache *s = kmem_cache_create("abandoned", 64, NULL, SLAB_NO_MERGE);
	void *object;

	KUNIT_ASSERT_NOT_NULL(test, s);
	s->flags |= SLAB_SKIP_KFENCE;
	object = memset(must_alloc(test, s), 0x77, 64);
	kmem_cache_destroy(s);
	rcu_barrier();

	KUNIT_EXPECT_TRUE(test, test_taint(TAINT_WARN));
	KUNIT_EXPECT_NULL(test, memchr_inv(object, 0x77, 64));
	KUNIT_EXPECT_EQ(test, ksize(object), 64);
	kfree(object);
	KUNIT_EXPECT_EQ(test, ksize(object), 0);
}

/* Follows the boot arguments init_on_alloc and init_on_free, unless a layer does more. */
static void objects_are_wiped_as_configured(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "wiped", 72, 0);
	bool is_wiped = want_init_on_free() || temporal_enabled();
	void *object, *again;

	migrate_disable();
	object = memset(must_alloc(test, s), 0xee, 72);
	kmem_cache_free(s, object);
	KUNIT_EXPECT_NULL(test, memchr_inv(object, is_wiped ? 0 : 0xee, 72));

	/* The temporal layer would report it. */
	if (!temporal_enabled())
		memset(object, 0xee, 72);
	again = alloc_after(test, s, object);
	migrate_enable();
	KUNIT_EXPECT_EQ(test, again == object, !temporal_enabled());
	if (want_init_on_alloc(GFP_KERNEL) || temporal_enabled())
		KUNIT_EXPECT_NULL(test, memchr_inv(again, 0, 72));
	else
		KUNIT_EXPECT_NULL(test, memchr_inv(again, 0xee, 72));
	kmem_cache_free(s, again);
}

/* LKDTM has the copies that are stopped, since they oops. */
static void copy_within_the_user_window_is_allowed(struct kunit *test)
{
	struct kmem_cache_args args = { .useroffset = 16, .usersize = 32 };
	struct kmem_cache *s;
	void *object;

	if (!IS_ENABLED(CONFIG_HARDENED_USERCOPY))
		kunit_skip(test, "needs CONFIG_HARDENED_USERCOPY");

	s = test_cache_args(test, "window", 64, &args, 0);
	object = must_alloc(test, s);
	KUNIT_EXPECT_TRUE(test, ironheap_allows_user_copy(object + 16, 32));
	KUNIT_EXPECT_TRUE(test, ironheap_allows_user_copy(object + 47, 1));
	KUNIT_EXPECT_FALSE(test, ironheap_allows_user_copy(object + 15, 2));
	KUNIT_EXPECT_FALSE(test, ironheap_allows_user_copy(object + 16, 33));
	KUNIT_EXPECT_FALSE(test, ironheap_allows_user_copy(object + 17, SIZE_MAX));
	kmem_cache_free(s, object);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(constructor_runs_once_per_new_object),
	KUNIT_CASE(typesafe_slab_outlives_its_readers),
	KUNIT_CASE(bulk_calls),
	KUNIT_CASE(zeroing_covers_an_object_and_no_more),
	KUNIT_CASE(bulk_free_takes_mixed_objects),
	KUNIT_CASE(objects_are_aligned),
	KUNIT_CASE(like_caches_merge),
	KUNIT_CASE(shrinking_leaves_only_slabs_in_use),
	KUNIT_CASE(live_object_survives_its_cache),
	KUNIT_CASE(objects_are_wiped_as_configured),
	KUNIT_CASE(copy_within_the_user_window_is_allowed),
	{}
};

IRONHEAP_SUITE(ironheap_caches, cases);
