// SPDX-License-Identifier: GPL-2.0
/* Each slab and each large object lies between unmapped pages, with temporal or without. */

#include <linux/mm.h>

#include "../core/logged.h"
#include "strays.h"

/* With its padding, the cache records who allocates. */
#define SIZE	60

static const size_t slot_sizes[] = { 8, 192, 1000, PAGE_SIZE, 5000, 12000, SZ_32K, SZ_128K };
static const size_t large_sizes[] = { KMALLOC_MAX_CACHE_SIZE + 1, SZ_64K, 100000, SZ_2M, SZ_4M };

static void describe_size(const size_t *size, char *text)
{
	snprintf(text, KUNIT_PARAM_DESC_SIZE, "%zu bytes", *size);
}

KUNIT_ARRAY_PARAM(slot, slot_sizes, describe_size);
KUNIT_ARRAY_PARAM(large, large_sizes, describe_size);

/* Of the slab or the large object, in the same mapping. */
static void *end_of(const void *object)
{
	return slab_start(object) + folio_size(virt_to_folio(object));
}

static bool is_guarded(const void *object)
{
	const void *start = slab_start(object), *end = end_of(object);

	return !can_read(start - 1) && can_read(start) && can_read(end - 1) && !can_read(end);
}

/* Also back from the page, as a driver goes. */
static bool converts(u8 *address)
{
	phys_addr_t physical = slow_virt_to_phys(address);
	u8 *direct = page_address(virt_to_page(address)) + offset_in_page(address);

	WRITE_ONCE(*address, 0x3c);
	return virt_addr_valid(address) && !is_vmalloc_addr(address) && __pa(address) == physical &&
	       direct != address && __pa(direct) == physical && READ_ONCE(*direct) == 0x3c;
}

static void slabs_are_guarded(struct kunit *test)
{
	const size_t size = *(const size_t *)test->param_value;
	struct kmem_cache *s = test_cache(test, "guarded", size, 0);
	/* Beyond the small first slabs, and through several runs of cells. */
	const size_t count = min_t(size_t, MANY, SZ_4M / size);
	void **objects = alloc_many(test, s, count);
	size_t unguarded = 0, unconverted = 0;

	for (size_t i = 0; i < count; i++) {
		unguarded += !is_guarded(objects[i]);
		unconverted += !converts(objects[i]) || !converts(objects[i] + size - 1);
	}
	KUNIT_EXPECT_EQ(test, unguarded, 0);
	KUNIT_EXPECT_EQ(test, unconverted, 0);
	free_many(s, objects, count);
}

static void large_objects_are_guarded(struct kunit *test)
{
	const size_t size = *(const size_t *)test->param_value;

	for (size_t i = 0; i < min_t(size_t, 64, SZ_8M / size); i++) {
		void *object = kunit_kmalloc(test, size, GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, object);
		KUNIT_ASSERT_TRUE(test, is_guarded(object));
		KUNIT_ASSERT_TRUE(test, converts(object) && converts(object + size - 1));
	}
}

static void expect_overrun(struct kunit *test, const char *cache, void *object, void *address)
{
	unsigned long before = violation_count(test, "out_of_bounds");
	char text[96];

	for (int is_write = 0; is_write < 2; is_write++) {
		expect_fault(test, address, is_write);
		snprintf(text, sizeof(text), "out of bounds in cache %s: a %s at offset %td", cache,
			 is_write ? "write" : "read", address - object);
		expect_report(test, text, object, "stray_access");
	}
	KUNIT_EXPECT_EQ(test, violation_count(test, "out_of_bounds"), before + 2);
}

static void overrun_names_the_nearest_live_object(struct kunit *test)
{
	struct watch *allocated = watch_log(test, "^Allocated by must_alloc+");
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void **objects = alloc_many(test, s, 8);
	void *lowest = objects[0], *highest = objects[0];

	for (size_t i = 1; i < 8; i++) {
		if (virt_to_slab(objects[i]) == virt_to_slab(objects[0])) {
			lowest = min(lowest, objects[i]);
			highest = max(highest, objects[i]);
		}
	}
	expect_overrun(test, "victim", highest, end_of(highest));
	expect_overrun(test, "victim", lowest, slab_start(lowest) - 1);
	KUNIT_EXPECT_EQ(test, claim_lines(allocated), 4);
	free_many(s, objects, 8);
}

static void overrun_names_a_large_object(struct kunit *test)
{
	void *object = kunit_kmalloc(test, SZ_64K, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, object);
	expect_overrun(test, "kmalloc-large", object, object + SZ_64K);
	expect_overrun(test, "kmalloc-large", object, object - 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(slabs_are_guarded, slot_gen_params),
	KUNIT_CASE_PARAM(large_objects_are_guarded, large_gen_params),
	KUNIT_CASE(overrun_names_the_nearest_live_object),
	KUNIT_CASE(overrun_names_a_large_object),
	{}
};

IRONHEAP_SUITE(spatial_guards, cases);
