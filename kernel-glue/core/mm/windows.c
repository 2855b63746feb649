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

#define REGION_BYTES	(VMEMORY_END + 1 - VMALLOC_START)
/* The least of the windows, and of the play that their start has. */
#define LEAST_BYTES	SZ_1T

struct ironheap_windows ironheap_windows __ro_after_init;
EXPORT_SYMBOL(ironheap_windows);

void *ironheap_top_tables[IRONHEAP_TOP_TABLES] __ro_after_init;

static bool are_claimed __initdata;

const char *__init ironheap_obstacle_to_windows(void)
{
	return hypervisor_is_type(X86_HYPER_XEN_PV) ? "Xen PV owns the page tables" : NULL;
}

/* Anyone can read this as VmallocTotal, so it must not depend on where the windows are. */
static unsigned long __init bytes_for_vmalloc(void)
{
	/* A percpu chunk spans the nodes, and the spare blocks take half the size of RAM. */
	unsigned long needed = SZ_1T + PFN_PHYS(max_pfn) / 2 * 3;

	for_each_layer(layer)
		needed += layer->wants_vmalloc ? layer->wants_vmalloc() : 0;
	return clamp(round_up(needed, SZ_1T), REGION_BYTES / 8 * 3, REGION_BYTES - 2 * LEAST_BYTES);
}

void __init ironheap_reserve_windows(void)
{
	unsigned long room = REGION_BYTES - bytes_for_vmalloc(), size = 0, gap = 0;

	for_each_layer(layer) {
		if (layer->wants_windows)
			size = max(size, layer->wants_windows());
	}
	if (!size)
		return;
	size = min(size, rounddown_pow_of_two(room - LEAST_BYTES));

	/* Never right after VMALLOC_END, as percpu chunks end there and have no guard. */
	if (IS_ENABLED(CONFIG_RANDOMIZE_MEMORY) && kaslr_memory_enabled())
		gap = kaslr_get_random_long("Windows") % ((room - size) / PUD_SIZE) * PUD_SIZE;
	ironheap_windows.start = VMEMORY_END + 1 - gap - size;
	ironheap_windows.size = size;
	ironheap_windows.taken = room;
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
