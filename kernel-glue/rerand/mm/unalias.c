// SPDX-License-Identifier: GPL-2.0
/*
 * From an alias back to the load address, for the tables and reports that know only that.
 *
 * The way leads through the page tables to the struct page, so it needs no lock and
 * no list of generations. Nobody else uses the fields that it reads there:
 *
 *	private of code: the page's load address
 *	index of code:   the distance from there to the end of the code, where the key follows
 *	index of a key:  where the key can be read even if its alias is going
 */

#include <linux/ironheap_rerand.h>
#include <linux/irqflags.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>
#include <asm/ptrace.h>

#include "glue.h"

void rerand_mark_code_pages(unsigned long load_address, size_t pages)
{
	for (size_t i = 0; i < pages; i++) {
		struct page *page = vmalloc_to_page((void *)load_address + i * PAGE_SIZE);

		set_page_private(page, load_address + i * PAGE_SIZE);
		page->index = (pages - i) * PAGE_SIZE;
	}
}

unsigned long rerand_mark_key_page(void *key)
{
	unsigned long pfn = PHYS_PFN(slow_virt_to_phys(key));

	pfn_to_page(pfn)->index = (unsigned long)key;
	return pfn;
}

bool rerand_runs_elsewhere(const void *address)
{
	return page_private(vmalloc_to_page(address));
}

/* Zero if nothing is mapped. Linux's accessors are not fit for noinstr code. */
static __always_inline unsigned long entry_for(unsigned long address)
{
	const unsigned long *table = (const unsigned long *)swapper_pg_dir;

	for (unsigned int shift = PGDIR_SHIFT; ; shift -= PMD_SHIFT - PAGE_SHIFT) {
		unsigned long entry = READ_ONCE(table[(address >> shift) % PTRS_PER_PTE]);

		if (!(entry & _PAGE_PRESENT))
			return 0;
		if (shift == PAGE_SHIFT)
			return entry;
		table = __va(entry & PTE_PFN_MASK);
	}
}

static __always_inline struct page *page_in(unsigned long entry)
{
	return pfn_to_page(PHYS_PFN(entry & PTE_PFN_MASK));
}

noinstr unsigned long __rerand_unalias(unsigned long address, unsigned long *key)
{
	unsigned long flags, code, key_page, load_address = address;

	/* No table or page is freed until this CPU has taken the interrupt for a flush. */
	raw_local_irq_save(flags);
	code = entry_for(address);
	if (code && !(code & _PAGE_NX)) {
		load_address = page_in(code)->private + offset_in_page(address);
		key_page = key ? entry_for(address + page_in(code)->index) : 0;
		/* The tables of an alias that has no callers may already serve another. */
		if ((key_page & (_PAGE_NX | _PAGE_RW)) == _PAGE_NX)
			*key = *(unsigned long *)page_in(key_page)->index;
	}
	raw_local_irq_restore(flags);
	return load_address;
}

/* A log is kept longer, and read more widely, than an alias should be known. */
struct pt_regs *rerand_regs_to_show(struct pt_regs *regs, struct pt_regs *copy)
{
	unsigned long *words = (unsigned long *)copy;

	if (user_mode(regs))
		return regs;
	*copy = *regs;
	for (size_t i = 0; i < sizeof(*copy) / sizeof(*words); i++)
		words[i] = rerand_unalias(words[i]);
	return copy;
}
