// SPDX-License-Identifier: GPL-2.0
/* A report on a dead object says who allocated and who freed it, however long ago that was. */

#include "../core/logged.h"
#include "dangling.h"

#define SIZE	256
#define GFP	(GFP_KERNEL | __GFP_NOFAIL)

/* Two objects of one slab have different lives. Without a cache, the first is large. */

static noinline void *first_maker(struct kmem_cache *s)
{
	void *object = s ? kmem_cache_alloc(s, GFP) : kmalloc(LARGE, GFP);

	prevent_tail_call_optimization();
	return object;
}

static noinline void first_dropper(void *object)
{
	kfree(object);
	prevent_tail_call_optimization();
}

static noinline void *second_maker(struct kmem_cache *s)
{
	void *object = NULL;

	kmem_cache_alloc_bulk(s, GFP, 1, &object);
	return object;
}

static noinline void second_dropper(struct kmem_cache *s, void *object)
{
	kmem_cache_free(s, object);
	prevent_tail_call_optimization();
}

struct life {
	void *object;
	struct watch *allocated, *freed;
	/* For the next frame of both stacks, if there are stacks. */
	struct watch *outer;
};

static noinline void live_and_die(struct kmem_cache *s, struct life lives[2])
{
	lives[0].object = first_maker(s);
	lives[1].object = second_maker(s);
	first_dropper(lives[0].object);
	second_dropper(s, lives[1].object);
	prevent_tail_call_optimization();
}

static void expect_told(struct kunit *test, const struct life *life, const char *when)
{
	KUNIT_EXPECT_EQ_MSG(test, claim_reports(), 1, "%s", when);
	KUNIT_EXPECT_EQ_MSG(test, claim_lines(life->allocated), 1, "%s", when);
	KUNIT_EXPECT_EQ_MSG(test, claim_lines(life->freed), 1, "%s", when);
	if (life->outer)
		KUNIT_EXPECT_EQ_MSG(test, claim_lines(life->outer), 2, "%s", when);
}

static void free_both_again(struct kunit *test, const struct life lives[2], const char *when)
{
	for (int i = 0; i < 2; i++) {
		blamed_kfree(lives[i].object);
		expect_told(test, &lives[i], when);
	}
}

static void expect_told_at_every_stage(struct kunit *test, slab_flags_t flags, struct life lives[2])
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, flags);
	void *survivor;

	require_layer(test);
	move_to_cpu(test, cpumask_first(cpu_online_mask));
	survivor = must_alloc(test, s);
	live_and_die(s, lives);
	free_both_again(test, lives, "in a slab that lives");

	kfree(survivor);
	kmem_cache_shrink(s);
	free_both_again(test, lives, "in the quarantine");

	force_rotation();
	free_both_again(test, lives, "in a closed slab");

	force_scan();
	for (int i = 0; i < 2; i++) {
		KUNIT_EXPECT_FALSE(test, stale_write(lives[i].object + SIZE - 1));
		expect_told(test, &lives[i], "at a fault after a scan");
	}
}

static void callers_are_told_by_default(struct kunit *test)
{
	struct life lives[] = {
		{
			.allocated = watch_log(test, "^Allocated by first_maker+"),
			.freed = watch_log(test, "^Freed by first_dropper+"),
		}, {
			.allocated = watch_log(test, "^Allocated by second_maker+"),
			.freed = watch_log(test, "^Freed by second_dropper+"),
		},
	};

	expect_told_at_every_stage(test, 0, lives);
}

/* The flag is what slab_debug=U sets. */
static void stacks_are_told_if_they_are_stored(struct kunit *test)
{
	struct watch *outer = watch_log(test, "^ live_and_die+");
	struct life lives[] = {
		{
			.allocated = watch_log(test, "^ first_maker+"),
			.freed = watch_log(test, "^ first_dropper+"),
			.outer = outer,
		}, {
			.allocated = watch_log(test, "^ second_maker+"),
			.freed = watch_log(test, "^ second_dropper+"),
			.outer = outer,
		},
	};

	if (!IS_ENABLED(CONFIG_SLUB_DEBUG))
		kunit_skip(test, "needs CONFIG_SLUB_DEBUG");
	expect_told_at_every_stage(test, SLAB_STORE_USER, lives);
}

static void callers_of_a_large_object_are_told(struct kunit *test)
{
	struct life life = {
		.allocated = watch_log(test, "^Allocated by first_maker+"),
		.freed = watch_log(test, "^Freed by first_dropper+"),
	};

	require_layer(test);
	life.object = first_maker(NULL);
	first_dropper(life.object);
	blamed_kfree(life.object);
	expect_told(test, &life, "in the quarantine");

	force_rotation();
	KUNIT_EXPECT_FALSE(test, stale_write(life.object + LARGE - 1));
	expect_told(test, &life, "once it is closed");
}

static struct kunit_case cases[] = {
	KUNIT_CASE(callers_are_told_by_default),
	KUNIT_CASE(stacks_are_told_if_they_are_stored),
	KUNIT_CASE(callers_of_a_large_object_are_told),
	{}
};

IRONHEAP_SUITE(temporal_histories, cases);
