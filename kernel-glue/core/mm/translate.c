// SPDX-License-Identifier: GPL-2.0
/* From an alias to its physical address, for __pa(). */

#include <linux/export.h>
#include <linux/mm.h>
#include <linux/preempt.h>

#include "internal.h"

/* There is no RAM here, so a device that is given a dangling pointer reaches nothing. */
#define NOWHERE	(BIT_ULL(MAX_PHYSMEM_BITS) - (PAGE_SIZE << (MAX_PAGE_ORDER + 1)))

/* Zero unless a slab has that page. Its owner may have made it not present. */
static __always_inline phys_addr_t page_behind(unsigned long address)
{
	pud_t *top = ironheap_top_tables[address / P4D_SIZE % IRONHEAP_TOP_TABLES];
	pud_t middle = READ_ONCE(top[pud_index(address)]);
	pmd_t leaf;
	pte_t entry;

	if (!pud_val(middle))
		return 0;
	leaf = READ_ONCE(((pmd_t *)__va(pud_val(middle) & PTE_PFN_MASK))[pmd_index(address)]);
	if (!pmd_val(leaf))
		return 0;
	entry = READ_ONCE(((pte_t *)__va(pmd_val(leaf) & PTE_PFN_MASK))[pte_index(address)]);
	return pte_young(entry) ? PFN_PHYS(pte_pfn(entry)) : 0;
}

/* The end of a slab's last object is a valid pointer, and lies in the gap after it. */
static noinline phys_addr_t behind_gap(unsigned long address)
{
	bool may_be_end = PAGE_ALIGNED(address) && address != ironheap_windows.start;
	phys_addr_t last = may_be_end ? page_behind(address - 1) : 0;

	return last ? last + PAGE_SIZE : NOWHERE;
}

unsigned long ironheap_alias_to_phys(unsigned long address)
{
	phys_addr_t page;

	/* A table that has no slab left is freed after a grace period. */
	preempt_disable_notrace();
	page = page_behind(address) ?: behind_gap(address);
	preempt_enable_notrace();
	return page + offset_in_page(address);
}
EXPORT_SYMBOL(ironheap_alias_to_phys);
