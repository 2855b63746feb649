// SPDX-License-Identifier: GPL-2.0
/*
 * Debugged caches. Each mistake is made with its flag, and again with another
 * flag alone, when it must go unreported.
 */

#include <linux/kallsyms.h>
#include <linux/stackdepot.h>

#include "fixture.h"

#define SIZE 100

static const slab_flags_t all_checks = SLAB_CONSISTENCY_CHECKS | SLAB_RED_ZONE |
				       SLAB_POISON | SLAB_STORE_USER;

static struct kmem_cache *debugged(struct kunit *test, const char *name, slab_flags_t flags)
{
	struct kmem_cache *s = test_cache(test, name, SIZE, flags);

	if ((s->flags & all_checks) != flags)
		kunit_skip(test, "slab_debug= or KASAN has changed the checks");
	return s;
}

/* The compiler must not know that the byte is out of bounds, or freed. */
static void scribble(char *object, int offset)
{
	OPTIMIZER_HIDE_VAR(object);
	WRITE_ONCE(object[offset], 1);
}

static void write_past_the_end(struct kunit *test)
{
	struct kmem_cache *s = debugged(test, "victim", SLAB_RED_ZONE);
	struct kmem_cache *unchecked = debugged(test, "unchecked", SLAB_STORE_USER);
	char *object = must_alloc(test, unchecked);

	scribble(object, SIZE);
	/* The spatial layer needs no flag to find it. Found by a free, it would cost the object. */
	KUNIT_EXPECT_EQ(test, ksize(object), SIZE);
	kmem_cache_free(unchecked, object);
	KUNIT_EXPECT_EQ(test, claim_reports(), spatial_enabled());

	object = must_alloc(test, s);
	KUNIT_EXPECT_EQ(test, ksize(object), SIZE);
	scribble(object, SIZE);
	blamed_cache_free(s, object);
	expect_report(test, "overwritten red zone in cache victim at offset 100: 01", object,
		      "blamed_cache_free");
	KUNIT_EXPECT_EQ(test, live_objects(s), 0);
	KUNIT_EXPECT_EQ(test, ironheap_cache_validate(s), 0);
}

static void write_before_the_start(struct kunit *test)
{
	struct kmem_cache *s = debugged(test, "victim", SLAB_RED_ZONE);
	char *one = must_alloc(test, s), *other = must_alloc(test, s);

	/* A slab's first slot has no zone before it. */
	if (one == slab_start(one))
		swap(one, other);
	scribble(one, -1);
	blamed_kfree(one);
	expect_report(test, "overwritten red zone in cache victim at offset -1: 01", one,
		      "blamed_kfree");
	kfree(other);
}

static noinline unsigned long blamed_validate(struct kmem_cache *s)
{
	unsigned long found = ironheap_cache_validate(s);

	prevent_tail_call_optimization();
	return found;
}

static char *write_to_freed_object(struct kunit *test, struct kmem_cache *s)
{
	char *object = must_alloc(test, s);

	kmem_cache_free(s, object);
	scribble(object, 8);
	return object;
}

static void write_after_free(struct kunit *test)
{
	struct kmem_cache *s = debugged(test, "victim", SLAB_POISON);
	struct kmem_cache *unchecked = debugged(test, "unchecked", SLAB_RED_ZONE);
	char *object;

	write_to_freed_object(test, unchecked);
	KUNIT_EXPECT_EQ(test, blamed_validate(unchecked), 0);
	/* The temporal layer needs no flag to find it, as the slab's pages are released. */
	kmem_cache_shrink(unchecked);
	finish_deferred_frees();
	KUNIT_EXPECT_EQ(test, claim_reports(), temporal_enabled());

	object = write_to_freed_object(test, s);
	KUNIT_EXPECT_EQ(test, blamed_validate(s), 1);
	expect_report(test, "overwritten poison in cache victim at offset 8: 01", object,
		      "blamed_validate");

	write_to_freed_object(test, s);
	kmem_cache_shrink(s);
	KUNIT_EXPECT_EQ(test, claim_reports(), 1);
}

static void changed_map(struct kunit *test)
{
	struct kmem_cache *s = debugged(test, "victim", SLAB_CONSISTENCY_CHECKS);
	int node = numa_mem_id();
	/* From one node, and so from one slab. */
	char *object = kmem_cache_alloc_node(s, GFP_KERNEL | __GFP_NOFAIL, node);
	char *other = kmem_cache_alloc_node(s, GFP_KERNEL | __GFP_NOFAIL, node);
	u16 *entry = ironheap_metadata_of(other, IRONHEAP_MAP);
	u16 live = *entry;

	/* Under ironheap.ksmap=all the write would fault. */
	if (virt_addr_valid(entry)) {
		/* Free, though it is not on the free list. */
		WRITE_ONCE(*entry, 0x1000);
		blamed_kfree(object);
		WRITE_ONCE(*entry, live);
		expect_report(test, "corrupt free list in cache victim", object, "blamed_kfree");
	} else {
		kfree(object);
		kunit_mark_skipped(test, "the map is protected");
	}
	kfree(other);
}

static bool passes_through(const struct ironheap_track *track, const char *function)
{
	unsigned long *frames;
	unsigned int count = stack_depot_fetch(track->stack, &frames);
	char name[KSYM_NAME_LEN];

	for (unsigned int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%pB", (void *)frames[i]);
		if (str_has_prefix(name, function))
			return true;
	}
	return false;
}

static void owners_outlast_a_second_free(struct kunit *test)
{
	struct kmem_cache *s = debugged(test, "victim", SLAB_STORE_USER);
	struct kmem_cache *unchecked = debugged(test, "unchecked", SLAB_RED_ZONE);
	struct ironheap_track allocated, freed;
	char *object = must_alloc(test, unchecked);

	ironheap_history_of(object, &allocated, &freed);
	KUNIT_EXPECT_EQ(test, allocated.stack, 0);
	kfree(object);

	object = must_alloc(test, s);
	blamed_cache_free(s, object);
	/* Nothing of the records is in the slot. */
	memset(object, 0, s->size);
	blamed_kfree(object);
	expect_report(test, "double free in cache victim", object, "blamed_kfree");

	ironheap_history_of(object, &allocated, &freed);
	KUNIT_EXPECT_TRUE(test, passes_through(&allocated, "must_alloc+"));
	KUNIT_EXPECT_TRUE(test, passes_through(&freed, "blamed_cache_free+"));
	KUNIT_EXPECT_EQ(test, freed.pid, current->pid);
}

static void correct_use_with_every_check(struct kunit *test)
{
	struct kmem_cache *s = debugged(test, "victim", all_checks);
	void *objects[64];

	KUNIT_ASSERT_EQ(test, kmem_cache_alloc_bulk(s, GFP_KERNEL_ACCOUNT | __GFP_ZERO,
						    ARRAY_SIZE(objects), objects),
			ARRAY_SIZE(objects));
	for (unsigned int i = 0; i < ARRAY_SIZE(objects); i++) {
		KUNIT_EXPECT_NULL(test, memchr_inv(objects[i], 0, SIZE));
		memset(objects[i], i, SIZE);
	}
	kmem_cache_free_bulk(s, ARRAY_SIZE(objects), objects);
	KUNIT_EXPECT_EQ(test, live_objects(s), 0);
	KUNIT_EXPECT_EQ(test, ironheap_cache_validate(s), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(write_past_the_end),
	KUNIT_CASE(write_before_the_start),
	KUNIT_CASE(write_after_free),
	KUNIT_CASE(changed_map),
	KUNIT_CASE(owners_outlast_a_second_free),
	KUNIT_CASE(correct_use_with_every_check),
	{}
};

IRONHEAP_SUITE(ironheap_debugging, cases);
