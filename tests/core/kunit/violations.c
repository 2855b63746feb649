// SPDX-License-Identifier: GPL-2.0
/* Each case makes one mistake, and checks the report and the heap. */

#include <linux/ratelimit.h>
#include <linux/smp.h>
#include <linux/vmalloc.h>

#include "fixture.h"

#define SIZE 96

/* A slot that went into the cache twice would come out twice. */
static void expect_consistent(struct kunit *test, struct kmem_cache *s,
			      unsigned long live)
{
	void **objects = alloc_many(test, s, MANY);

	expect_disjoint(test, objects, MANY, SIZE);
	free_many(s, objects, MANY);
	KUNIT_EXPECT_EQ(test, live_objects(s), live);
}

static void double_free(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	unsigned long before = violation_count(test, "double_free");
	void *object = must_alloc(test, s);

	kmem_cache_free(s, object);
	blamed_cache_free(s, object);
	expect_report(test, "double free in cache victim", object, "blamed_cache_free");
	blamed_kfree(object);
	expect_report(test, "double free in cache victim", object, "blamed_kfree");
	KUNIT_EXPECT_EQ(test, violation_count(test, "double_free"), before + 2);
	expect_consistent(test, s, 0);
}

static void double_free_after_many_frees(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void **objects = alloc_many(test, s, MANY);

	/* The first has a live neighbour, so its slab stays. */
	expect_disjoint(test, objects, MANY, SIZE);
	kmem_cache_free(s, objects[0]);
	free_many(s, objects + 2, MANY - 2);
	kmem_cache_shrink(s);

	blamed_kfree(objects[0]);
	expect_report(test, "double free in cache victim", objects[0], "blamed_kfree");
	expect_consistent(test, s, 1);
	kmem_cache_free(s, objects[1]);
}

static void double_free_after_the_slab_has_gone(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void *object = must_alloc(test, s);
	struct folio *folio = virt_to_folio(object);

	/* Keeps the page from becoming another cache's slab. */
	folio_get(folio);
	kmem_cache_free(s, object);
	KUNIT_EXPECT_EQ(test, kmem_cache_shrink(s), 0);

	blamed_cache_free(s, object);
	expect_report(test, temporal_enabled() ? "double free in cache victim" :
						 "foreign free in cache victim",
		      object, "blamed_cache_free");
	folio_put(folio);
}

static void free_here(void *object)
{
	blamed_kfree(object);
}

static void double_free_on_another_cpu(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	unsigned int other = second_cpu(test);
	void *object = must_alloc(test, s);

	smp_call_function_single(0, free_here, object, true);
	smp_call_function_single(other, free_here, object, true);
	expect_report(test, "double free in cache victim", object, "blamed_kfree");
	expect_consistent(test, s, 0);
}

static void double_free_on_all_cpus_at_once(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	unsigned long before = violation_count(test, "double_free");
	const unsigned int rounds = 100;

	second_cpu(test);
	for (unsigned int round = 0; round < rounds; round++)
		on_each_cpu(free_here, must_alloc(test, s), true);

	KUNIT_EXPECT_EQ(test, violation_count(test, "double_free") - before,
			rounds * (num_online_cpus() - 1));
	KUNIT_EXPECT_GT(test, claim_reports(), 0);
	expect_consistent(test, s, 0);
}

static void double_free_within_a_bulk(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void **objects = alloc_many(test, s, 3);
	void *twice[] = { objects[0], objects[1], objects[0], objects[2] };

	kmem_cache_free_bulk(s, ARRAY_SIZE(twice), twice);
	expect_report(test, "double free in cache victim", objects[0], __func__);
	expect_consistent(test, s, 0);
}

static void interior_free(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	unsigned long before = violation_count(test, "interior_free");
	void *object = must_alloc(test, s);

	blamed_cache_free(s, object + 8);
	expect_report(test, "interior free in cache victim at offset 8",
		      object + 8, "blamed_cache_free");
	blamed_kfree(object + SIZE - 1);
	expect_report(test, "interior free in cache victim at offset 95",
		      object + SIZE - 1, "blamed_kfree");
	KUNIT_EXPECT_EQ(test, violation_count(test, "interior_free"), before + 2);
	expect_consistent(test, s, 1);
	kmem_cache_free(s, object);
}

static void foreign_free(struct kunit *test)
{
	static long in_module;
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	unsigned long before = violation_count(test, "foreign_free");
	unsigned long page = __get_free_page(GFP_KERNEL);
	void *object = must_alloc(test, s);
	struct slab *slab = virt_to_slab(object);
	void *after_last_slot = slab_start(object) + slab->objects * SIZE;
	void *in_vmalloc = vmalloc(1);
	long on_stack;
	void *foreign[] = {
		&on_stack, &in_module, (void *)&jiffies, (void *)page, in_vmalloc,
		after_last_slot, s, s->ironheap, (void *)PAGE_SIZE, ERR_PTR(-ENOMEM),
		LIST_POISON1,
	};

	KUNIT_ASSERT_LT(test, slab->objects * SIZE, slab_size(slab));
	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++) {
		blamed_kfree(foreign[i]);
		expect_report(test, "foreign free in no cache", foreign[i], "blamed_kfree");
	}
	KUNIT_EXPECT_EQ(test, violation_count(test, "foreign_free") - before,
			ARRAY_SIZE(foreign));
	KUNIT_EXPECT_EQ(test, page_count(virt_to_page((void *)page)), 1);
	free_page(page);
	vfree(in_vmalloc);
	kmem_cache_free(s, object);
}

static void never_allocated_free(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	unsigned long before = violation_count(test, "never_allocated_free");
	void *object = must_alloc(test, s);
	void *first = slab_start(object);
	void *neighbour = object == first ? first + SIZE : first;

	blamed_kfree(neighbour);
	expect_report(test, "never-allocated free in cache victim", neighbour, "blamed_kfree");
	KUNIT_EXPECT_EQ(test, violation_count(test, "never_allocated_free"), before + 1);
	expect_consistent(test, s, 1);
	kmem_cache_free(s, object);
}

static void wrong_cache_free(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	struct kmem_cache *other = test_cache(test, "other", SIZE, 0);
	unsigned long before = violation_count(test, "wrong_cache_free");
	void *object = must_alloc(test, s);

	blamed_cache_free(other, object);
	expect_report(test, "wrong-cache free in cache other of an object from victim",
		      object, "blamed_cache_free");
	KUNIT_EXPECT_EQ(test, violation_count(test, "wrong_cache_free"), before + 1);
	expect_consistent(test, s, 1);
	expect_consistent(test, other, 0);
	kmem_cache_free(s, object);
}

static void mistakes_with_a_large_object(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void *object = kmalloc(4 * PAGE_SIZE, GFP_KERNEL);
	struct folio *folio;

	KUNIT_ASSERT_NOT_NULL(test, object);
	blamed_kfree(object + PAGE_SIZE);
	expect_report(test, "interior free in cache kmalloc-large at offset 4096",
		      object + PAGE_SIZE, "blamed_kfree");
	blamed_cache_free(s, object);
	expect_report(test, "wrong-cache free in cache victim of an object from kmalloc-large",
		      object, "blamed_cache_free");

	folio = virt_to_folio(object);
	folio_get(folio);
	kfree(object);
	blamed_kfree(object);
	expect_report(test, temporal_enabled() ? "double free in cache kmalloc-large" :
						 "foreign free in no cache",
		      object, "blamed_kfree");
	if (temporal_enabled())
		finish_deferred_frees();
	KUNIT_EXPECT_EQ(test, folio_ref_count(folio), 1);
	folio_put(folio);
}

/* Under init_on_free, the wipe of a valid free would reach the live object. */
static void refused_free_leaves_the_object_alone(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void *object = must_alloc(test, s);

	memset(object, 0xa5, SIZE);
	kfree(object + 8);
	kfree_sensitive(object + 8);
	KUNIT_EXPECT_EQ(test, claim_reports(), 2);
	KUNIT_EXPECT_NULL(test, memchr_inv(object, 0xa5, SIZE));
	kmem_cache_free(s, object);
}

static void krealloc_does_not_revive_a_freed_object(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void *object = must_alloc(test, s);
	void *again;

	kmem_cache_free(s, object);
	again = krealloc(object, 8, GFP_KERNEL);
	KUNIT_EXPECT_PTR_NE(test, again, object);
	expect_report(test, "double free in cache victim", object, "krealloc_noprof");
	kfree(again);
}

static void reports_are_limited_and_all_counted(struct kunit *test)
{
	unsigned long before = violation_count(test, "foreign_free");
	const unsigned int mistakes = 1000;
	unsigned int logged = 0;

	for (unsigned int i = 0; i < mistakes; i++)
		blamed_kfree(&logged);
	logged = claim_reports();
	KUNIT_EXPECT_GE(test, logged, DEFAULT_RATELIMIT_BURST);
	KUNIT_EXPECT_LT(test, logged, mistakes / 10);
	KUNIT_EXPECT_EQ(test, violation_count(test, "foreign_free"), before + mistakes);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(double_free),
	KUNIT_CASE(double_free_after_many_frees),
	KUNIT_CASE(double_free_after_the_slab_has_gone),
	KUNIT_CASE(double_free_on_another_cpu),
	KUNIT_CASE(double_free_on_all_cpus_at_once),
	KUNIT_CASE(double_free_within_a_bulk),
	KUNIT_CASE(interior_free),
	KUNIT_CASE(foreign_free),
	KUNIT_CASE(never_allocated_free),
	KUNIT_CASE(wrong_cache_free),
	KUNIT_CASE(mistakes_with_a_large_object),
	KUNIT_CASE(refused_free_leaves_the_object_alone),
	KUNIT_CASE(krealloc_does_not_revive_a_freed_object),
	KUNIT_CASE(reports_are_limited_and_all_counted),
	{}
};

IRONHEAP_SUITE(ironheap_violations, cases);
