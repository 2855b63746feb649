// SPDX-License-Identifier: GPL-2.0
/* The place of the windows, and their top page tables. One layer at most maps slabs there. */

#include <linux/export.h>
#include <linux/init.h>
#include <linux/mm.h>
#include <asm/hypervisor.h>
#include <asm/pgalloc.h>

#include "internal.h"

/* Without KASLR the windows lie where KASAN's shadow would. */
#define FIXED_START_L4	0xffffec0000000000UL
#define FIXED_START_L5	0xffdf000000000000UL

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
	for_each_layer(layer) {
		size_t wanted = layer->wants_windows ? layer->wants_windows() : 0;

		ironheap_windows.size = max(ironheap_windows.size, wanted);
	}
	if (ironheap_windows.size)
		ironheap_windows.start = pgtable_l5_enabled() ? FIXED_START_L5 : FIXED_START_L4;
}

unsigned long __init ironheap_fit_windows(unsigned long room)
{
	if (ironheap_windows.size > room)
		ironheap_windows.size = room >= SZ_1T ? rounddown_pow_of_two(room) : 0;
	if (!ironheap_windows.size)
		ironheap_windows.are_scanned = false;
	return ironheap_windows.size;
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
