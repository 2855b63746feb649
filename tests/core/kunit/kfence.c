// SPDX-License-Identifier: GPL-2.0
/* Objects that KFENCE serves in place of the allocator. */

#include <linux/uaccess.h>

#include "fixture.h"

#define SIZE 64

/* Allocates until KFENCE takes its sample from @s. */
static void *sampled_object(struct kunit *test, struct kmem_cache *s)
{
	unsigned long deadline = jiffies + 30 * HZ;

	s->flags &= ~SLAB_SKIP_KFENCE;
	while (time_before(jiffies, deadline)) {
		void *object = must_alloc(test, s);

		if (is_kfence_address(object))
			return object;
		kmem_cache_free(s, object);
		cond_resched();
	}
	KUNIT_FAIL_AND_ABORT(test, "KFENCE took no sample");
}

static void needs_sampling(struct kunit *test)
{
	if (!kfence_sample_interval)
		kunit_skip(test, "needs kfence.sample_interval");
}

static void wrong_cache_free_is_refused(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	struct kmem_cache *other = test_cache(test, "other", SIZE, 0);
	void *object;

	needs_sampling(test);
	object = sampled_object(test, s);
	blamed_cache_free(other, object);
	expect_report(test, "wrong-cache free in cache other of an object from victim",
		      object, "blamed_cache_free");
	KUNIT_EXPECT_PTR_EQ(test, ironheap_kfence_cache_of(object), s);

	kmem_cache_free(s, object);
	KUNIT_EXPECT_NULL(test, ironheap_kfence_cache_of(object));
	/* KFENCE's to report, though the cache is wrong again. */
	blamed_cache_free(other, object);
	KUNIT_EXPECT_EQ(test, claim_reports(), 0);
}

/* KFENCE by itself would queue the object for RCU each time. */
static void bad_frees_of_a_type_safe_object_are_refused(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "type-safe", SIZE, SLAB_TYPESAFE_BY_RCU);
	void *object;

	needs_sampling(test);
	object = sampled_object(test, s);
	blamed_cache_free(s, object + 8);
	expect_report(test, "interior free in cache type-safe at offset 8", object + 8,
		      "blamed_cache_free");
	KUNIT_EXPECT_PTR_EQ(test, ironheap_kfence_cache_of(object), s);

	kmem_cache_free(s, object);
	blamed_cache_free(s, object);
	expect_report(test, "double free in cache type-safe", object, "blamed_cache_free");
	rcu_barrier();
	blamed_cache_free(s, object);
	expect_report(test, "double free in cache type-safe", object, "blamed_cache_free");
}

static void only_a_live_object_has_a_size(struct kunit *test)
{
	void *object;

	needs_sampling(test);
	object = sampled_object(test, test_cache(test, "sized", SIZE, 0));
	KUNIT_EXPECT_EQ(test, ksize(object), SIZE);
	KUNIT_EXPECT_EQ(test, ksize(object + 8), 0);
	kfree(object);
	KUNIT_EXPECT_EQ(test, ksize(object), 0);
}

static void copy_within_the_user_window_is_allowed(struct kunit *test)
{
	struct kmem_cache_args args = { .useroffset = 16, .usersize = 32 };
	unsigned long before = violation_count(test, "usercopy_overrun");
	size_t length = args.usersize;
	void *object;

	needs_sampling(test);
	object = sampled_object(test, test_cache_args(test, "window", SIZE, &args, 0));
	OPTIMIZER_HIDE_VAR(length);
	check_object_size(object + 16, length, true);
	KUNIT_EXPECT_EQ(test, violation_count(test, "usercopy_overrun"), before);
	kfree(object);
}

/* Rust's pinned boxes rely on this. */
static void live_object_survives_its_cache(struct kunit *test)
{
	struct kmem_cache *s;
	void *object;

	needs_sampling(test);
	s = kmem_cache_create("abandoned-sample", SIZE, NULL, SLAB_NO_MERGE);
	KUNIT_ASSERT_NOT_NULL(test, s);
	object = sampled_object(test, s);
	kmem_cache_destroy(s);
	KUNIT_EXPECT_PTR_EQ(test, ironheap_kfence_cache_of(object), s);
	kfree(object);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(wrong_cache_free_is_refused),
	KUNIT_CASE(bad_frees_of_a_type_safe_object_are_refused),
	KUNIT_CASE(only_a_live_object_has_a_size),
	KUNIT_CASE(copy_within_the_user_window_is_allowed),
	KUNIT_CASE(live_object_survives_its_cache),
	{}
};

IRONHEAP_SUITE(sampled_by_kfence, cases);
