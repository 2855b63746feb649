// SPDX-License-Identifier: GPL-2.0
/* Caches with SLAB_KSMAP. */

#include <linux/delay.h>
#include <linux/ironheap_temporal.h>

#include "protected.h"

#define SIZE 96

static noinline __noclone int blamed_write(struct kmem_cache *s, const void *to,
					   const void *from, size_t size)
{
	int err = ksmap_write(s, to, from, size);

	prevent_tail_call_optimization();
	return err;
}

/* It passes with the layer off too. */
static void objects_hold_what_is_written(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "secret", SIZE, SLAB_KSMAP);
	void **objects = alloc_many(test, s, MANY);
	size_t wrong = 0;

	KUNIT_EXPECT_EQ(test, ksmap_protects(s), ksmap_enabled());
	expect_disjoint(test, objects, MANY, SIZE);
	for (size_t i = 0; i < MANY; i++) {
		size_t *words = objects[i];

		wrong += ksmap_contains(words) != ksmap_enabled();
		wrong += !!ksmap_set(s, words[SIZE / 8 - 1], i);
	}
	for (size_t i = 0; i < MANY; i++)
		wrong += ((size_t *)objects[i])[SIZE / 8 - 1] != i;
	KUNIT_EXPECT_EQ(test, wrong, 0);
	KUNIT_EXPECT_EQ(test, usage_of(s).active_objs, MANY);

	kmem_cache_free_bulk(s, MANY, objects);
	KUNIT_ASSERT_EQ(test, kmem_cache_alloc_bulk(s, GFP_KERNEL | __GFP_ZERO, 16, objects), 16);
	for (size_t i = 0; i < 16; i++)
		KUNIT_EXPECT_NULL(test, memchr_inv(objects[i], 0, SIZE));
	free_many(s, objects, 16);
	KUNIT_EXPECT_EQ(test, live_objects(s), 0);
}

static void the_gate_writes_only_into_a_live_object_of_the_cache(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "secret", SIZE, SLAB_KSMAP);
	struct kmem_cache *other = test_cache(test, "other", SIZE, SLAB_KSMAP);
	u64 value = 1, *live = must_alloc(test, s), *freed = must_alloc(test, s);
	u64 *foreign = must_alloc(test, other);
	const struct {
		const void *to, *from;
	} refused[] = {
		{ (void *)live + SIZE - 4, &value },
		{ freed, &value },
		{ foreign, &value },
		{ &value, live },
		{ current_cred(), &value },
		{ ironheap_metadata_of(live, IRONHEAP_MAP), &value },
		{ live, writable_of(foreign) },
		{ live, (void *)PAGE_SIZE },
	};

	kmem_cache_free(s, freed);
	for (size_t i = 0; ksmap_enabled() && i < ARRAY_SIZE(refused); i++) {
		KUNIT_EXPECT_EQ(test, blamed_write(s, refused[i].to, refused[i].from, 8), -EFAULT);
		expect_report(test, "refused write in cache secret", refused[i].to, "blamed_write");
	}
	KUNIT_EXPECT_FALSE(test, ksmap_enabled() && (memchr_inv(live, 0, SIZE) || *foreign));
	kmem_cache_free(s, live);
	kmem_cache_free(other, foreign);
	need_ksmap(test);
}

static void bad_frees_are_refused(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "secret", SIZE, SLAB_KSMAP);
	struct kmem_cache *plain = test_cache(test, "plain", SIZE, 0);
	void *object;

	need_ksmap(test);
	object = must_alloc(test, s);
	blamed_kfree(object);
	expect_report(test, "foreign free in no cache", object, "blamed_kfree");
	blamed_cache_free(plain, object);
	expect_report(test, "foreign free in cache plain", object, "blamed_cache_free");
	blamed_cache_free(s, (void *)current_cred());
	expect_report(test, "wrong-cache free in cache secret of an object from cred",
		      current_cred(), "blamed_cache_free");
	kmem_cache_free(s, object);
	blamed_cache_free(s, object);
	expect_report(test, "double free in cache secret", object, "blamed_cache_free");
}

static void expect_not_steered(struct kunit *test, slab_flags_t flags)
{
	struct kmem_cache *s = test_cache(test, flags ? "secret" : "plain", SIZE, flags);
	struct kmem_cache *other = test_cache(test, flags ? "other" : "another", 8, 0);
	struct ironheap_cache *cache = s->ironheap;
	slab_flags_t own_flags = s->flags;
	void *object;

	s->ironheap = other->ironheap;
	s->flags = other->flags;
	object = kmem_cache_alloc(s, GFP_KERNEL);
	KUNIT_EXPECT_EQ(test, usage_of(s).active_objs, 1);
	kmem_cache_free(s, object);
	s->ironheap = cache;
	s->flags = own_flags;

	KUNIT_EXPECT_EQ(test, ksmap_contains(object), !!flags);
	KUNIT_EXPECT_EQ(test, live_objects(s), 0);
	KUNIT_EXPECT_EQ(test, usage_of(other).num_objs, 0);
}

static void struct_kmem_cache_does_not_steer(struct kunit *test)
{
	need_ksmap(test);
	expect_not_steered(test, SLAB_KSMAP);
	if (!strcmp(ironheap_ksmap_mode(), "all"))
		expect_not_steered(test, 0);
}

static void construct(void *object)
{
}

static void what_cannot_work_is_refused(struct kunit *test)
{
	const slab_flags_t flags[] = {
		SLAB_KSMAP | SLAB_CACHE_DMA, SLAB_KSMAP | SLAB_TYPESAFE_BY_RCU, SLAB_KSMAP_HIDDEN,
	};

	KUNIT_EXPECT_NULL(test, kmem_cache_create("bad", SIZE, 0, SLAB_KSMAP, construct));
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		KUNIT_EXPECT_NULL(test, kmem_cache_create("bad", SIZE, 0, flags[i], NULL));
	KUNIT_EXPECT_NULL(test, kmem_cache_create("bad", SZ_1M, 0, SLAB_KSMAP, NULL));
}

static void atomic_callers_get_the_reserve_which_is_then_made_up(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "secret", SZ_32K, SLAB_KSMAP);
	void **objects = kunit_kcalloc(test, MANY, sizeof(*objects), GFP_KERNEL);
	size_t count = 0, drained;

	need_ksmap(test);
	KUNIT_ASSERT_NOT_NULL(test, objects);
	/* The worker runs on the CPU that asked for it. */
	scoped_guard(irqsave) {
		do
			objects[count] = kmem_cache_alloc(s, GFP_ATOMIC);
		while (objects[count] && ++count < MANY - 1);
	}
	KUNIT_EXPECT_GT(test, count, 0);
	KUNIT_EXPECT_LT(test, count, MANY - 1);

	drained = count;
	for (int tries = 0; tries < 500 && count == drained; tries++) {
		msleep(20);
		objects[count] = kmem_cache_alloc(s, GFP_ATOMIC);
		count += !!objects[count];
	}
	KUNIT_EXPECT_GT(test, count, drained);
	free_many(s, objects, count);
}

static void pages_go_back_to_the_buddy(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "secret", SZ_256K, SLAB_KSMAP);
	size_t grown = 0;

	need_ksmap(test);
	for (int round = 0; round < 4; round++) {
		void **objects = alloc_many(test, s, 32);

		free_many(s, objects, 32);
		memset(objects, 0, 32 * sizeof(*objects));
		if (temporal_enabled())
			temporal_scan();
		kmem_cache_shrink(s);
		/* One for a grace period that was under way, and one for ours. */
		rcu_barrier();
		rcu_barrier();
		grown = grown ?: ironheap_ksmap_bytes();
	}
	KUNIT_EXPECT_GE(test, grown, 32 * SZ_256K);
	KUNIT_EXPECT_LE(test, ironheap_ksmap_bytes(), grown + SZ_2M);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(objects_hold_what_is_written),
	KUNIT_CASE(the_gate_writes_only_into_a_live_object_of_the_cache),
	KUNIT_CASE(bad_frees_are_refused),
	KUNIT_CASE(struct_kmem_cache_does_not_steer),
	KUNIT_CASE(what_cannot_work_is_refused),
	KUNIT_CASE(atomic_callers_get_the_reserve_which_is_then_made_up),
	KUNIT_CASE(pages_go_back_to_the_buddy),
	{}
};

IRONHEAP_SUITE(ksmap_cache_api, cases);
