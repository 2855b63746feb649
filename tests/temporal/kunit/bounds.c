// SPDX-License-Identifier: GPL-2.0
/* Memory comes back, whatever the pattern of frees and whatever looks like a pointer. */

#include <linux/delay.h>
#include <linux/mman.h>
#include <linux/vmalloc.h>

#include "dangling.h"

#define SIZE	256
#define COUNT	512

static void statistics_follow_a_slab_to_its_end(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	unsigned long rotations, released, scans;
	void **objects = alloc_many(test, s, COUNT);

	force_rotation();
	rotations = statistic(ROTATIONS);
	released = statistic(RELEASED_BYTES);
	scans = statistic(SCANS);
	free_many(s, objects, COUNT);
	kmem_cache_shrink(s);
	KUNIT_EXPECT_GE(test, statistic(QUARANTINE_BYTES), COUNT * SIZE);

	force_rotation();
	KUNIT_EXPECT_LT(test, statistic(QUARANTINE_BYTES), COUNT * SIZE);
	KUNIT_EXPECT_GT(test, statistic(ROTATIONS), rotations);
	KUNIT_EXPECT_GE(test, statistic(RELEASED_BYTES), released + COUNT * SIZE);
	KUNIT_EXPECT_GT(test, statistic(HISTORY_BYTES), 0);

	force_scan();
	KUNIT_EXPECT_GT(test, statistic(SCANS), scans);
	KUNIT_EXPECT_GE(test, statistic(BLOCKED_PAGES), COUNT * SIZE / PAGE_SIZE);
	KUNIT_EXPECT_GT(test, statistic(LAST_SCAN_BYTES), SZ_1M);
	KUNIT_EXPECT_LT(test, statistic(LAST_SCAN_BYTES), totalram_pages() * PAGE_SIZE);
	KUNIT_EXPECT_GT(test, statistic(LAST_SCAN_ROUNDS), 1);
	KUNIT_EXPECT_GT(test, statistic(LAST_PAUSE_NS), 0);
	KUNIT_EXPECT_GE(test, statistic(LONGEST_PAUSE_NS), statistic(LAST_PAUSE_NS));
	KUNIT_EXPECT_GT(test, statistic(TABLE_BYTES), 0);
	KUNIT_EXPECT_GT(test, statistic(DEAD_LIMIT), 0);
}

static void full_quarantine_starts_a_rotation(struct kunit *test)
{
	void *first;

	force_rotation();
	first = kmalloc(SZ_64K, GFP_KERNEL | __GFP_NOFAIL);
	kfree(first);
	overfill_quarantine();
	for (int tries = 0; tries < 250 && can_read(first); tries++)
		msleep(20);
	KUNIT_EXPECT_FALSE(test, can_read(first));
}

/* Nothing is forced here. Without reuse, the slabs would come to an eighth of RAM. */
static void keeping_one_object_in_64_is_bounded(struct kunit *test)
{
	const size_t size = SZ_2K, ram = totalram_pages() * PAGE_SIZE;
	struct kmem_cache *s = test_cache(test, "sparse", size, SLAB_NOLEAKTRACE);
	const size_t pinned = min(usage_of(s).objects_per_slab, 64U) * size;
	const size_t count = ram / 8 / pinned;
	struct chain survivors = CHAIN(size);
	void *batch[64];
	size_t peak = 0;

	for (size_t i = 0; i < count; i++) {
		if (!kmem_cache_alloc_bulk(s, GFP_KERNEL, ARRAY_SIZE(batch), batch)) {
			KUNIT_FAIL(test, "out of memory, with %zu objects live", i);
			break;
		}
		chain_push(&survivors, batch[0]);
		kmem_cache_free_bulk(s, ARRAY_SIZE(batch) - 1, batch + 1);
		if (i % 16 == 0)
			peak = max_t(size_t, peak, usage_of(s).num_objs * size);
		cond_resched();
	}
	KUNIT_EXPECT_LE(test, peak, 2 * count * size + ram / 16);
	chain_free(&survivors);
}

/* Leaves COUNT dead slots among as many live ones, and their addresses only in @bytes. */
static void make_dead_slots(struct kunit *test, struct kmem_cache *s, struct chain *live,
			    void **bytes)
{
	for (size_t i = 0; i < COUNT; i++) {
		chain_push(live, must_alloc(test, s));
		bytes[i] = must_alloc(test, s);
	}
	free_many(s, bytes, COUNT);
}

static void users_bytes_block_no_slot(struct kunit *test)
{
	const size_t length = COUNT * sizeof(void *);
	struct kmem_cache_args args = { .usersize = length };
	struct kmem_cache *buffers = test_cache_args(test, "bytes", length, &args, SLAB_USER_DATA);
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void __user *user = (void __user *)kunit_vm_mmap(test, NULL, 0, length,
							 PROT_READ | PROT_WRITE,
							 MAP_PRIVATE | MAP_ANONYMOUS, 0);
	struct chain live = CHAIN(SIZE);
	size_t reused = 0;
	void **buffer;

	KUNIT_ASSERT_TRUE(test, user && access_ok(user, length));
	move_to_cpu(test, cpumask_first(cpu_online_mask));
	buffer = must_alloc(test, buffers);
	make_dead_slots(test, s, &live, buffer);
	KUNIT_EXPECT_EQ(test, copy_to_user(user, buffer, length), 0);
	force_scan();

	/* The spatial layer has had a slab made ahead of need, whose slots may come first. */
	for (size_t i = 0; i < COUNT + spatial_enabled() * usage_of(s).objects_per_slab; i++) {
		void *object = must_alloc(test, s);

		for (size_t j = 0; j < COUNT; j++)
			reused += object == buffer[j];
		chain_push(&live, object);
	}
	/* A few stay blocked by copies on stacks. */
	KUNIT_EXPECT_GT(test, reused, COUNT - COUNT / 4);
	chain_free(&live);
	kfree(buffer);
}

/* The worst that bytes in scanned memory can do: they point at every cell far and wide. */
static void pointers_keep_no_page_from_being_freed(struct kunit *test)
{
	const size_t reach = SZ_512M, step = SZ_32K, words = 2 * reach / step;
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	struct page **pages = kunit_kcalloc(test, COUNT, sizeof(*pages), GFP_KERNEL);
	void **stale, **newer, **forged;
	size_t held = 0;

	require_layer(test);
	KUNIT_ASSERT_NOT_NULL(test, pages);
	stale = alloc_many(test, s, COUNT);
	for (size_t i = 0; i < COUNT; i++)
		pages[i] = virt_to_page(stale[i]);
	forged = vmalloc_array(words, sizeof(*forged));
	KUNIT_ASSERT_NOT_NULL(test, forged);
	for (size_t i = 0; i < words; i++)
		forged[i] = stale[0] - reach + i * step;
	free_many(s, stale, COUNT);
	kmem_cache_shrink(s);
	force_scan();

	for (size_t i = 0; i < COUNT; i++) {
		struct slab *slab = virt_to_slab(page_address(pages[i]));

		held += slab && slab->slab_cache == s;
	}
	KUNIT_EXPECT_EQ(test, held, 0);

	/* No cell that is closed comes back, and allocation must still work. */
	for (int round = 0; round < 3; round++) {
		newer = alloc_many(test, s, 2 * COUNT);
		KUNIT_EXPECT_EQ(test, count_readable(newer, 2 * COUNT), 2 * COUNT);
		KUNIT_EXPECT_EQ(test, count_readable(stale, COUNT), 0);
		free_many(s, newer, 2 * COUNT);
		close_dead_slabs(s);
	}
	memzero_explicit(forged, words * sizeof(*forged));
	vfree(forged);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(statistics_follow_a_slab_to_its_end),
	KUNIT_CASE(full_quarantine_starts_a_rotation),
	KUNIT_CASE_SLOW(keeping_one_object_in_64_is_bounded),
	KUNIT_CASE(users_bytes_block_no_slot),
	KUNIT_CASE(pointers_keep_no_page_from_being_freed),
	{}
};

IRONHEAP_SUITE(temporal_bounds, cases);
