// SPDX-License-Identifier: GPL-2.0
/* The page tables of protected memory, and what the direct map shows of its pages. */

#include <linux/mm.h>
#include <linux/rcupdate.h>
#include <linux/set_memory.h>
#include <linux/smp.h>
#include <asm/pgalloc.h>
#include <asm/sections.h>
#include <asm/tlbflush.h>

#include "../../internal.h"
#include "../core/gfp_scope.h"
#include "internal.h"

#define DATA_BITS	(_PAGE_PRESENT | _PAGE_ACCESSED | _PAGE_NX | _PAGE_ENC)
#define READ_ONLY_BITS	(DATA_BITS | (_PAGE_GLOBAL & __default_kernel_pte_mask))
/* Never global: no other address space may find it in the TLB. */
#define WRITABLE_BITS	(DATA_BITS | _PAGE_RW | _PAGE_DIRTY | ksmap_writable_bits())

/*
 * The PUD page that has both mappings. It is init_mm's until ksmap_hide_writable(),
 * which a task that has preemption off cannot overlap.
 */
static pud_t *whole_table __ro_after_init;
static pud_t *private_table __initdata;

static pgprot_t protection(pteval_t bits)
{
	return __pgprot(bits & __supported_pte_mask);
}

static void *new_table(gfp_t gfp)
{
	return (void *)get_zeroed_page(gfp & GFP_RECLAIM_MASK);
}

/* SMAP applies only if every level has the user bit, which _PAGE_TABLE includes. */
static unsigned long link_to(void *table)
{
	return __pa(table) | _PAGE_TABLE;
}

static p4d_t *top_entry(void)
{
	return p4d_offset(pgd_offset_k(KSMAP_READ_MAP), KSMAP_READ_MAP);
}

static pud_t upper_entry(unsigned long address)
{
	guard(preempt)();
	return pudp_get(whole_table + pud_index(address));
}

static pmd_t *block_entry(unsigned long address)
{
	return pud_pgtable(upper_entry(address)) + pmd_index(address);
}

/* Before the first fork, which copies the top level for good. */
bool __init ksmap_reserve_addresses(void)
{
	pgd_t *top = pgd_offset_k(KSMAP_READ_MAP);

	whole_table = new_table(GFP_KERNEL);
	private_table = new_table(GFP_KERNEL);
	if (!whole_table || !private_table || !p4d_none(*top_entry()))
		return false;
	if (pgtable_l5_enabled())
		set_pgd(top, __pgd(pgd_val(*top) | _PAGE_USER));
	WRITE_ONCE(*(unsigned long *)top_entry(), link_to(whole_table));
	return true;
}

/*
 * Leaves the writable mapping only in the PUD page that it returns. One CPU runs,
 * with interrupts off, and the caller flushes the TLB.
 */
pud_t *__init ksmap_hide_writable(void)
{
	pud_t *shared = whole_table;

	copy_page(private_table, shared);
	whole_table = private_table;
	for (unsigned int i = pud_index(KSMAP_WRITE_MAP); i < PTRS_PER_PUD; i++)
		pud_clear(shared + i);
	return whole_table;
}

/* These tables stay for good. There is one for each GiB. */
static bool fill_upper_entry(unsigned long address, gfp_t gfp)
{
	void *table;

	if (!pud_none(upper_entry(address)))
		return true;
	table = new_table(gfp);
	guard(preempt)();
	if (table && cmpxchg(&whole_table[pud_index(address)].pud, 0, link_to(table)))
		free_page((unsigned long)table);
	return table;
}

bool ironheap_ksmap_make_tables(unsigned long address, gfp_t gfp)
{
	if (!fill_upper_entry(address, gfp) || !fill_upper_entry(address + TO_WRITABLE, gfp))
		return false;
	/* Every caller copies it to init_mm, as the one that filled it may not be that far. */
	cmpxchg(&pud_offset(top_entry(), address)->pud, 0, upper_entry(address).pud);
	return true;
}

/* ksmap_read_only_of_direct() does not take such a link for an address. */
static void push_page(struct page **chain, struct page *page)
{
	set_page_private(page, (unsigned long)*chain);
	*chain = page;
}

static struct page *pop_page(struct page **chain)
{
	struct page *page = *chain;

	*chain = (struct page *)page_private(page);
	set_page_private(page, 0);
	return page;
}

static void push_run(struct page **chain, struct page *first, unsigned int order)
{
	for (unsigned int i = 0; i < 1 << order; i++)
		push_page(chain, nth_page(first, i));
}

/* They must be writable in the direct map first, as init_on_free wipes them there. */
static void return_pages(struct page *chain)
{
	if (!chain)
		return;
	for (struct page *page = chain; page; page = (struct page *)page_private(page)) {
		/* It fails only to split a large mapping, which still maps the page. */
		set_direct_map_default_noflush(page);
		cond_resched();
	}
	flush_tlb_all();
	while (chain) {
		struct page *page = pop_page(&chain);

		ironheap_count_pages(page, IRONHEAP_FOR_PROTECTED_MEMORY, -1);
		__free_page(page);
		cond_resched();
	}
}

/* It stays @readable for code that reads all of RAM, as LiME does. */
static int restrict_direct_map(struct page *page, bool readable)
{
	/* This splits a large mapping. */
	int err = set_direct_map_invalid_noflush(page);
	unsigned int level;

	if (!err && readable)
		set_pte(lookup_address((unsigned long)page_address(page), &level),
			mk_pte(page, protection(READ_ONLY_BITS)));
	return err;
}

/* The kernel's image is mapped up to the end of its last large page. */
static bool is_mapped_with_image(struct page *page)
{
	phys_addr_t end = __pa_symbol(_brk_end), address = PFN_PHYS(page_to_pfn(page));

	return address >= end && address < ALIGN(end, PMD_SIZE);
}

/*
 * The caller flushes the TLBs. set_memory_ro() would wait for vmalloc's lock and a
 * workqueue, which an allocation on behalf of reclaim must not.
 */
static struct page *take_pages(gfp_t gfp, unsigned int order, bool readable)
{
	struct page *page, *unused = NULL;
	unsigned int scope;
	int err = 0;

	/* Those are given up for good. There are less than 2 MiB of them. */
	do
		page = alloc_pages(gfp & GFP_RECLAIM_MASK, order);
	while (page && is_mapped_with_image(page));
	if (!page)
		return NULL;
	ironheap_count_pages(page, IRONHEAP_FOR_PROTECTED_MEMORY, 1 << order);
	/* So that all blocks go back in the same way. */
	split_page(page, order);

	scope = ironheap_limit_reclaim_to(gfp);
	for (unsigned int i = 0; !err && i < 1 << order; i++) {
		/* A scan for pointers then asks the layer which parts to read. */
		set_bit(PG_ironheap_metadata, &nth_page(page, i)->flags);
		err = restrict_direct_map(nth_page(page, i), readable);
	}
	if (err)
		push_run(&unused, page, order);
	return_pages(unused);
	memalloc_flags_restore(scope);
	return err ? NULL : page;
}

void ironheap_ksmap_return_block(struct ironheap_ksmap_block *block)
{
	pte_t *writable = block->writable_table;
	struct page *pages = NULL;

	if (block->run) {
		push_run(&pages, block->run, PMD_ORDER);
		writable = NULL;
	}
	for (unsigned int i = 0; writable && i < PTRS_PER_PTE && !pte_none(writable[i]); i++)
		push_page(&pages, pte_page(writable[i]));
	return_pages(pages);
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
		struct page *page = take_pages(gfp, 0, readable);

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
				  PMD_ORDER, readable),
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
	return __pmd(link_to(table));
}

static struct page *page_in_block(pmd_t mapping, unsigned int index)
{
	if (pmd_leaf(mapping))
		return nth_page(pmd_page(mapping), index);
	return pte_page(ptep_get((pte_t *)pmd_page_vaddr(mapping) + index));
}

void ironheap_ksmap_map_writable(struct ironheap_ksmap_block *block, unsigned long address)
{
	pmd_t mapping = block_mapping(block->run, block->writable_table, WRITABLE_BITS);

	set_pmd(block_entry(address + TO_WRITABLE), mapping);
	/* Inverted, or a scan for pointers would find one to every page. */
	for (unsigned int i = 0; i < PTRS_PER_PTE; i++)
		set_page_private(page_in_block(mapping, i), ~(address + i * PAGE_SIZE));
}

void ironheap_ksmap_map_read_only(struct ironheap_ksmap_block *block, unsigned long address)
{
	set_pmd(block_entry(address),
		block_mapping(block->run, block->read_only_table, READ_ONLY_BITS));
}

void ironheap_ksmap_wait_for_readers(void)
{
	synchronize_rcu();
	/* RCU does not watch all of the entry code, but that has interrupts off. */
	kick_all_cpus_sync();
}

static pmd_t unlink_block(struct ironheap_ksmap_unmapped *unmapped, unsigned long address)
{
	pmd_t *entry = block_entry(address), mapping = pmdp_get(entry);

	pmd_clear(entry);
	if (!pmd_none(mapping) && !pmd_leaf(mapping))
		push_page(&unmapped->tables, pmd_page(mapping));
	return mapping;
}

/* A scan for pointers loses nothing with the dirty bits, as the block has no objects. */
void ironheap_ksmap_unmap_block(struct ironheap_ksmap_unmapped *unmapped, unsigned long address)
{
	pmd_t writable;

	/* A dump of the page tables holds this for writing, and is no RCU reader. */
	mmap_read_lock(&init_mm);
	unlink_block(unmapped, address);
	writable = unlink_block(unmapped, address + TO_WRITABLE);
	mmap_read_unlock(&init_mm);
	for (unsigned int i = 0; i < PTRS_PER_PTE; i++)
		push_page(&unmapped->pages, page_in_block(writable, i));
}

/* Of every address space, the private gate's too. */
void ironheap_ksmap_flush_tlbs(void)
{
	flush_tlb_all();
}

void ironheap_ksmap_free_unmapped(struct ironheap_ksmap_unmapped *unmapped)
{
	return_pages(unmapped->pages);
	unmapped->pages = NULL;
	while (unmapped->tables) {
		__free_page(pop_page(&unmapped->tables));
		cond_resched();
	}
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
