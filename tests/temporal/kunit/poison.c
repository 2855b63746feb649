// SPDX-License-Identifier: GPL-2.0
/* The scan goes round a page that the hardware has reported as broken. */

#include <linux/smp.h>
#include <asm/tlbflush.h>

#include "dangling.h"

#define VICTIMS 16

static void flush_here(void *unused)
{
	__flush_tlb_all();
}

/* The emulator has no poison, so the fault of an unmapped page stands for the machine check. */
static void set_poisoned(void *address, bool poisoned)
{
	unsigned int level;
	pte_t *entry = lookup_address((unsigned long)address, &level);

	assign_bit(PG_hwpoison, &virt_to_page(address)->flags, poisoned);
	set_pte(entry, __pte(poisoned ? pte_val(*entry) & ~_PAGE_PRESENT :
					pte_val(*entry) | _PAGE_PRESENT));
	on_each_cpu(flush_here, NULL, true);
}

static void the_rest_of_a_poisoned_slab_is_scanned(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "holder", 3 * PAGE_SIZE, 0);
	void **before, **after, *holder;
	size_t blocked = 0;

	require_layer(test);
	holder = must_alloc(test, s);
	before = holder + PAGE_SIZE - VICTIMS * sizeof(void *);
	after = holder + 2 * PAGE_SIZE;
	for (size_t i = 0; i < 2 * VICTIMS; i++) {
		void **place = i % 2 ? &before[i / 2] : &after[i / 2];

		*place = kmalloc(LARGE, GFP_KERNEL | __GFP_NOFAIL);
		kfree(*place);
	}
	force_rotation();

	set_poisoned(holder + PAGE_SIZE, true);
	force_scan();
	set_poisoned(holder + PAGE_SIZE, false);

	for (size_t i = 0; i < VICTIMS; i++)
		blocked += ironheap_is_closed_alias(before[i]) + ironheap_is_closed_alias(after[i]);
	KUNIT_EXPECT_EQ(test, blocked, 2 * VICTIMS);
	kmem_cache_free(s, holder);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(the_rest_of_a_poisoned_slab_is_scanned),
	{}
};

IRONHEAP_SUITE(temporal_poison, cases);
