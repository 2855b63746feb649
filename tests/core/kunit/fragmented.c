// SPDX-License-Identifier: GPL-2.0
/* Half of all memory is free, and no two free pages lie together. */

#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/vmalloc.h>

#include "fixture.h"

/* The smallest objects need the most metadata: 2 MiB for these. */
#define OBJECTS		SZ_1M
/* As many as a driver might take in one interrupt. */
#define BURST		SZ_8K

static void release_hoard(void *list)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, (struct list_head *)list, lru)
		__free_page(page);
}

static int never_runs(void *unused)
{
	return 0;
}

static void stop_thread(void *thread)
{
	kthread_stop(thread);
}

/* A new worker needs pages in a row under any allocator, unless its cache has a free slot. */
static void leave_slots_for_tasks(struct kunit *test)
{
	struct task_struct *threads[64];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		threads[i] = kthread_create(never_runs, NULL, "placeholder");
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, threads[i]);
		KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, stop_thread, threads[i]), 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(threads); i += 2)
		kunit_release_action(test, stop_thread, threads[i]);
}

static void take_all(gfp_t gfp, struct list_head *even, struct list_head *odd)
{
	struct page *page;

	while ((page = alloc_page(gfp | __GFP_NOWARN)))
		list_add(&page->lru, page_to_pfn(page) % 2 ? odd : even);
}

/* Holds every page with an even number until the case ends. */
static void fragment_memory(struct kunit *test)
{
	struct list_head *hoard = kunit_kmalloc(test, sizeof(*hoard), GFP_KERNEL);
	LIST_HEAD(odd);

	KUNIT_ASSERT_NOT_NULL(test, hoard);
	INIT_LIST_HEAD(hoard);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, release_hoard, hoard), 0);
	leave_slots_for_tasks(test);
	finish_deferred_frees();
	/* First all that reclaim can find, and then the reserves. */
	take_all(GFP_KERNEL | __GFP_RETRY_MAYFAIL, hoard, &odd);
	take_all(__GFP_MEMALLOC, hoard, &odd);
	release_hoard(&odd);
}

static size_t fill(struct kmem_cache *s, gfp_t gfp, void **chain)
{
	for (size_t count = 0; count < OBJECTS; count++) {
		void **object = kmem_cache_alloc(s, gfp | __GFP_NOWARN);

		if (!object)
			return count;
		*object = *chain;
		*chain = object;
		if (count % BURST == 0)
			msleep(20);
	}
	return OBJECTS;
}

static void expect_served(struct kunit *test, gfp_t gfp)
{
	struct kmem_cache *s = test_cache(test, "tiny", sizeof(void *), SLAB_NOLEAKTRACE);
	size_t scattered = 0, exposed = 0;
	unsigned long peak;
	void *chain = NULL;

	fragment_memory(test);
	KUNIT_EXPECT_EQ(test, fill(s, gfp, &chain), OBJECTS);
	peak = ironheap_metadata_bytes();

	for (size_t i = 0; chain; i++) {
		void *object = chain, *map = i % SZ_1K ? NULL : ironheap_metadata_of(object, IRONHEAP_MAP);

		/* In the direct map, an overflow could reach it from the page before. */
		if (is_vmalloc_addr(map)) {
			scattered++;
			exposed += can_read(page_address(vmalloc_to_page(map)));
		}
		chain = *(void **)object;
		kmem_cache_free(s, object);
	}
	KUNIT_EXPECT_GT_MSG(test, scattered, 0, "memory was not fragmented");
	KUNIT_EXPECT_EQ(test, exposed, 0);

	kmem_cache_shrink(s);
	finish_deferred_frees();
	KUNIT_EXPECT_LT(test, ironheap_metadata_bytes(), peak - SZ_1M);
}

/* With that flag it fails where it would have called the OOM killer. */
static void a_sleeper_needs_only_single_pages(struct kunit *test)
{
	expect_served(test, GFP_KERNEL | __GFP_NORETRY);
}

static void so_does_a_caller_that_cannot_sleep(struct kunit *test)
{
	expect_served(test, GFP_NOWAIT);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(a_sleeper_needs_only_single_pages),
	KUNIT_CASE_SLOW(so_does_a_caller_that_cannot_sleep),
	{}
};

IRONHEAP_SUITE(fragmented_memory, cases);
