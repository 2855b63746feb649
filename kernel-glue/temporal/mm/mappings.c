// SPDX-License-Identifier: GPL-2.0
/*
 * One dirty bit for 2 MiB tells a scan too little, so it splits large pages while it runs.
 * At all other times they take no more TLB entries than without the layer.
 *
 * A CPU may have both sizes cached until the next flush, which is harmless while they say
 * the same. A table is kept for as long as each scan has a use for it.
 */

#include <kunit/visibility.h>
#include <linux/ironheap_scan.h>
#include <linux/mm.h>
#include <linux/xarray.h>
#include <asm/tlbflush.h>

#include "internal.h"

/* By address. While a table is in use, its page's private is the entry that it replaces. */
static DEFINE_XARRAY(tables);
static atomic_long_t table_count;

/* It comes after the tables' lock and before cpa_lock. No holder waits for memory. */
static DEFINE_MUTEX(split_lock);
static LIST_HEAD(holds);

/* The entry for @address, if that maps a large page of plain data. */
static pmd_t *large_entry(unsigned long address)
{
	const pmdval_t plain_data = _PAGE_PRESENT | _PAGE_RW | (_PAGE_NX & __supported_pte_mask);
	unsigned int level;
	pmd_t *entry = (pmd_t *)lookup_address(address, &level);

	if (!entry || level != PG_LEVEL_2M)
		return NULL;
	return (pmd_flags(pmdp_get(entry)) & plain_data) == plain_data ? entry : NULL;
}

static struct page *table_for(unsigned long address)
{
	/* The scan's thread could otherwise take the last reserves. */
	const gfp_t gfp = GFP_NOWAIT | __GFP_NOMEMALLOC;
	struct page *table = xa_load(&tables, address / PMD_SIZE);

	if (table)
		return table;
	table = alloc_page(gfp | __GFP_ZERO);
	if (!table)
		return NULL;
	if (xa_err(xa_store(&tables, address / PMD_SIZE, table, gfp))) {
		__free_page(table);
		return NULL;
	}
	set_page_private(table, 0);
	set_bit(PG_ironheap_metadata, &table->flags);
	atomic_long_inc(&table_count);
	return table;
}

static void free_table(struct rcu_head *head)
{
	__free_page(container_of(head, struct page, rcu_head));
}

/* No CPU has had it cached since the last scan's end, but a lockless walk may be in it. */
static void forget_if_unused(unsigned long address)
{
	struct page *table;

	guard(mutex)(&split_lock);
	guard(spinlock)(temporal_cpa_lock);
	table = xa_load(&tables, address / PMD_SIZE);
	if (!table || page_private(table))
		return;
	xa_erase(&tables, address / PMD_SIZE);
	atomic_long_dec(&table_count);
	call_rcu(&table->rcu_head, free_table);
}

static void fill(pte_t *entries, pmd_t large)
{
	pgprot_t prot = pgprot_large_2_4k(pmd_pgprot(large));
	unsigned long first = pmd_pfn(large);

	/* The first harvest would have to clean them. */
	pgprot_val(prot) &= ~_PAGE_DIRTY;
	if ((pte_val(ptep_get(entries)) & ~_PAGE_DIRTY) == pte_val(pfn_pte(first, prot)))
		return;
	for (unsigned int i = 0; i < PTRS_PER_PTE; i++)
		set_pte(entries + i, pfn_pte(first + i, prot));
}

/* The scan flushes before it reads the pages. */
static bool split(unsigned long address)
{
	struct page *table = large_entry(address) ? table_for(address) : NULL;
	pmd_t *entry, large;

	if (!table)
		return false;
	guard(spinlock)(temporal_cpa_lock);
	entry = large_entry(address);
	if (!entry)
		return false;
	large = pmd_set_flags(pmdp_get(entry), _PAGE_ACCESSED | _PAGE_DIRTY);
	fill(page_address(table), large);
	set_page_private(table, pmd_val(large));
	/* Before a CPU can walk it. */
	smp_wmb();
	set_pmd(entry, __pmd(PFN_PHYS(page_to_pfn(table)) | _KERNPG_TABLE));
	temporal_note_written(pmd_pfn(large), PTRS_PER_PTE);
	return true;
}

/* Returns the large entry, which is none if the scan has not split that page. */
static pmd_t join(unsigned long address)
{
	struct page *table;
	pmd_t large;

	guard(spinlock)(temporal_cpa_lock);
	table = xa_load(&tables, address / PMD_SIZE);
	large = __pmd(table ? page_private(table) : 0);
	if (!pmd_none(large)) {
		set_pmd(pmd_off_k(address), large);
		set_page_private(table, 0);
	}
	return large;
}

static bool is_held(unsigned long address)
{
	struct temporal_hold *hold;

	list_for_each_entry(hold, &holds, link) {
		if (in_range(address / PMD_SIZE, hold->first, hold->last - hold->first + 1))
			return true;
	}
	return false;
}

/* The owners of other large pages do not expect them to change. */
bool ironheap_split_mapping(unsigned long address)
{
	bool is_in_memmap = address - VMEMMAP_START < READ_ONCE(max_pfn) * sizeof(struct page);
	bool is_split;

	temporal_lock_tables();
	scoped_guard(mutex, &split_lock)
		is_split = (is_in_memmap || virt_addr_valid(address)) && !is_held(address) &&
			   split(address);
	temporal_unlock_tables();
	return is_split;
}

/* The struct pages, and those that the last scan split, would take many rounds to learn. */
void temporal_split_known_mappings(void)
{
	unsigned long index, end = (unsigned long)pfn_to_page(READ_ONCE(max_pfn));
	struct page *table;

	for (unsigned long address = VMEMMAP_START; address < end; address += PMD_SIZE) {
		ironheap_split_mapping(address);
		cond_resched();
	}
	xa_for_each(&tables, index, table) {
		unsigned long address = index * PMD_SIZE;

		if (virt_addr_valid(address) && ironheap_is_worth_splitting(PHYS_PFN(__pa(address))))
			ironheap_split_mapping(address);
		forget_if_unused(address);
		cond_resched();
	}
}

void temporal_join_mappings(void)
{
	struct page *table;
	unsigned long index;

	xa_for_each(&tables, index, table) {
		scoped_guard(mutex, &split_lock)
			join(index * PMD_SIZE);
		cond_resched();
	}
	ironheap_flush_everywhere();
}

void temporal_hold_mappings(struct temporal_hold *hold, unsigned long start, unsigned long end)
{
	struct page *table;
	unsigned long index;

	hold->first = start / PMD_SIZE;
	hold->last = (end - 1) / PMD_SIZE;

	guard(mutex)(&split_lock);
	list_add(&hold->link, &holds);
	xa_for_each_range(&tables, index, table, hold->first, hold->last) {
		pmd_t large = join(index * PMD_SIZE);

		if (!pmd_none(large)) {
			flush_tlb_all();
			temporal_note_written(pmd_pfn(large), PTRS_PER_PTE);
		}
		cond_resched();
	}
}

void temporal_release_mappings(struct temporal_hold *hold)
{
	guard(mutex)(&split_lock);
	list_del(&hold->link);
}

bool temporal_yield_mapping(unsigned long address)
{
	struct page *table = xa_load(&tables, address / PMD_SIZE);

	if (!table || !page_private(table))
		return false;
	xa_erase(&tables, address / PMD_SIZE);
	atomic_long_dec(&table_count);
	set_page_private(table, 0);
	return true;
}

size_t temporal_split_bytes(void)
{
	return atomic_long_read(&table_count) * PAGE_SIZE;
}

#if IS_ENABLED(CONFIG_IRONHEAP_TEMPORAL_KUNIT_TEST)
bool temporal_keeps_table_for(const void *address)
{
	return xa_load(&tables, (unsigned long)address / PMD_SIZE);
}
EXPORT_SYMBOL_IF_KUNIT(temporal_keeps_table_for);
#endif
