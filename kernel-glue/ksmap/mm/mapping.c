// SPDX-License-Identifier: GPL-2.0
/* The domain's page tables, and taking its pages out of the direct map. */

#include <linux/mm.h>
#include <linux/set_memory.h>
#include <linux/vmstat.h>
#include <asm/pgalloc.h>
#include <asm/sections.h>
#include <asm/tlbflush.h>

#include "../../internal.h"
#include "../gfp_scope.h"
#include "domain.h"

/* Neither is global: user mode's page tables must never find them in the TLB. */
#define VIEW_BITS	(_PAGE_PRESENT | _PAGE_ACCESSED | _PAGE_NX | _PAGE_ENC)
#define ALIAS_BITS	(VIEW_BITS | _PAGE_RW | _PAGE_DIRTY | _PAGE_USER)

static pgprot_t protection(pteval_t bits)
{
	return __pgprot(bits & __supported_pte_mask);
}

static void *new_table(gfp_t gfp)
{
	return (void *)get_zeroed_page(gfp & GFP_RECLAIM_MASK);
}

/* SMAP applies only if every level has the user bit, which _PAGE_TABLE includes. */
static bool fill_entry(unsigned long *entry, gfp_t gfp)
{
	void *table;

	if (READ_ONCE(*entry))
		return true;
	table = new_table(gfp);
	if (table && cmpxchg(entry, 0, __pa(table) | _PAGE_TABLE))
		free_page((unsigned long)table);
	return table;
}

static p4d_t *zone_entry(void)
{
	return p4d_offset(pgd_offset_k(KSMAP_READ_MAP), KSMAP_READ_MAP);
}

static pmd_t *block_entry(unsigned long address)
{
	return pmd_offset(pud_offset(zone_entry(), address), address);
}

/* Before the first fork, which copies the top level for good. */
bool __init ksmap_reserve_zone(void)
{
	pgd_t *top = pgd_offset_k(KSMAP_READ_MAP);

	if (pgtable_l5_enabled())
		set_pgd(top, __pgd(pgd_val(*top) | _PAGE_USER));
	return p4d_none(*zone_entry()) && fill_entry((unsigned long *)zone_entry(), GFP_KERNEL);
}

static bool make_tables(unsigned long address, bool for_one_page, gfp_t gfp)
{
	return fill_entry(&pud_offset(zone_entry(), address)->pud, gfp) &&
	       (!for_one_page || fill_entry(&block_entry(address)->pmd, gfp));
}

bool ironheap_make_tables(unsigned long view, bool for_one_page, gfp_t gfp)
{
	return make_tables(view, for_one_page, gfp) &&
	       make_tables(view + TO_ALIAS, for_one_page, gfp);
}

static void count_pages(struct page *page, long pages)
{
	mod_node_page_state(page_pgdat(page), NR_SLAB_UNRECLAIMABLE_B, pages * PAGE_SIZE);
}

static void return_pages(struct page *page, unsigned int order)
{
	/* It fails only to split a large mapping, which still maps the page. */
	for (unsigned int i = 0; i < 1 << order; i++)
		set_direct_map_default_noflush(nth_page(page, i));
	count_pages(page, -(1L << order));
	__free_pages(page, order);
}

/* The kernel's image is mapped up to the end of its last large page. */
static bool is_mapped_with_image(struct page *page)
{
	phys_addr_t end = __pa_symbol(_brk_end), address = PFN_PHYS(page_to_pfn(page));

	return address >= end && address < ALIGN(end, PMD_SIZE);
}

/*
 * The caller flushes the TLBs. set_memory_np() would wait for vmalloc's lock and a
 * workqueue, which an allocation on behalf of reclaim must not.
 */
static struct page *take_pages(gfp_t gfp, unsigned int order)
{
	unsigned int scope;
	struct page *page;
	int err = 0;

	/* Those are given up for good. There are less than 2 MiB of them. */
	do
		page = alloc_pages(gfp & GFP_RECLAIM_MASK, order);
	while (page && is_mapped_with_image(page));
	if (!page)
		return NULL;
	count_pages(page, 1 << order);

	scope = ironheap_limit_reclaim_to(gfp);
	for (unsigned int i = 0; !err && i < 1 << order; i++)
		err = set_direct_map_invalid_noflush(nth_page(page, i));
	if (err)
		return_pages(page, order);
	memalloc_flags_restore(scope);
	return err ? NULL : page;
}

void ironheap_return_block(struct ironheap_fresh_block *block)
{
	pte_t *alias = block->alias_table;

	if (block->run)
		return_pages(block->run, PMD_ORDER);
	for (unsigned int i = 0; alias && i < PTRS_PER_PTE && !pte_none(alias[i]); i++)
		return_pages(pte_page(alias[i]), 0);
	free_page((unsigned long)block->view_table);
	free_page((unsigned long)block->alias_table);
}

/* When memory is fragmented, fork() must not fail for want of 2 MiB in a row. */
static bool take_single_pages(struct ironheap_fresh_block *block, bool readable, gfp_t gfp)
{
	pte_t *view = block->view_table = readable ? new_table(gfp) : NULL;
	pte_t *alias = block->alias_table = new_table(gfp);

	if (!alias || (readable && !view))
		return false;
	for (unsigned int i = 0; i < PTRS_PER_PTE; i++) {
		struct page *page = take_pages(gfp, 0);

		if (!page)
			return false;
		set_pte(&alias[i], mk_pte(page, protection(ALIAS_BITS)));
		if (readable)
			set_pte(&view[i], mk_pte(page, protection(VIEW_BITS)));
	}
	return true;
}

bool ironheap_take_block(struct ironheap_fresh_block *block, bool readable, gfp_t gfp)
{
	*block = (struct ironheap_fresh_block){
		.run = take_pages((gfp & ~__GFP_RETRY_MAYFAIL) | __GFP_NORETRY | __GFP_NOWARN,
				  PMD_ORDER),
	};
	if (!block->run && !take_single_pages(block, readable, gfp)) {
		ironheap_return_block(block);
		return false;
	}
	/* All of it, as vfree() leaves stale entries for the pages that it frees. */
	flush_tlb_all();
	return true;
}

static pmd_t block_mapping(struct page *run, void *table, pteval_t bits)
{
	if (run)
		return pfn_pmd(page_to_pfn(run), protection(bits | _PAGE_PSE));
	return __pmd(__pa(table) | _PAGE_TABLE);
}

void ironheap_map_block(struct ironheap_fresh_block *block, unsigned long view, bool readable)
{
	pte_t *alias = block->alias_table;

	set_pmd(block_entry(view + TO_ALIAS), block_mapping(block->run, alias, ALIAS_BITS));
	if (readable)
		set_pmd(block_entry(view), block_mapping(block->run, block->view_table, VIEW_BITS));

	/* Inverted, or the temporal layer's scan would find a pointer to every page. */
	for (unsigned int i = 0; i < PTRS_PER_PTE; i++)
		set_page_private(block->run ? nth_page(block->run, i) : pte_page(alias[i]),
				 ~(view + i * PAGE_SIZE));
}

static void map_page(unsigned long address, unsigned long pfn, pteval_t bits)
{
	set_pte(pte_offset_kernel(block_entry(address), address), pfn_pte(pfn, protection(bits)));
}

void ironheap_map_page_again(unsigned long view, unsigned long second_view)
{
	unsigned long pfn = PHYS_PFN(slow_virt_to_phys((void *)view));

	map_page(second_view, pfn, VIEW_BITS);
	map_page(second_view + TO_ALIAS, pfn, ALIAS_BITS);
}

/* For a report only: where in the view a direct-map address is, or 0. */
unsigned long ksmap_view_of_direct(unsigned long address)
{
	unsigned long view;

	if (!virt_addr_valid(address))
		return 0;
	view = ~page_private(virt_to_page(address));
	return ksmap_contains((void *)view) ? view + offset_in_page(address) : 0;
}
