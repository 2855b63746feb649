// SPDX-License-Identifier: GPL-2.0
/* The pause of a scan, and what Linux knows of each page. logic/scan.rs decides what to read. */

#include <linux/ioport.h>
#include <linux/mm.h>
#include <linux/nmi.h>
#include <linux/sched/clock.h>
#include <linux/stop_machine.h>
#include <linux/vmalloc.h>
#include <asm/sections.h>
#include <asm/tlbflush.h>

#include "../../internal.h"
#include "internal.h"

/* What a CPU takes on at a time. No free block crosses its ends. */
#define SHARE_PAGES	MAX_ORDER_NR_PAGES

struct pause {
	const void *each;
	void *last;
	atomic_t has_begun;
	atomic_t scanning;
	bool is_over;
	u64 nanoseconds;
};

static __always_inline bool is_within(unsigned long pfn, const void *start, const void *end)
{
	return pfn >= PFN_UP(__pa_symbol(start)) && pfn < PFN_DOWN(__pa_symbol(end));
}

static __always_inline bool is_constant(unsigned long pfn)
{
	return is_within(pfn, _stext, _etext) ||
	       is_within(pfn, __start_rodata, __start_ro_after_init);
}

/* Anonymous memory, the page cache, and whatever is mapped into a process. */
static __always_inline bool is_users(struct folio *folio)
{
	return folio->mapping || folio_test_lru(folio) || folio_test_swapbacked(folio) ||
	       folio_mapped(folio);
}

/* Some pages have left the direct map. Uncached ones are a device's, and slow. */
bool ironheap_is_readable(const void *address)
{
	unsigned int level;
	pte_t *entry = lookup_address((unsigned long)address, &level);

	return entry && (pte_flags(*entry) & (_PAGE_PRESENT | _PAGE_PCD | _PAGE_PWT)) ==
			_PAGE_PRESENT;
}

/* Reading it would raise a machine check. Linux leaves such a page in place if it is the kernel's. */
bool ironheap_is_poisoned(const void *address)
{
	/* __pa() knows only the direct map and the windows. */
	phys_addr_t physical = virt_addr_valid(address) ? __pa(address) :
							  slow_virt_to_phys((void *)address);

	return PageHWPoison(pfn_to_page(PHYS_PFN(physical)));
}

static bool has_poison(struct folio *folio)
{
	for (long i = 0; IS_ENABLED(CONFIG_MEMORY_FAILURE) && i < folio_nr_pages(folio); i++) {
		if (PageHWPoison(folio_page(folio, i)))
			return true;
	}
	return false;
}

#define FACTS(kind, pages)	((struct ironheap_page_facts){ IRONHEAP_PAGE_##kind, pages })

/* The order matters: a free page, a slab or a page with a type has no mapping or map count. */
struct ironheap_page_facts ironheap_page_facts(unsigned long pfn)
{
	struct page *page = pfn_to_page(pfn);
	struct folio *folio = page_folio(page);

	if (PageBuddy(page))
		return FACTS(FREE, 1UL << buddy_order(page));
	if (PageUnaccepted(page))
		return FACTS(UNACCEPTED, MAX_ORDER_NR_PAGES);
	if (folio_test_slab(folio)) {
		unsigned long pages = folio_pfn(folio) + folio_nr_pages(folio) - pfn;

		return has_poison(folio) ? FACTS(POISONED_SLAB, pages) : FACTS(SLAB, pages);
	}
	if (PageHWPoison(page))
		return FACTS(POISONED, 1);
	if (page_has_type(&folio->page))
		return FACTS(TYPED, 1);
	if (is_users(folio))
		return FACTS(USER, 1);
	if (test_bit(PG_ironheap_metadata, &page->flags))
		return FACTS(METADATA, 1);
	return is_constant(pfn) ? FACTS(CONSTANT, 1) : FACTS(KERNEL, 1);
}

static void keep_watchdogs_quiet(void)
{
	touch_nmi_watchdog();
	rcu_momentary_eqs();
}

static int scan_ram(unsigned long pfn, unsigned long pages, void *walk)
{
	ironheap_scan_ram(walk, pfn, pages);
	return 0;
}

/* Passes on the RAM in one share, and says whether there is such a share. */
bool ironheap_walk_share(unsigned long share, void *walk)
{
	unsigned long pfn = share * SHARE_PAGES;

	if (pfn >= max_pfn)
		return false;
	if (online_section_nr(pfn_to_section_nr(pfn)))
		walk_system_ram_range(pfn, SHARE_PAGES, walk, scan_ram);
	keep_watchdogs_quiet();
	return true;
}

static int scan_here(void *data)
{
	struct pause *pause = data;
	bool is_first = !atomic_xchg(&pause->has_begun, 1);
	u64 start = local_clock();

	ironheap_scan_on_this_cpu(pause->each);
	if (atomic_dec_and_test(&pause->scanning)) {
		ironheap_finish_scan(pause->last);
		/* Pairs with the acquire below, so that each flush follows the sweep. */
		smp_store_release(&pause->is_over, true);
	}
	/* Pairs with the release above. */
	while (!smp_load_acquire(&pause->is_over)) {
		keep_watchdogs_quiet();
		cpu_relax();
	}
	__flush_tlb_all();
	if (is_first)
		pause->nanoseconds = local_clock() - start;
	return 0;
}

/* Returns the length of the pause in nanoseconds. */
u64 ironheap_stop_and_scan(const void *each, void *last)
{
	struct pause pause = {
		.each = each,
		.last = last,
		.scanning = ATOMIC_INIT(num_online_cpus()),
	};

	/* A page on a CPU's free list looks like one in use, and is full of old pointers. */
	drain_all_pages(NULL);
	stop_machine_cpuslocked(scan_here, &pause, cpu_online_mask);
	return pause.nanoseconds;
}
