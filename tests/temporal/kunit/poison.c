// SPDX-License-Identifier: GPL-2.0
/*
 * The scan goes round a page that the hardware has reported as broken. The emulator has
 * no poison, so the page holds pointers, and what becomes of them shows whether it was read.
 */

#include "dangling.h"

#define VICTIMS 16

static void make_victims(void **pointers)
{
	for (size_t i = 0; i < VICTIMS; i++) {
		pointers[i] = kmalloc(LARGE, GFP_KERNEL | __GFP_NOFAIL);
		kfree(pointers[i]);
	}
}

static size_t count_closed(void **pointers)
{
	size_t closed = 0;

	for (size_t i = 0; i < VICTIMS; i++)
		closed += ironheap_is_closed_alias(pointers[i]);
	return closed;
}

static void only_the_rest_of_a_poisoned_slab_is_scanned(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "holder", 3 * PAGE_SIZE, 0);
	void **before, **within, **after, *holder;

	require_layer(test);
	holder = must_alloc(test, s);
	within = holder + PAGE_SIZE;
	before = within - VICTIMS;
	after = holder + 2 * PAGE_SIZE;
	make_victims(within);
	make_victims(before);
	make_victims(after);
	force_scan();
	KUNIT_EXPECT_EQ(test, count_closed(within), VICTIMS);

	set_bit(PG_hwpoison, &virt_to_page(within)->flags);
	force_scan();
	clear_bit(PG_hwpoison, &virt_to_page(within)->flags);

	/* A few may stay blocked by copies on stacks. */
	KUNIT_EXPECT_LT(test, count_closed(within), VICTIMS / 2);
	KUNIT_EXPECT_EQ(test, count_closed(before), VICTIMS);
	KUNIT_EXPECT_EQ(test, count_closed(after), VICTIMS);
	kmem_cache_free(s, holder);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(only_the_rest_of_a_poisoned_slab_is_scanned),
	{}
};

IRONHEAP_SUITE(temporal_poison, cases);
