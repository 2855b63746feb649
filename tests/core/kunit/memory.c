// SPDX-License-Identifier: GPL-2.0
/* Zones, nodes, the reserves, and running out. */

#include "fixture.h"

/* Neither reclaims nor asks kswapd to. */
#define GFP_NO_RECLAIM __GFP_NOWARN

static int zone_of(const void *object)
{
	return page_zonenum(virt_to_page(object));
}

static int node_of(const void *object)
{
	return page_to_nid(virt_to_page(object));
}

static void dma_objects_are_in_their_zones(struct kunit *test)
{
	struct kmem_cache *dma = test_cache(test, "dma", 64, SLAB_CACHE_DMA);
	struct kmem_cache *dma32 = test_cache(test, "dma32", 64, SLAB_CACHE_DMA32);
	void *low = must_alloc(test, dma), *middle = must_alloc(test, dma32);

	KUNIT_EXPECT_EQ(test, zone_of(low), gfp_zone(GFP_DMA));
	KUNIT_EXPECT_LE(test, zone_of(middle), gfp_zone(GFP_DMA32));
	KUNIT_EXPECT_EQ(test, zone_of(kunit_kmalloc(test, 64, GFP_KERNEL | GFP_DMA)),
			gfp_zone(GFP_DMA));
	KUNIT_EXPECT_EQ(test, zone_of(kunit_kmalloc(test, SZ_16K, GFP_KERNEL | GFP_DMA)),
			gfp_zone(GFP_DMA));
	kfree(low);
	kfree(middle);
}

static void needs_two_nodes(struct kunit *test)
{
	if (num_node_state(N_NORMAL_MEMORY) < 2)
		kunit_skip(test, "needs two NUMA nodes");
}

static void objects_come_from_the_node_asked_for(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "placed", 128, 0);
	void **objects = kunit_kcalloc(test, MANY, sizeof(*objects), GFP_KERNEL);
	int node = first_memory_node;

	needs_two_nodes(test);
	KUNIT_ASSERT_NOT_NULL(test, objects);
	for (size_t i = 0; i < MANY; i++) {
		node = next_node_in(node, node_states[N_NORMAL_MEMORY]);
		objects[i] = i % 101 ? kmem_cache_alloc_node(s, GFP_KERNEL, node) :
				       kmalloc_node(SZ_16K, GFP_KERNEL, node);
		KUNIT_ASSERT_NOT_NULL(test, objects[i]);
		KUNIT_ASSERT_EQ(test, node_of(objects[i]), node);
	}
	kfree_bulk(MANY, objects);
	KUNIT_EXPECT_EQ(test, kmem_cache_shrink(s), 0);
}

static void remote_objects_are_not_handed_out_locally(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "placed", 128, 0);
	int local, remote;
	void **objects;

	needs_two_nodes(test);
	migrate_disable();
	local = numa_mem_id();
	remote = next_node_in(local, node_states[N_NORMAL_MEMORY]);
	for (size_t i = 0; i < 200; i++)
		kmem_cache_free(s, kmem_cache_alloc_node(s, GFP_KERNEL, remote));
	objects = alloc_many(test, s, 200);
	migrate_enable();

	for (size_t i = 0; i < 200; i++)
		KUNIT_EXPECT_EQ(test, node_of(objects[i]), local);
	free_many(s, objects, 200);
}

/* On a machine with two nodes, only one has a DMA zone. */
static void node_without_memory_shares_a_remote_slab(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "dma", 64, SLAB_CACHE_DMA);
	int second = next_node_in(first_memory_node, node_states[N_NORMAL_MEMORY]);
	/* They leave the spatial layer enough of one slab to choose from. */
	void *objects[48];

	needs_two_nodes(test);
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		objects[i] = kmem_cache_alloc_node(s, GFP_KERNEL, second);
	KUNIT_EXPECT_EQ(test, live_objects(s), ARRAY_SIZE(objects));
	KUNIT_EXPECT_EQ(test, usage_of(s).num_slabs, 1);
	KUNIT_EXPECT_NULL(test, kmem_cache_alloc_node(s, GFP_NO_RECLAIM | __GFP_THISNODE, second));
	kfree_bulk(ARRAY_SIZE(objects), objects);
}

static void release_pages_on(void *list)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, (struct list_head *)list, lru)
		__free_page(page);
}

/* Takes all of the DMA zone but its reserves, until the case ends. */
static void exhaust_dma_zone(struct kunit *test)
{
	struct list_head *pages = kunit_kmalloc(test, sizeof(*pages), GFP_KERNEL);
	struct page *page;

	if (!IS_ENABLED(CONFIG_ZONE_DMA))
		kunit_skip(test, "needs CONFIG_ZONE_DMA");
	KUNIT_ASSERT_NOT_NULL(test, pages);
	INIT_LIST_HEAD(pages);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, release_pages_on, pages), 0);
	/* No page of the zone may come back later. */
	finish_deferred_frees();
	while ((page = alloc_page(GFP_NO_RECLAIM | GFP_DMA)))
		list_add(&page->lru, pages);
}

static void reserves_serve_only_the_entitled(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "reserved", 64, SLAB_CACHE_DMA);
	const gfp_t entitled = GFP_NO_RECLAIM | __GFP_MEMALLOC;
	void *first, *second;

	exhaust_dma_zone(test);
	first = kmem_cache_alloc(s, entitled);
	KUNIT_ASSERT_NOT_NULL(test, first);
	KUNIT_EXPECT_NULL(test, kmem_cache_alloc(s, GFP_NO_RECLAIM));

	second = kmem_cache_alloc(s, entitled);
	KUNIT_ASSERT_NOT_NULL(test, second);
	KUNIT_EXPECT_PTR_EQ(test, virt_to_slab(second), virt_to_slab(first));
	kmem_cache_free(s, second);
	KUNIT_EXPECT_NULL(test, kmem_cache_alloc(s, GFP_NO_RECLAIM));

	kmem_cache_free(s, first);
	if (temporal_enabled())
		kmem_cache_shrink(s);
	KUNIT_EXPECT_EQ(test, usage_of(s).num_slabs, 0);
}

static void bulk_that_runs_out_takes_nothing(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "short", 64, SLAB_CACHE_DMA);
	void **objects = kunit_kcalloc(test, MANY, sizeof(*objects), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, objects);
	kmem_cache_free(s, must_alloc(test, s));
	exhaust_dma_zone(test);
	KUNIT_EXPECT_EQ(test, kmem_cache_alloc_bulk(s, GFP_NO_RECLAIM, MANY, objects), 0);
	KUNIT_EXPECT_EQ(test, live_objects(s), 0);
}

#ifdef CONFIG_IRONHEAP_WINDOWS
static void vmalloc_gives_way_only_to_windows_that_are_used(struct kunit *test)
{
	bool are_used = temporal_enabled() || spatial_enabled();

	KUNIT_EXPECT_EQ(test, VMALLOC_END != VMEMORY_END, are_used);
	if (are_used) {
		/* It is no secret, so it must say nothing of their random start. */
		KUNIT_EXPECT_EQ(test, (VMALLOC_END + 1 - VMALLOC_START) % SZ_1T, 0);
		KUNIT_EXPECT_GT(test, ironheap_windows.start, VMALLOC_END + 1);
		KUNIT_EXPECT_LT(test, ironheap_windows.start, VMEMORY_END);
		KUNIT_EXPECT_LE(test, ironheap_windows.size, VMEMORY_END + 1 - ironheap_windows.start);
	}
}
#endif

static struct kunit_case cases[] = {
#ifdef CONFIG_IRONHEAP_WINDOWS
	KUNIT_CASE(vmalloc_gives_way_only_to_windows_that_are_used),
#endif
	KUNIT_CASE(dma_objects_are_in_their_zones),
	KUNIT_CASE(objects_come_from_the_node_asked_for),
	KUNIT_CASE(remote_objects_are_not_handed_out_locally),
	KUNIT_CASE(node_without_memory_shares_a_remote_slab),
	KUNIT_CASE(reserves_serve_only_the_entitled),
	KUNIT_CASE(bulk_that_runs_out_takes_nothing),
	{}
};

IRONHEAP_SUITE(ironheap_memory, cases);
