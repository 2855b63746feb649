// SPDX-License-Identifier: GPL-2.0
/* The page tables of protected memory, and taking its pages out of the direct map. */

#include <linux/mm.h>
#include <linux/set_memory.h>
#include <linux/vmstat.h>
#include <asm/pgalloc.h>
#include <asm/sections.h>
#include <asm/tlbflush.h>

#include "../../internal.h"
#include "../core/gfp_scope.h"
#include "internal.h"

/* Neither is global: user mode's page tables must never find them in the TLB. */
#define READ_ONLY_BITS	(_PAGE_PRESENT | _PAGE_ACCESSED | _PAGE_NX | _PAGE_ENC)
#define WRITABLE_BITS	(READ_ONLY_BITS | _PAGE_RW | _PAGE_DIRTY | _PAGE_USER)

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

static p4d_t *top_entry(void)
{
	return p4d_offset(pgd_offset_k(KSMAP_READ_MAP), KSMAP_READ_MAP);
}

static pmd_t *block_entry(unsigned long address)
{
	return pmd_offset(pud_offset(top_entry(), address), address);
}

/* Before the first fork, which copies the top level for good. */
bool __init ksmap_reserve_addresses(void)
{
	pgd_t *top = pgd_offset_k(KSMAP_READ_MAP);

	if (pgtable_l5_enabled())
		set_pgd(top, __pgd(pgd_val(*top) | _PAGE_USER));
	return p4d_none(*top_entry()) && fill_entry((unsigned long *)top_entry(), GFP_KERNEL);
}

static bool make_tables(unsigned long address, bool for_one_page, gfp_t gfp)
{
	return fill_entry(&pud_offset(top_entry(), address)->pud, gfp) &&
	       (!for_one_page || fill_entry(&block_entry(address)->pmd, gfp));
}

bool ironheap_ksmap_make_tables(unsigned long address, bool for_one_page, gfp_t gfp)
{
	return make_tables(address, for_one_page, gfp) &&
	       make_tables(address + TO_WRITABLE, for_one_page, gfp);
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

void ironheap_ksmap_return_block(struct ironheap_ksmap_block *block)
{
	pte_t *writable = block->writable_table;

	if (block->run) {
		return_pages(block->run, PMD_ORDER);
		writable = NULL;
	}
	for (unsigned int i = 0; writable && i < PTRS_PER_PTE && !pte_none(writable[i]); i++)
		return_pages(pte_page(writable[i]), 0);
	free_page((unsigned long)block->read_only_table);
	free_page((unsigned long)block->writable_table);
}

/* When memory is fragmented, fork() must not fail for want of 2 MiB in a row. */
static bool take_single_pages(struct ironheap_ksmap_block *block, bool readable, gfp_t gfp)
{
	pte_t *read_only = block->read_only_table = readable ? new_table(gfp) : NULL;
	pte_t *writable = block->writable_table = new_table(gfp);

	if (!writable || (readable && !read_only))
		return false;
	for (unsigned int i = 0; i < PTRS_PER_PTE; i++) {
		struct page *page = take_pages(gfp, 0);

		if (!page)
			return false;
		set_pte(&writable[i], mk_pte(page, protection(WRITABLE_BITS)));
		if (readable)
			set_pte(&read_only[i], mk_pte(page, protection(READ_ONLY_BITS)));
	}
	return true;
}

/* Without the memory for this, the run stays one large page. */
static void map_run_by_pages(struct ironheap_ksmap_block *block, gfp_t gfp)
{
	pte_t *writable = block->writable_table = new_table(gfp);

	for (unsigned int i = 0; writable && i < PTRS_PER_PTE; i++)
		set_pte(&writable[i], mk_pte(nth_page(block->run, i), protection(WRITABLE_BITS)));
}

bool ironheap_ksmap_take_block(struct ironheap_ksmap_block *block, bool readable, gfp_t gfp)
{
	*block = (struct ironheap_ksmap_block){
		.run = take_pages((gfp & ~__GFP_RETRY_MAYFAIL) | __GFP_NORETRY | __GFP_NOWARN,
				  PMD_ORDER),
	};
	if (!block->run && !take_single_pages(block, readable, gfp)) {
		ironheap_ksmap_return_block(block);
		return false;
	}
	if (block->run && hook_tracks_writes())
		map_run_by_pages(block, gfp);
	/* All of it, as vfree() leaves stale entries for the pages that it frees. */
	flush_tlb_all();
	return true;
}

static pmd_t block_mapping(struct page *run, void *table, pteval_t bits)
{
	if (!table)
		return pfn_pmd(page_to_pfn(run), protection(bits | _PAGE_PSE));
	return __pmd(__pa(table) | _PAGE_TABLE);
}

void ironheap_ksmap_map_block(struct ironheap_ksmap_block *block, unsigned long address,
			      bool readable)
{
	pte_t *writable = block->writable_table;

	set_pmd(block_entry(address + TO_WRITABLE),
		block_mapping(block->run, writable, WRITABLE_BITS));
	if (readable)
		set_pmd(block_entry(address),
			block_mapping(block->run, block->read_only_table, READ_ONLY_BITS));

	/* Inverted, or a scan for pointers would find one to every page. */
	for (unsigned int i = 0; i < PTRS_PER_PTE; i++)
		set_page_private(block->run ? nth_page(block->run, i) : pte_page(writable[i]),
				 ~(address + i * PAGE_SIZE));
}

static void map_page(unsigned long address, unsigned long pfn, pteval_t bits)
{
	set_pte(pte_offset_kernel(block_entry(address), address), pfn_pte(pfn, protection(bits)));
}

void ironheap_ksmap_map_page_again(unsigned long address, unsigned long second_address)
{
	unsigned long pfn = PHYS_PFN(slow_virt_to_phys((void *)address));

	map_page(second_address, pfn, READ_ONLY_BITS);
	map_page(second_address + TO_WRITABLE, pfn, WRITABLE_BITS);
}

/* Where in the read-only mapping a direct-map address is, or 0. Nothing is written by it. */
unsigned long ksmap_read_only_of_direct(unsigned long address)
{
	unsigned long page;

	if (!virt_addr_valid(address))
		return 0;
	page = ~page_private(virt_to_page(address));
	return ksmap_contains((void *)page) ? page + offset_in_page(address) : 0;
}
