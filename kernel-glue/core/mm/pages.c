// SPDX-License-Identifier: GPL-2.0
/*
 * The page allocator and NUMA, as Rust sees them.
 *
 * struct slab is filled in for memcg and the rest of the kernel. Which object
 * is handed out, and whether a free is valid, never depend on it.
 */

#include <linux/cpuset.h>
#include <linux/mempolicy.h>
#include <linux/swap.h>
#include <linux/vmstat.h>

#include "../../internal.h"
#include "internal.h"

static struct page *get_block(struct ironheap_block *block, gfp_t gfp,
			      unsigned int order, int node)
{
	struct page *page;

	if (node == NUMA_NO_NODE)
		page = alloc_pages_noprof(gfp, order);
	else
		page = __alloc_pages_noprof(gfp, order, node, NULL);
	if (!page)
		return NULL;

	block->address = (unsigned long)page_address(page);
	block->pfn = page_to_pfn(page);
	block->node = page_to_nid(page);
	block->pfmemalloc = page_is_pfmemalloc(page);
	return page;
}

static gfp_t checked(gfp_t gfp)
{
	gfp = hook_plain_gfp(gfp);
	return unlikely(gfp & GFP_SLAB_BUG_MASK) ? kmalloc_fix_flags(gfp) : gfp;
}

bool ironheap_get_slab_pages(struct ironheap_block *block, gfp_t gfp,
			     unsigned int order, int node,
			     struct kmem_cache *s, unsigned int objects)
{
	struct slab *slab;
	struct page *page;

	/* Zeroing would undo the constructor. */
	WARN_ON_ONCE(s->ctor && (gfp & __GFP_ZERO));

	gfp = checked(gfp) & (GFP_RECLAIM_MASK | GFP_CONSTRAINT_MASK);
	page = alloc_hooks(get_block(block, gfp | s->allocflags, order, node));
	if (!page)
		return false;

	slab = page_slab(page);
	__folio_set_slab(slab_folio(slab));
	slab->slab_cache = s;
	slab->objects = objects;
	kasan_poison_slab(slab);
#ifdef CONFIG_SLAB_OBJ_EXT
	slab->obj_exts = 0;
#endif
	this_cpu_add(s->counts->pages, 1L << order);
	mod_node_page_state(slab_pgdat(slab), cache_vmstat_idx(s),
			    PAGE_SIZE << order);
	return true;
}

void ironheap_put_slab_pages(unsigned long pfn, unsigned int order,
			     struct kmem_cache *s)
{
	struct page *page = pfn_to_page(pfn);
	struct slab *slab = page_slab(page);

#ifdef CONFIG_SLAB_OBJ_EXT
	slab->obj_exts = 0;
#endif
	__folio_clear_slab(slab_folio(slab));
	this_cpu_sub(s->counts->pages, 1L << order);
	mod_node_page_state(slab_pgdat(slab), cache_vmstat_idx(s),
			    -(PAGE_SIZE << order));
	mm_account_reclaimed_pages(1UL << order);
	__free_pages(page, order);
}

bool ironheap_get_large_pages(struct ironheap_block *block, gfp_t gfp,
			      unsigned int order, int node)
{
	struct page *page;

	/* No alloc_hooks(): profiling books these to whoever called kmalloc(). */
	page = get_block(block, checked(gfp) | __GFP_COMP, order, node);
	if (!page)
		return false;

	this_cpu_add(ironheap_pages_here[IRONHEAP_FOR_LARGE_OBJECTS], 1L << order);
	lruvec_stat_mod_folio(page_folio(page), NR_SLAB_UNRECLAIMABLE_B, PAGE_SIZE << order);
	return true;
}

void ironheap_put_large_pages(unsigned long pfn, unsigned int order)
{
	struct folio *folio = pfn_folio(pfn);

	this_cpu_sub(ironheap_pages_here[IRONHEAP_FOR_LARGE_OBJECTS], 1L << order);
	lruvec_stat_mod_folio(folio, NR_SLAB_UNRECLAIMABLE_B,
			      -(PAGE_SIZE << order));
	/* The network stack may still hold a reference. */
	folio_put(folio);
}

/* The network stack may still be sending a large object that has been freed. */
bool ironheap_is_shared(unsigned long pfn)
{
	return folio_ref_count(pfn_folio(pfn)) > 1;
}

bool ironheap_get_metadata_pages(struct ironheap_block *block, gfp_t gfp,
				 unsigned int order, int node)
{
	struct page *page;

	page = alloc_hooks(get_block(block, gfp & (GFP_RECLAIM_MASK | __GFP_ZERO), order, node));
	if (!page)
		return false;

	for (unsigned int i = 0; i < 1 << order; i++)
		set_bit(PG_ironheap_metadata, &nth_page(page, i)->flags);
	ironheap_count_pages(page, IRONHEAP_FOR_METADATA, 1L << order);
	return true;
}

void ironheap_put_metadata_pages(unsigned long pfn, unsigned int order)
{
	struct page *page = pfn_to_page(pfn);

	ironheap_count_pages(page, IRONHEAP_FOR_METADATA, -(1L << order));
	__free_pages(page, order);
}

bool ironheap_may_use_reserves(gfp_t gfp)
{
	return gfp_pfmemalloc_allowed(gfp);
}

bool ironheap_cpuset_allows(int node, gfp_t gfp)
{
	return cpuset_zone_allowed(&NODE_DATA(node)->node_zones[ZONE_NORMAL], gfp);
}

bool ironheap_node_has_memory(int node)
{
	return node_state(node, N_NORMAL_MEMORY);
}

/* On x86, numa_mem_id() can be a node without memory. Its zonelist is sorted by distance. */
int ironheap_local_node(void)
{
	int node = numa_mem_id();
	struct zone *nearest;

	if (likely(node_state(node, N_NORMAL_MEMORY)))
		return node;

	nearest = zonelist_zone(first_zones_zonelist(node_zonelist(node, GFP_KERNEL),
						     gfp_zone(GFP_KERNEL), NULL));
	return nearest ? zone_to_nid(nearest) : node;
}

int ironheap_policy_node(void)
{
#ifdef CONFIG_NUMA
	return mempolicy_slab_node();
#else
	return 0;
#endif
}
