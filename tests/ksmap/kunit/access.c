// SPDX-License-Identifier: GPL-2.0
/* Every way to protected memory but the gate is shut. */

#include <linux/delay.h>
#include <linux/mm.h>
#include <asm/pkru.h>

#include "protected.h"

#define SIZE 64

noinline bool stray_read(const void *address)
{
	u8 byte;

	__get_kernel_nofault(&byte, address, u8, blocked);
	return true;
blocked:
	return false;
}

noinline bool stray_write(const void *address, u8 value)
{
	__put_kernel_nofault((void *)address, &value, u8, blocked);
	return true;
blocked:
	return false;
}

void expect_blocked_write(struct kunit *test, const char *cache, const void *address)
{
	char text[96];

	snprintf(text, sizeof(text), "blocked access in %s: a write", cache);
	KUNIT_EXPECT_FALSE(test, stray_write(address, 0));
	expect_report(test, text, address, "stray_write");
}

/* Only the gate's tables may have a hidden page, but each protected page says where it is. */
static void *direct_map_of(struct kunit *test, const void *address)
{
	for (unsigned long pfn = 0; pfn < node_end_pfn(nr_node_ids - 1); pfn++) {
		if (pfn_valid(pfn) &&
		    page_private(pfn_to_page(pfn)) == ~((unsigned long)address & PAGE_MASK))
			return pfn_to_kaddr(pfn) + offset_in_page(address);
	}
	KUNIT_FAIL_AND_ABORT(test, "no page is mapped there");
	return NULL;
}

static void no_mapping_can_be_written(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "secret", SIZE, SLAB_KSMAP);
	u8 *object;

	need_ksmap(test);
	object = must_alloc(test, s);
	KUNIT_EXPECT_EQ(test, ksmap_set(s, *object, 7), 0);

	expect_blocked_write(test, "cache secret", object);
	expect_blocked_write(test, "cache secret", writable_of(object));
	expect_blocked_write(test, "cache secret", direct_map_of(test, object));
	KUNIT_EXPECT_EQ(test, READ_ONCE(*object), 7);
	KUNIT_EXPECT_EQ(test, READ_ONCE(*(u8 *)direct_map_of(test, object)), 7);
	kmem_cache_free(s, object);
}

static void an_ordinary_object_can_be_written(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "plain", SIZE, 0);
	u8 *object = must_alloc(test, s);

	KUNIT_EXPECT_FALSE(test, ksmap_protects(s));
	KUNIT_EXPECT_TRUE(test, stray_write(object, 7));
	KUNIT_EXPECT_EQ(test, *object, 7);
	kmem_cache_free(s, object);
}

static void no_mapping_of_a_hidden_object_can_be_read(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "secret", SIZE, SLAB_KSMAP | SLAB_KSMAP_HIDDEN);
	u64 *object, seen = 0;

	need_ksmap(test);
	object = must_alloc(test, s);
	KUNIT_EXPECT_EQ(test, ksmap_set(s, object[1], 0xfeed), 0);

	KUNIT_EXPECT_FALSE(test, stray_read(object));
	KUNIT_EXPECT_FALSE(test, stray_read(writable_of(object)));
	KUNIT_EXPECT_FALSE(test, stray_read(direct_map_of(test, object)));
	KUNIT_EXPECT_EQ(test, ksmap_read(s, &seen, &object[1], sizeof(seen)), 0);
	KUNIT_EXPECT_EQ(test, seen, 0xfeed);
	kmem_cache_free(s, object);
}

static void expect_metadata(struct kunit *test, slab_flags_t flags, bool protected)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, flags);
	void *object;

	/* The second allocation makes this CPU's sheaf. */
	migrate_disable();
	kmem_cache_free(s, must_alloc(test, s));
	object = must_alloc(test, s);
	for (enum ironheap_part part = IRONHEAP_GEOMETRY; part <= IRONHEAP_NODE; part++) {
		u8 *place = ironheap_metadata_of(object, part);

		KUNIT_ASSERT_NOT_NULL(test, place);
		if (protected)
			expect_blocked_write(test, "no cache", place);
		else
			KUNIT_EXPECT_FALSE(test, ksmap_contains(place));
	}
	migrate_enable();
	kmem_cache_free(s, object);
}

static void a_protected_cache_has_protected_metadata(struct kunit *test)
{
	need_ksmap(test);
	expect_metadata(test, SLAB_KSMAP, true);
}

static void other_metadata_is_protected_only_with_all(struct kunit *test)
{
	expect_metadata(test, 0, !strcmp(ironheap_ksmap_mode(), "all"));
}

static void the_buddy_and_the_records_are_protected(struct kunit *test)
{
	need_ksmap(test);
	expect_blocked_write(test, "no cache", PTR_ALIGN_DOWN((void *)current_cred(), PMD_SIZE));
	expect_blocked_write(test, "cache ksmap_record", ksmap_record_at(&current->ksmap_record));
}

/* Any program can deny itself key 0, which the writable mapping has, and enter the kernel. */
static void the_gate_works_while_key_0_is_denied(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "secret", SIZE, SLAB_KSMAP);
	u32 rights, denied, after;
	struct cred *cred;
	u64 *object;

	need_smap_gate(test);
	if (!cpu_feature_enabled(X86_FEATURE_OSPKE))
		kunit_skip(test, "needs protection keys");
	rights = rdpkru();
	denied = rights | PKRU_AD_BIT | PKRU_WD_BIT;
	wrpkru(denied);
	object = kmem_cache_alloc(s, GFP_KERNEL);
	cred = prepare_creds();
	if (object)
		ksmap_set(s, *object, 42);
	put_cred(cred);
	msleep(20);
	after = rdpkru();
	wrpkru(rights);

	KUNIT_EXPECT_NOT_NULL(test, cred);
	KUNIT_EXPECT_EQ(test, after, denied);
	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_EXPECT_EQ(test, *object, 42);
	kmem_cache_free(s, object);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(no_mapping_can_be_written),
	KUNIT_CASE(an_ordinary_object_can_be_written),
	KUNIT_CASE(no_mapping_of_a_hidden_object_can_be_read),
	KUNIT_CASE(a_protected_cache_has_protected_metadata),
	KUNIT_CASE(other_metadata_is_protected_only_with_all),
	KUNIT_CASE(the_buddy_and_the_records_are_protected),
	KUNIT_CASE(the_gate_works_while_key_0_is_denied),
	{}
};

IRONHEAP_SUITE(ksmap_access, cases);
