// SPDX-License-Identifier: GPL-2.0
/* The place of the windows, and their top page tables. One layer at most maps slabs there. */

#include <linux/export.h>
#include <linux/init.h>
#include <linux/kcore.h>
#include <linux/mm.h>
#include <asm/hypervisor.h>
#include <asm/kaslr.h>
#include <asm/pgalloc.h>
#include <asm/setup.h>

#include "internal.h"

/* Three eighths of its region, which is 12 TiB with four levels. A layer may want 8 of them. */
#define LEAST_FOR_VMALLOC	((VMEMORY_END + 1 - VMALLOC_START) / 8 * 3)

struct ironheap_windows ironheap_windows __ro_after_init;
EXPORT_SYMBOL(ironheap_windows);

void *ironheap_top_tables[IRONHEAP_TOP_TABLES] __ro_after_init;

static bool are_claimed __initdata;

const char *__init ironheap_obstacle_to_windows(void)
{
	return hypervisor_is_type(X86_HYPER_XEN_PV) ? "Xen PV owns the page tables" : NULL;
}

void __init ironheap_reserve_windows(void)
{
	unsigned long size = 0, end = VMEMORY_END + 1, places;

	for_each_layer(layer) {
		if (layer->wants_windows)
			size = max(size, layer->wants_windows());
	}
	if (!size)
		return;

	places = (end - size - (VMALLOC_START + LEAST_FOR_VMALLOC)) / PUD_SIZE;
	if (IS_ENABLED(CONFIG_RANDOMIZE_MEMORY) && kaslr_memory_enabled())
		end -= kaslr_get_random_long("Windows") % places * PUD_SIZE;
	ironheap_windows.start = end - size;
	ironheap_windows.size = size;
	/* With a gap, as percpu areas end at VMALLOC_END and have no guard. */
	ironheap_windows.taken = VMEMORY_END + 1 - ironheap_windows.start + PUD_SIZE;
}

/* Before the first fork, which copies the top level for good. */
static void __init make_top_tables(unsigned long start, unsigned long end)
{
	for (unsigned long address = start & P4D_MASK; address < end; address += P4D_SIZE) {
		pgd_t *pgd = pgd_offset_k(address);
		p4d_t *p4d = p4d_alloc(&init_mm, pgd, address);
		pud_t *table = p4d ? pud_alloc(&init_mm, p4d, address) : NULL;

		if (!table)
			panic("Ironheap has no memory for its windows\n");
		/* A page is a user page only if every level says so. */
		if (pgtable_l5_enabled())
			set_pgd(pgd, __pgd(pgd_val(*pgd) | _PAGE_USER));
		ironheap_top_tables[address / P4D_SIZE % IRONHEAP_TOP_TABLES] = table;
	}
}

void __init ironheap_claim_windows(struct ironheap_window_plan *plan)
{
	if (are_claimed)
		return;
	are_claimed = true;

	plan->start = ironheap_windows.start;
	plan->size = ironheap_windows.size;
	plan->page_bits = pgprot_val(PAGE_KERNEL);
	plan->link_bits = _PAGE_TABLE;
	plan->frame_mask = PTE_PFN_MASK;
	make_top_tables(plan->start, plan->start + plan->size);
}

void __init ironheap_drop_unclaimed_windows(void)
{
	if (!are_claimed)
		ironheap_windows.size = 0;
}

static int __init show_in_kcore(void)
{
	static struct kcore_list range;

	if (ironheap_windows.size)
		kclist_add(&range, (void *)ironheap_windows.start, ironheap_windows.size,
			   KCORE_SPARSE);
	return 0;
}
arch_initcall(show_in_kcore);
