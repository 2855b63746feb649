// SPDX-License-Identifier: GPL-2.0
/* The large pages that a scan splits. */

#include <linux/delay.h>
#include <linux/kthread.h>

#include "dangling.h"

#define TRIES	20

static bool is_in_large_page(const void *address)
{
	unsigned int level;

	return lookup_address((unsigned long)address, &level) && level == PG_LEVEL_2M;
}

/* Every scan splits those of the struct pages. Another may follow the forced one. */
static void scan_joins_what_it_has_split(struct kunit *test)
{
	const struct page *page = virt_to_page(current);

	force_scan();
	for (int tries = 0; tries < 500 && !is_in_large_page(page); tries++)
		msleep(20);
	KUNIT_EXPECT_TRUE(test, is_in_large_page(page));
}

static int keep_writing(void *word)
{
	while (!kthread_should_stop()) {
		WRITE_ONCE(*(unsigned long *)word, 0);
		usleep_range(200, 400);
	}
	return 0;
}

static bool scans_split(void *block)
{
	struct task_struct *writer = kthread_run(keep_writing, block, "keep_writing");

	if (IS_ERR(writer))
		return false;
	for (int tries = 0; tries < TRIES && !temporal_keeps_table_for(block); tries++)
		force_scan();
	kthread_stop(writer);
	return temporal_keeps_table_for(block);
}

/* Linux may have split a block's large page for good, and the scan then needs no table. */
static void *take_large_page(struct list_head *taken)
{
	for (int tries = 0; tries < TRIES; tries++) {
		struct page *run = alloc_pages(GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN, PMD_ORDER);

		if (!run)
			break;
		list_add(&run->lru, taken);
		if (is_in_large_page(page_address(run)))
			return page_address(run);
	}
	return NULL;
}

static void table_goes_with_the_kernels_data(struct kunit *test)
{
	struct page *run, *next;
	LIST_HEAD(taken);
	void *block;

	require_layer(test);
	block = take_large_page(&taken);
	KUNIT_EXPECT_NOT_NULL(test, block);
	if (block) {
		KUNIT_EXPECT_TRUE(test, scans_split(block));
		force_scan();
		KUNIT_EXPECT_TRUE(test, temporal_keeps_table_for(block));

		/* As a balloon does. If they were freed, the kernel might use them again. */
		for (unsigned int i = 0; i < PTRS_PER_PTE; i++)
			__SetPageOffline(virt_to_page(block) + i);
		force_scan();
		KUNIT_EXPECT_FALSE(test, temporal_keeps_table_for(block));
		for (unsigned int i = 0; i < PTRS_PER_PTE; i++)
			__ClearPageOffline(virt_to_page(block) + i);
	}
	list_for_each_entry_safe(run, next, &taken, lru)
		__free_pages(run, PMD_ORDER);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(scan_joins_what_it_has_split),
	KUNIT_CASE_SLOW(table_goes_with_the_kernels_data),
	{}
};

IRONHEAP_SUITE(temporal_large_pages, cases);
