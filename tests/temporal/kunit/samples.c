// SPDX-License-Identifier: GPL-2.0
/* What KFENCE samples has the same protection as a slab's objects. */

#include <linux/delay.h>

#include "../core/logged.h"
#include "dangling.h"

#define SIZE		256
#define POOL_OBJECTS	CONFIG_KFENCE_NUM_OBJECTS
#define STAMP		0x57a3957a3957a395UL

/* A pointer is kept to every other one. */
#define VICTIMS		16
#define SCANS		3

/* In jiffies: how long KFENCE may take for one sample, if it has an object to give. */
#define PATIENCE	HZ

static void restore_interval(void *interval)
{
	WRITE_ONCE(kfence_sample_interval, (unsigned long)interval);
}

/* A short interval from boot on would fill the pool with objects that stay. */
static struct kmem_cache *sampled_cache(struct kunit *test, void (*ctor)(void *))
{
	struct kmem_cache_args args = { .ctor = ctor };
	unsigned long interval = kfence_sample_interval;
	struct kmem_cache *s;

	if (!interval)
		kunit_skip(test, "needs kfence.sample_interval");
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, restore_interval, (void *)interval), 0);
	WRITE_ONCE(kfence_sample_interval, 1);
	s = test_cache_args(test, "sampled", SIZE, &args, SLAB_NOLEAKTRACE);
	s->flags &= ~SLAB_SKIP_KFENCE;
	return s;
}

/* It allocates too little to make a scan due. */
static noinline void *await_sample(struct kmem_cache *s, unsigned long patience)
{
	unsigned long deadline = jiffies + patience;

	while (time_before(jiffies, deadline)) {
		void *object = kmem_cache_alloc(s, GFP_KERNEL | __GFP_NOFAIL);

		if (is_kfence_address(object))
			return object;
		kmem_cache_free(s, object);
		usleep_range(1000, 2000);
	}
	return NULL;
}

/* If the pool has run out, it does not wait for a scan at leisure. */
static void *take_sample(struct kunit *test, struct kmem_cache *s)
{
	void *object = await_sample(s, PATIENCE);

	if (!object) {
		force_scan();
		object = await_sample(s, 30 * PATIENCE);
	}
	KUNIT_ASSERT_NOT_NULL_MSG(test, object, "KFENCE took no sample");
	return object;
}

static noinline void drop_sample(void *object)
{
	kfree(object);
	prevent_tail_call_optimization();
}

/* It comes first, as each forced scan may put one at leisure off. */
static void sampling_outlasts_the_pool(struct kunit *test)
{
	struct kmem_cache *s = sampled_cache(test, NULL);

	for (unsigned int i = 0; i <= POOL_OBJECTS; i++) {
		void *object = await_sample(s, 200 * PATIENCE);

		KUNIT_ASSERT_NOT_NULL_MSG(test, object, "KFENCE stopped after %u samples", i);
		kfree(object);
	}
}

/*
 * KFENCE reuses its pages in turn, so this gets all that are free, unless another task does.
 * Returns the set of the @victims, which are hidden, whose page it got.
 */
static unsigned long scan_and_use_pool(struct kunit *test, struct kmem_cache *s,
				       const unsigned long *victims)
{
	unsigned long reused = 0;

	force_scan();
	for (unsigned int i = 0; i < POOL_OBJECTS; i++) {
		unsigned long object = hide(take_sample(test, s));

		for (unsigned int victim = 0; victim < VICTIMS; victim++) {
			if ((object ^ victims[victim]) < PAGE_SIZE)
				__set_bit(victim, &reused);
		}
		kfree(unhide(object));
	}
	return reused;
}

static void pointer_keeps_the_page_out_of_use(struct kunit *test)
{
	static const size_t offsets[] = { 0, SIZE / 2 + 1, SIZE };
	struct kmem_cache *s = sampled_cache(test, NULL);
	void **stale = kunit_kcalloc(test, VICTIMS, sizeof(*stale), GFP_KERNEL);
	unsigned long victims[VICTIMS], kept = 0, reused = 0;

	KUNIT_ASSERT_NOT_NULL(test, stale);
	for (unsigned int i = 0; i < VICTIMS; i++)
		victims[i] = hide(take_sample(test, s));
	for (unsigned int i = 0; i < VICTIMS; i += 2) {
		WRITE_ONCE(stale[i], unhide(victims[i]) + offsets[i % ARRAY_SIZE(offsets)]);
		__set_bit(i, &kept);
	}
	for (unsigned int i = 0; i < VICTIMS; i++)
		kfree(unhide(victims[i]));

	for (unsigned int i = 0; i < SCANS; i++)
		reused |= scan_and_use_pool(test, s, victims);
	KUNIT_EXPECT_EQ(test, reused & kept, 0);
	/* Not all need come back: a stack may have a copy of an address left on it. */
	KUNIT_EXPECT_GE_MSG(test, hweight_long(reused & ~kept), VICTIMS / 4, "without any pointer");

	memzero_explicit(stale, VICTIMS * sizeof(*stale));
	reused = scan_and_use_pool(test, s, victims);
	KUNIT_EXPECT_GE_MSG(test, hweight_long(reused & kept), VICTIMS / 4,
			    "after wiping the pointers");
}

static void stamp(void *object)
{
	*(unsigned long *)object = STAMP;
}

/* A page that is used again has an old object in it, or KFENCE's canaries. */
static void sample_is_constructed_on_zeros(struct kunit *test)
{
	struct kmem_cache *s = sampled_cache(test, stamp);
	unsigned int wrong = 0;

	for (unsigned int i = 0; i < POOL_OBJECTS + VICTIMS; i++) {
		unsigned long *object = take_sample(test, s);

		wrong += *object != STAMP || memchr_inv(object + 1, 0, SIZE - sizeof(*object));
		memset(object + 1, 0xa5, SIZE - sizeof(*object));
		kfree(object);
	}
	KUNIT_EXPECT_EQ(test, wrong, 0);
}

static noinline unsigned long read_stale(unsigned long *object)
{
	return READ_ONCE(*object);
}

/* With a constructor, so that init_on_free would not wipe it. */
static void stale_use_is_reported_and_finds_zeros(struct kunit *test)
{
	struct kmem_cache *s = sampled_cache(test, stamp);
	struct watch *read = watch_log(test, "BUG: KFENCE: use-after-free read in read_stale");
	struct watch *refree = watch_log(test, "BUG: KFENCE: invalid free in blamed_kfree");
	struct watch *allocated = watch_log(test, " await_sample+");
	struct watch *freed = watch_log(test, " drop_sample+");
	unsigned long *stale;

	/* KFENCE flushes only the TLB of the CPU that frees. */
	move_to_cpu(test, cpumask_first(cpu_online_mask));
	stale = take_sample(test, s);
	drop_sample(stale);
	KUNIT_EXPECT_EQ(test, read_stale(stale), 0);
	KUNIT_EXPECT_EQ(test, claim_lines(read), 1);
	KUNIT_EXPECT_EQ(test, claim_lines(allocated), 1);
	KUNIT_EXPECT_EQ(test, claim_lines(freed), 1);

	/* A newer object in that page would have replaced the history. */
	require_layer(test);
	force_scan();
	for (unsigned int i = 0; i < POOL_OBJECTS; i++)
		kfree(take_sample(test, s));
	blamed_kfree(stale);
	KUNIT_EXPECT_EQ(test, claim_lines(refree), 1);
	KUNIT_EXPECT_EQ(test, claim_lines(allocated), 1);
	KUNIT_EXPECT_EQ(test, claim_lines(freed), 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(sampling_outlasts_the_pool),
	KUNIT_CASE_SLOW(pointer_keeps_the_page_out_of_use),
	KUNIT_CASE_SLOW(sample_is_constructed_on_zeros),
	KUNIT_CASE_SLOW(stale_use_is_reported_and_finds_zeros),
	{}
};

/* Unlike the suites that begin "temporal_", it needs KFENCE to sample. */
IRONHEAP_SUITE(sampled_under_temporal, cases);
