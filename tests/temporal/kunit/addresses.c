// SPDX-License-Identifier: GPL-2.0
/* An alias works wherever an address in the direct map does. */

#include <linux/mman.h>
#include <linux/scatterlist.h>

#include "dangling.h"

static const size_t sizes[] = { 8, 192, PAGE_SIZE, KMALLOC_MAX_CACHE_SIZE, LARGE, SZ_4M };

static void describe_size(const size_t *size, char *text)
{
	snprintf(text, KUNIT_PARAM_DESC_SIZE, "%zu bytes", *size);
}

KUNIT_ARRAY_PARAM(size, sizes, describe_size);

static void expect_converted(struct kunit *test, u8 *address)
{
	phys_addr_t physical = slow_virt_to_phys(address);
	struct scatterlist entry;

	KUNIT_EXPECT_TRUE(test, ironheap_is_alias((unsigned long)address));
	KUNIT_EXPECT_TRUE(test, virt_addr_valid(address));
	KUNIT_EXPECT_FALSE(test, is_vmalloc_addr(address));
	KUNIT_ASSERT_EQ(test, virt_to_phys(address), physical);
	KUNIT_EXPECT_EQ(test, page_to_pfn(virt_to_page(address)), PHYS_PFN(physical));
	KUNIT_EXPECT_FALSE(test, ironheap_is_alias((unsigned long)phys_to_virt(physical)));

	sg_init_one(&entry, address, 1);
	KUNIT_EXPECT_EQ(test, sg_phys(&entry), physical);
	WRITE_ONCE(*address, 0x3c);
	KUNIT_EXPECT_EQ(test, READ_ONCE(*(u8 *)sg_virt(&entry)), 0x3c);
}

static void alias_converts(struct kunit *test)
{
	size_t size = *(const size_t *)test->param_value;
	u8 *object = kunit_kmalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, object);
	expect_converted(test, object);
	expect_converted(test, object + size - 1);
	KUNIT_EXPECT_PTR_EQ(test, ironheap_slot_start(object + size - 1), object);
}

static void live_object_is_freed_through_the_direct_map(struct kunit *test)
{
	size_t size = *(const size_t *)test->param_value;
	void *object = kmalloc(size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_EXPECT_PTR_NE(test, direct_address(object), object);
	KUNIT_EXPECT_EQ(test, ksize(direct_address(object)), size);
	kfree(direct_address(object));
	KUNIT_EXPECT_EQ(test, ksize(object), 0);
}

static void bad_free_through_the_direct_map_is_refused(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", 96, 0);
	void *dead = must_alloc(test, s), *live = must_alloc(test, s);

	kmem_cache_free(s, direct_address(dead));
	kmem_cache_free(s, direct_address(dead));
	kmem_cache_free(s, direct_address(live) + 8);
	KUNIT_EXPECT_EQ(test, claim_reports(), 2);
	KUNIT_EXPECT_EQ(test, live_objects(s), 1);
	kmem_cache_free(s, live);
}

static void user_copy_works_at_both_addresses(struct kunit *test)
{
	size_t size = *(const size_t *)test->param_value, length = min_t(size_t, size, 100);
	u8 *object = kunit_kmalloc(test, size, GFP_KERNEL), *end = object + size - length;
	void __user *user = (void __user *)kunit_vm_mmap(test, NULL, 0, PAGE_SIZE,
							 PROT_READ | PROT_WRITE,
							 MAP_PRIVATE | MAP_ANONYMOUS, 0);

	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_ASSERT_TRUE(test, user && access_ok(user, PAGE_SIZE));
	for (int direct = 0; direct < 2; direct++) {
		void *address = direct ? direct_address(end) : end;

		memset(end, 0x70 + direct, length);
		KUNIT_EXPECT_EQ(test, copy_to_user(user, address, length), 0);
		memset(end, 0, length);
		KUNIT_EXPECT_EQ(test, copy_from_user(address, user, length), 0);
		KUNIT_EXPECT_NULL(test, memchr_inv(end, 0x70 + direct, length));
		if (IS_ENABLED(CONFIG_HARDENED_USERCOPY) && size < LARGE)
			KUNIT_EXPECT_FALSE(test, ironheap_allows_user_copy(address, length + 1));
	}
}

/* The grace period that frees a table of the windows waits for this. */
static unsigned int aliases_of(const struct page *page)
{
	unsigned int aliases = 0, level;

	guard(rcu)();
	for (unsigned long address = ironheap_windows.start; ironheap_is_alias(address);
	     address = (address | ~page_level_mask(level)) + 1) {
		pte_t *place = lookup_address(address, &level);
		pte_t entry = place ? ptep_get(place) : __pte(0);

		aliases += pte_present(entry) && pte_pfn(entry) == page_to_pfn(page);
	}
	return aliases;
}

/* A full alias of RAM would be a way round every other mapping's protection. */
static void no_window_maps_a_raw_page(struct kunit *test)
{
	void *object = kmalloc(LARGE, GFP_KERNEL | __GFP_NOFAIL);
	struct page *page = virt_to_page(object);

	KUNIT_EXPECT_EQ(test, aliases_of(page), 1);
	get_page(page);
	kfree(object);
	force_rotation();
	KUNIT_EXPECT_EQ(test, aliases_of(page), 0);
	put_page(page);

	page = alloc_page(GFP_KERNEL | __GFP_NOFAIL);
	KUNIT_EXPECT_EQ(test, aliases_of(page), 0);
	__free_page(page);
}

/* Or a device that is given a dangling pointer would reach the page's next user. */
static void closed_alias_leads_to_no_ram(struct kunit *test)
{
	void *object = kmalloc(LARGE, GFP_KERNEL | __GFP_NOFAIL);

	OPTIMIZER_HIDE_VAR(object);
	kfree(object);
	force_rotation();
	KUNIT_EXPECT_FALSE(test, virt_addr_valid(object));
	KUNIT_EXPECT_GE(test, virt_to_phys(object), __pa(high_memory - 1) + 1);
}

/* Drivers translate the end of a buffer too. */
static void gap_follows_each_block(struct kunit *test)
{
	/* Enough for several page tables, and so for every place in a cell. */
	for (int i = 0; i < 96; i++) {
		void *object = kunit_kmalloc(test, LARGE, GFP_KERNEL | __GFP_NOFAIL);

		KUNIT_EXPECT_FALSE(test, can_read(object + LARGE));
		KUNIT_EXPECT_EQ(test, virt_to_phys(object + LARGE), virt_to_phys(object) + LARGE);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(alias_converts, size_gen_params),
	KUNIT_CASE_PARAM(live_object_is_freed_through_the_direct_map, size_gen_params),
	KUNIT_CASE(bad_free_through_the_direct_map_is_refused),
	KUNIT_CASE_PARAM(user_copy_works_at_both_addresses, size_gen_params),
	KUNIT_CASE(no_window_maps_a_raw_page),
	KUNIT_CASE(closed_alias_leads_to_no_ram),
	KUNIT_CASE(gap_follows_each_block),
	{}
};

IRONHEAP_SUITE(temporal_addresses, cases);
