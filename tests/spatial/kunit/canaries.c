// SPDX-License-Identifier: GPL-2.0
/*
 * A write between the requested size and the end of the slot is reported. No write here leaves
 * its slot, so none does harm without the layer. An object whose free is refused is lost for good.
 */

#include <kunit/device.h>
#include <linux/device.h>
#include <linux/kmemleak.h>

#include "../core/fixture.h"
#include "../core/logged.h"

#define FILL	0xa5

static const size_t larger_sizes[] = {
	255, 500, 1020, 1023, 2047, 4095, 4097, 8191, 8193, SZ_16K - 1, 100000,
};

/* The compiler must not know the size. */
static noinline u8 *take_buffer(struct kunit *test, size_t size, gfp_t gfp)
{
	u8 *object = kmalloc(size, gfp);

	KUNIT_ASSERT_NOT_NULL(test, object);
	kmemleak_not_leak(object);
	OPTIMIZER_HIDE_VAR(object);
	return memset(object, FILL, size);
}

static u8 *resize(struct kunit *test, u8 *old, size_t size, gfp_t gfp)
{
	u8 *object = krealloc(old, size, gfp);

	KUNIT_ASSERT_NOT_NULL(test, object);
	kmemleak_not_leak(object);
	OPTIMIZER_HIDE_VAR(object);
	return object;
}

static noinline size_t blamed_ksize(const void *object)
{
	size_t size = ksize(object);

	prevent_tail_call_optimization();
	return size;
}

struct damage {
	void *object;
	char text[96];
};

static struct damage write_at(u8 *object, size_t offset, u8 value)
{
	struct slab *slab = virt_to_slab(object);
	struct damage damage = { .object = object };

	snprintf(damage.text, sizeof(damage.text),
		 "overwritten canary in cache %s at offset %zu: %02x",
		 slab ? slab->slab_cache->name : "kmalloc-large", offset, value);
	OPTIMIZER_HIDE_VAR(object);
	WRITE_ONCE(object[offset], value);
	return damage;
}

/* Most bytes of a canary can have any value. */
static struct damage flip_at(u8 *object, size_t offset)
{
	OPTIMIZER_HIDE_VAR(object);
	return write_at(object, offset, ~READ_ONCE(object[offset]));
}

static void expect_found_by(struct kunit *test, const struct damage *damage, const char *caller)
{
	expect_report(test, damage->text, damage->object, caller);
}

static void expect_free_refused(struct kunit *test, struct damage damage)
{
	blamed_kfree(damage.object);
	expect_found_by(test, &damage, "blamed_kfree");
}

/* Unlike the log, this has no rate limit. */
static unsigned long overwritten(struct kunit *test)
{
	return violation_count(test, "overwritten_canary");
}

static void report_names_the_bytes_and_who_allocated(struct kunit *test)
{
	struct watch *allocated = watch_log(test, "^Allocated by take_buffer+");
	struct damage damage;
	u8 *object;

	object = take_buffer(test, 21, GFP_KERNEL);
	damage = write_at(object, 21, 'A');
	write_at(object, 22, 'B');
	strlcat(damage.text, " 42", sizeof(damage.text));
	expect_free_refused(test, damage);
	expect_free_refused(test, write_at(take_buffer(test, 20000, GFP_KERNEL), 20000, 'A'));
	KUNIT_EXPECT_EQ(test, claim_lines(allocated), 2);
}

static void expect_one_too_many_caught(struct kunit *test, size_t size)
{
	static const u8 strays[] = { '\0', 'A', 0xff };
	unsigned long before = overwritten(test);

	kfree(take_buffer(test, size, GFP_KERNEL));
	KUNIT_ASSERT_EQ_MSG(test, overwritten(test), before, "correct use of %zu bytes", size);
	if (kmalloc_size_roundup(size) == size)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(strays); i++)
		kfree(write_at(take_buffer(test, size, GFP_KERNEL), size, strays[i]).object);
	KUNIT_ASSERT_EQ_MSG(test, overwritten(test) - before, ARRAY_SIZE(strays), "%zu bytes", size);
}

static void one_byte_too_many_is_caught_at_every_size(struct kunit *test)
{
	for (size_t size = 1; size <= 200; size++)
		expect_one_too_many_caught(test, size);
	for (size_t i = 0; i < ARRAY_SIZE(larger_sizes); i++)
		expect_one_too_many_caught(test, larger_sizes[i]);
	KUNIT_EXPECT_GT(test, claim_reports(), 0);
}

/* The check goes by bytes, by words or by a call, as the slack grows. */
static void every_byte_of_the_slack_is_checked(struct kunit *test)
{
	static const size_t sizes[] = { 9, 101, 520, 523 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (size_t offset = sizes[i]; offset < kmalloc_size_roundup(sizes[i]); offset++) {
			unsigned long before = overwritten(test);
			u8 *object = take_buffer(test, sizes[i], GFP_KERNEL);

			flip_at(object, offset);
			blamed_ksize(object);
			kfree(object);
			KUNIT_ASSERT_EQ_MSG(test, overwritten(test), before + 1,
					    "offset %zu of %zu bytes", offset, sizes[i]);
		}
	}
	KUNIT_EXPECT_GT(test, claim_reports(), 0);
}

static void write_deep_in_the_slack_is_caught(struct kunit *test)
{
	expect_free_refused(test, write_at(take_buffer(test, 520, GFP_KERNEL), 1023, 'A'));
	expect_free_refused(test, write_at(take_buffer(test, 20000, GFP_KERNEL), 24000, 'A'));
}

/* In kmalloc-1k, that write would be in the next slot. */
static void size_that_nearly_fills_a_slot_gets_a_whole_canary(struct kunit *test)
{
	u8 *constant = kmalloc(1020, GFP_KERNEL | __GFP_NOFAIL);
	u8 *variable = take_buffer(test, 1020, GFP_KERNEL);

	kmemleak_not_leak(constant);
	KUNIT_ASSERT_EQ(test, virt_to_slab(constant)->slab_cache->object_size, SZ_2K);
	KUNIT_ASSERT_EQ(test, virt_to_slab(variable)->slab_cache->object_size, SZ_2K);
	expect_free_refused(test, flip_at(constant, 1024));
	expect_free_refused(test, flip_at(variable, 1024));
}

static void canaries_differ_and_end_a_string(struct kunit *test)
{
	u8 *one = take_buffer(test, 40, GFP_KERNEL), *other = take_buffer(test, 40, GFP_KERNEL);

	KUNIT_EXPECT_MEMNEQ(test, one + 40, other + 40, 8);
	KUNIT_EXPECT_EQ(test, strnlen(one, 64), 41);
	kfree(one);
	kfree(other);
}

static void refused_slot_is_never_handed_out_again(struct kunit *test)
{
	void **newer = kunit_kcalloc(test, MANY, sizeof(*newer), GFP_KERNEL);
	u8 *object = take_buffer(test, 100, GFP_KERNEL);
	size_t reused = 0;

	KUNIT_ASSERT_NOT_NULL(test, newer);
	expect_free_refused(test, write_at(object, 100, 'A'));
	for (size_t i = 0; i < MANY; i++) {
		newer[i] = memset(take_buffer(test, 100, GFP_KERNEL), 0, 100);
		reused += newer[i] == object;
	}
	KUNIT_EXPECT_EQ(test, reused, 0);
	KUNIT_EXPECT_NULL(test, memchr_inv(object, FILL, 100));
	kfree_bulk(MANY, newer);
}

static void ksize_gives_the_whole_slot(struct kunit *test)
{
	for (size_t size = 1; size < SZ_128K; size += size / 4 + 1) {
		u8 *object = take_buffer(test, size, GFP_KERNEL | __GFP_ZERO);
		size_t usable = ksize(object);

		KUNIT_EXPECT_EQ(test, usable, kmalloc_size_roundup(size));
		KUNIT_EXPECT_NULL(test, memchr_inv(object + size, 0, usable - size));
		memset(object, FILL, usable);
		KUNIT_EXPECT_EQ(test, ksize(object), usable);
		KUNIT_EXPECT_NULL(test, memchr_inv(object, FILL, usable));
		kfree(object);
	}
}

static void ksize_reports_once_and_the_object_can_be_freed(struct kunit *test)
{
	struct damage damage = write_at(take_buffer(test, 21, GFP_KERNEL), 21, 'A');

	KUNIT_EXPECT_EQ(test, blamed_ksize(damage.object), 32);
	expect_found_by(test, &damage, "blamed_ksize");
	kfree(damage.object);
}

static void krealloc_checks_the_canary(struct kunit *test)
{
	static const size_t new_sizes[] = { 10, 30, 300 };

	for (size_t i = 0; i < ARRAY_SIZE(new_sizes); i++) {
		struct damage damage = write_at(take_buffer(test, 21, GFP_KERNEL), 21, 'A');

		kfree(resize(test, damage.object, new_sizes[i], GFP_KERNEL));
		expect_found_by(test, &damage, "krealloc_noprof");
	}
}

static void krealloc_moves_the_canary(struct kunit *test)
{
	static const struct {
		size_t from, to;
		bool moves;
	} steps[] = {
		{ 21, 30 }, { 21, 10 }, { 32, 21 }, { 21, 300, true }, { 300, 20000, true },
		{ 20000, 30000 }, { 30000, 100 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		const size_t from = steps[i].from, to = steps[i].to;
		u8 *old = take_buffer(test, from, GFP_KERNEL), *new;

		new = resize(test, old, to, GFP_KERNEL);
		KUNIT_EXPECT_EQ(test, new != old, steps[i].moves);
		KUNIT_EXPECT_NULL(test, memchr_inv(new, FILL, min(from, to)));
		memset(new, FILL, to);
		expect_free_refused(test, write_at(new, to, 'A'));
	}
}

/* Neither an old canary nor the bytes that were given up may show. */
static void krealloc_grows_into_zeros(struct kunit *test)
{
	static const size_t sizes[] = { 21, 30, 300, 10, 200, 20000, 30000, 100, 32768 };
	const gfp_t gfp = GFP_KERNEL | __GFP_ZERO;
	u8 *object = take_buffer(test, sizes[0], gfp);

	for (size_t i = 1; i < ARRAY_SIZE(sizes); i++) {
		const size_t same = min(sizes[i - 1], sizes[i]);

		object = resize(test, object, sizes[i], gfp);
		KUNIT_EXPECT_NULL(test, memchr_inv(object, FILL, same));
		KUNIT_EXPECT_NULL(test, memchr_inv(object + same, 0, sizes[i] - same));
		memset(object, FILL, sizes[i]);
	}
	kfree(object);
}

/* It wipes the whole slot, which must neither count as an overflow nor hide one. */
static void kfree_sensitive_checks_first(struct kunit *test)
{
	struct damage damage;

	kfree_sensitive(take_buffer(test, 21, GFP_KERNEL));
	KUNIT_EXPECT_EQ(test, claim_reports(), 0);
	damage = write_at(take_buffer(test, 21, GFP_KERNEL), 21, 'A');
	kfree_sensitive(damage.object);
	expect_found_by(test, &damage, "kfree_sensitive");
}

static void bulk_free_refuses_only_what_has_overflowed(struct kunit *test)
{
	for (int names_cache = 0; names_cache < 2; names_cache++) {
		struct kmem_cache *s;
		struct damage damage;
		unsigned long live;
		void *objects[5];

		/* Nobody else uses that cache. Only without a partition is there a fast path. */
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
			objects[i] = kmalloc_noprof(3000, GFP_KERNEL | __GFP_RECLAIMABLE);
			KUNIT_ASSERT_NOT_NULL(test, objects[i]);
		}
		s = virt_to_slab(objects[0])->slab_cache;
		live = live_objects(s);
		kmemleak_not_leak(objects[2]);
		damage = write_at(objects[2], 3000, 'A');
		kmem_cache_free_bulk(names_cache ? s : NULL, ARRAY_SIZE(objects), objects);
		expect_found_by(test, &damage, __func__);
		KUNIT_EXPECT_EQ(test, live - live_objects(s), ARRAY_SIZE(objects) - 1);
	}
}

/* ksize() finds these, as a refused free would keep the cache from being destroyed. */
static void padding_of_a_named_cache_has_a_canary(struct kunit *test)
{
	struct kmem_cache *caches[] = {
		test_cache(test, "padded", 100, 0),
		test_cache(test, "aligned", 100, SLAB_HWCACHE_ALIGN),
	};

	for (size_t i = 0; i < ARRAY_SIZE(caches); i++) {
		void *objects[2] = { must_alloc(test, caches[i]) };

		/* A bulk is zeroed after its canaries are in place. */
		KUNIT_ASSERT_EQ(test, kmem_cache_alloc_bulk(caches[i], GFP_KERNEL | __GFP_ZERO, 1,
							    &objects[1]), 1);
		for (size_t j = 0; j < ARRAY_SIZE(objects); j++) {
			struct damage damage = flip_at(objects[j], caches[i]->size - 1);

			blamed_ksize(objects[j]);
			expect_found_by(test, &damage, "blamed_ksize");
		}
		free_many(caches[i], objects, ARRAY_SIZE(objects));
	}
}

static void managed_memory_has_a_canary(struct kunit *test)
{
	struct device *dev = kunit_device_register(test, "canaries");
	struct damage damage;
	struct watch *report;
	u8 *data, *object;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	data = devm_kmalloc(dev, 21, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, data);
	object = ironheap_slot_start(data);
	kmemleak_not_leak(object);
	damage = write_at(object, data + 21 - object, 'A');
	/* Which of its functions is blamed is up to the compiler. */
	report = watch_log(test, kunit_kstrdup_const(test, damage.text, GFP_KERNEL | __GFP_NOFAIL));
	devm_kfree(dev, data);
	KUNIT_EXPECT_EQ(test, claim_lines(report), 1);
	KUNIT_EXPECT_EQ(test, claim_reports(), 1);
}

static void buckets_have_canaries(struct kunit *test)
{
	/* Buckets cannot be destroyed. */
	static kmem_buckets *buckets;
	u8 *object;

	buckets = buckets ?: kmem_buckets_create("canaries", 0, 0, 0, NULL);
	KUNIT_ASSERT_NOT_NULL(test, buckets);
	object = kmem_buckets_alloc(buckets, 100, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, object);
	kmemleak_not_leak(object);
	expect_free_refused(test, write_at(object, 100, 'A'));
}

static void user_copy_stays_within_the_requested_size(struct kunit *test)
{
	static const size_t sizes[] = { 21, 1020, 20000 };

	if (!IS_ENABLED(CONFIG_HARDENED_USERCOPY))
		kunit_skip(test, "needs CONFIG_HARDENED_USERCOPY");

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const size_t size = sizes[i];
		u8 *object = take_buffer(test, size, GFP_KERNEL);

		KUNIT_EXPECT_TRUE(test, ironheap_allows_user_copy(object, size));
		KUNIT_EXPECT_FALSE(test, ironheap_allows_user_copy(object, size + 1));
		KUNIT_EXPECT_FALSE(test, ironheap_allows_user_copy(object + size, 1));
		KUNIT_EXPECT_TRUE(test, ironheap_allows_user_copy(object, ksize(object)));

		object = resize(test, object, size - 1, GFP_KERNEL);
		KUNIT_EXPECT_TRUE(test, ironheap_allows_user_copy(object, size - 1));
		KUNIT_EXPECT_FALSE(test, ironheap_allows_user_copy(object, size));
		kfree(object);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(report_names_the_bytes_and_who_allocated),
	KUNIT_CASE(one_byte_too_many_is_caught_at_every_size),
	KUNIT_CASE(every_byte_of_the_slack_is_checked),
	KUNIT_CASE(write_deep_in_the_slack_is_caught),
	KUNIT_CASE(size_that_nearly_fills_a_slot_gets_a_whole_canary),
	KUNIT_CASE(canaries_differ_and_end_a_string),
	KUNIT_CASE(refused_slot_is_never_handed_out_again),
	KUNIT_CASE(ksize_gives_the_whole_slot),
	KUNIT_CASE(ksize_reports_once_and_the_object_can_be_freed),
	KUNIT_CASE(krealloc_checks_the_canary),
	KUNIT_CASE(krealloc_moves_the_canary),
	KUNIT_CASE(krealloc_grows_into_zeros),
	KUNIT_CASE(kfree_sensitive_checks_first),
	KUNIT_CASE(bulk_free_refuses_only_what_has_overflowed),
	KUNIT_CASE(padding_of_a_named_cache_has_a_canary),
	KUNIT_CASE(managed_memory_has_a_canary),
	KUNIT_CASE(buckets_have_canaries),
	KUNIT_CASE(user_copy_stays_within_the_requested_size),
	{}
};

IRONHEAP_SUITE(spatial_canaries, cases);
