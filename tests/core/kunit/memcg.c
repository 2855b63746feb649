// SPDX-License-Identifier: GPL-2.0
/* Charges to the memory cgroup of the task that loaded the module. */

#include <linux/ironheap_debts.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

#include "fixture.h"

#define SIZE 1024

static struct mem_cgroup *loader;

/* Unlike the cases, this runs in the loading task. */
static int find_loader(struct kunit_suite *suite)
{
	loader = get_mem_cgroup_from_mm(current->mm);
	return 0;
}

static void put_loader(struct kunit_suite *suite)
{
	mem_cgroup_put(loader);
}

static void act_for_loader(struct kunit *test)
{
	if (!memcg_kmem_online() || !loader || !parent_mem_cgroup(loader))
		kunit_skip(test, "must be loaded from a memory cgroup other than the root");
	set_active_memcg(loader);
}

static struct slabobj_ext *extension_of(void *object)
{
	struct slab *slab = virt_to_slab(object);
	struct slabobj_ext *exts = slab_obj_exts(slab);

	return exts ? exts + (object - slab_start(object)) / SIZE : NULL;
}

static bool is_charged(void *object)
{
	struct slabobj_ext *ext = extension_of(object);

	return ext && ext->objcg && !temporal_is_debt(ext) && ext->objcg->memcg == loader;
}

static long charged_bytes(void)
{
	return page_counter_read(&loader->memory) * PAGE_SIZE;
}

static void accounted_cache_charges_and_uncharges(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "charged", SIZE, SLAB_ACCOUNT);
	/* Each CPU keeps some of the charge in stock. */
	const long stock = num_online_cpus() * 2 * MEMCG_CHARGE_BATCH * PAGE_SIZE;
	void **objects;
	long before;

	act_for_loader(test);
	before = charged_bytes();
	objects = alloc_many(test, s, 2 * MANY);
	for (size_t i = 0; i < 2 * MANY; i++)
		KUNIT_ASSERT_TRUE(test, is_charged(objects[i]));
	KUNIT_EXPECT_GT(test, charged_bytes() - before, 2 * MANY * SIZE - stock);
	KUNIT_EXPECT_NULL(test, virt_to_slab(extension_of(objects[0])));

	free_many(s, objects, 2 * MANY);
	KUNIT_EXPECT_LT(test, charged_bytes() - before, stock);
}

static void only_what_is_asked_for_is_charged(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "optional", SIZE, 0);
	void *plain, *asked[8];

	act_for_loader(test);
	plain = must_alloc(test, s);
	KUNIT_ASSERT_EQ(test, kmem_cache_alloc_bulk(s, GFP_KERNEL_ACCOUNT, 8, asked), 8);
	KUNIT_EXPECT_FALSE(test, is_charged(plain));
	for (size_t i = 0; i < 8; i++)
		KUNIT_EXPECT_TRUE(test, is_charged(asked[i]));

	kmem_cache_free_bulk(s, 8, asked);
	KUNIT_EXPECT_FALSE(test, is_charged(asked[0]));

	KUNIT_EXPECT_TRUE(test, kmem_cache_charge(plain, GFP_KERNEL));
	KUNIT_EXPECT_TRUE(test, is_charged(plain));
	kmem_cache_free(s, plain);
	KUNIT_EXPECT_FALSE(test, is_charged(plain));
}

static void large_objects_are_charged(struct kunit *test)
{
	void *at_once, *later;

	act_for_loader(test);
	at_once = kunit_kmalloc(test, SZ_64K, GFP_KERNEL_ACCOUNT);
	later = kunit_kmalloc(test, SZ_64K, GFP_KERNEL);
	KUNIT_EXPECT_TRUE(test, folio_memcg_kmem(virt_to_folio(at_once)));
	KUNIT_EXPECT_FALSE(test, folio_memcg_kmem(virt_to_folio(later)));
	KUNIT_EXPECT_TRUE(test, kmem_cache_charge(later, GFP_KERNEL));
	KUNIT_EXPECT_TRUE(test, folio_memcg_kmem(virt_to_folio(later)));
}

/* Even if the pages then wait in the temporal layer's quarantine. */
static void large_object_is_uncharged_at_its_free(struct kunit *test)
{
	/* Each CPU keeps some of the charge in stock. */
	const long stock = num_online_cpus() * 2 * MEMCG_CHARGE_BATCH * PAGE_SIZE;
	void *objects[2];
	long before;

	act_for_loader(test);
	finish_deferred_frees();
	before = charged_bytes();
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		objects[i] = kmalloc(SZ_4M, GFP_KERNEL_ACCOUNT);
	KUNIT_EXPECT_GT(test, charged_bytes() - before, SZ_8M - stock);
	kfree_bulk(ARRAY_SIZE(objects), objects);
	KUNIT_EXPECT_LT(test, charged_bytes() - before, stock);
}

static void refused_free_does_not_uncharge(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "charged", SIZE, SLAB_ACCOUNT);
	void *object;

	act_for_loader(test);
	object = must_alloc(test, s);
	kfree(object + 8);
	KUNIT_EXPECT_EQ(test, claim_reports(), 1);
	KUNIT_EXPECT_TRUE(test, is_charged(object));
	kfree(object);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(accounted_cache_charges_and_uncharges),
	KUNIT_CASE(only_what_is_asked_for_is_charged),
	KUNIT_CASE(large_objects_are_charged),
	KUNIT_CASE(large_object_is_uncharged_at_its_free),
	KUNIT_CASE(refused_free_does_not_uncharge),
	{}
};

IRONHEAP_SUITE(ironheap_memcg, cases, .suite_init = find_loader, .suite_exit = put_loader);
