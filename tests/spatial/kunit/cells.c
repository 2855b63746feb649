// SPDX-License-Identifier: GPL-2.0
/* The windows as this layer keeps them, which it does only without temporal. */

#include <linux/delay.h>
#include <linux/smp.h>
#include <linux/vmalloc.h>

#include "../../spatial/internal.h"
#include "strays.h"

#define SIZE		SZ_64K
#define BATCH		32
/* For each CPU, so much is released between two flushes. */
#define FLUSHED_AT	SZ_16M
/* So many bytes of slabs take one byte of page tables. */
#define PER_TABLE_BYTE	240

static void needs_own_windows(struct kunit *test)
{
	if (temporal_enabled())
		kunit_skip(test, "needs ironheap.temporal=off");
}

struct batch {
	void *objects[BATCH];
	unsigned long stamp;
	atomic_t wrong;
};

/* By the direct map, so that a stale entry of a TLB would lead to another stamp. */
static void stamp_pages(struct batch *batch)
{
	for (size_t i = 0; i < BATCH; i++) {
		for (size_t offset = 0; offset < SIZE; offset += PAGE_SIZE) {
			unsigned long *word = direct_address(batch->objects[i] + offset);

			WRITE_ONCE(*word, batch->stamp + i * SIZE + offset);
		}
	}
}

static void check_pages(void *data)
{
	struct batch *batch = data;

	for (size_t i = 0; i < BATCH; i++) {
		for (size_t offset = 0; offset < SIZE; offset += PAGE_SIZE) {
			unsigned long *word = batch->objects[i] + offset;

			if (READ_ONCE(*word) != batch->stamp + i * SIZE + offset)
				atomic_inc(&batch->wrong);
		}
	}
}

static void churn_keeps_the_tables_bounded(struct kunit *test)
{
	const size_t total = 12UL * FLUSHED_AT * nr_cpu_ids, before = spatial_table_bytes();
	struct batch batch = {};

	needs_own_windows(test);
	KUNIT_ASSERT_GT(test, before, 0);
	for (; batch.stamp < total; batch.stamp += BATCH * SIZE) {
		for (size_t i = 0; i < BATCH; i++) {
			batch.objects[i] = kmalloc(SIZE, GFP_KERNEL);
			KUNIT_ASSERT_NOT_NULL(test, batch.objects[i]);
		}
		stamp_pages(&batch);
		on_each_cpu(check_pages, &batch, true);
		/* In the order of allocation, so that few pages get their last address back. */
		for (size_t i = 0; i < BATCH; i++)
			kfree(batch.objects[i]);
		/* The flush is a worker's. */
		usleep_range(1000, 2000);
	}
	KUNIT_EXPECT_EQ(test, atomic_read(&batch.wrong), 0);
	KUNIT_EXPECT_LT(test, spatial_table_bytes() - before, total / PER_TABLE_BYTE / 2);
}

struct census {
	void *address;
	atomic_t readers;
};

static void count_here(void *data)
{
	struct census *census = data;

	atomic_add(can_read(census->address), &census->readers);
}

/* This also puts the address in each CPU's TLB. */
static unsigned int cpus_that_read(void *address)
{
	struct census census = { .address = address };

	on_each_cpu(count_here, &census, true);
	return atomic_read(&census.readers);
}

/* Linux calls it before it changes the attributes of a page. */
static void vm_unmap_aliases_flushes_released_slabs(struct kunit *test)
{
	void *object;

	needs_own_windows(test);
	/* Nobody else allocates so much, and so none gets the address meanwhile. */
	object = kmalloc(SZ_1M, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_EXPECT_EQ(test, cpus_that_read(object), num_online_cpus());
	blamed_kfree(object);
	KUNIT_EXPECT_FALSE(test, virt_addr_valid(object));
	vm_unmap_aliases();
	KUNIT_EXPECT_EQ(test, cpus_that_read(object), 0);
}

static void fault_far_from_any_slab_names_no_cache(struct kunit *test)
{
	void *object, *far;

	needs_own_windows(test);
	object = kunit_kmalloc(test, SIZE, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, object);
	/* The gap is as large as the object. */
	far = object + SIZE + SIZE / 2;
	expect_fault(test, far, true);
	expect_report(test, "blocked access in no cache: a write between slabs", far,
		      "stray_access");
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(churn_keeps_the_tables_bounded),
	KUNIT_CASE(vm_unmap_aliases_flushes_released_slabs),
	KUNIT_CASE(fault_far_from_any_slab_names_no_cache),
	{}
};

IRONHEAP_SUITE(spatial_cells, cases);
