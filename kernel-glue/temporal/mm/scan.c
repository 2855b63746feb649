// SPDX-License-Identifier: GPL-2.0
/*
 * The pause of a scan, and which pages may hold the kernel's pointers.
 *
 * It goes by physical memory, so static data, stacks, per-CPU areas, vmalloc and
 * struct pages need no code of their own. The registers of each task are on its
 * stack, since every CPU is in its stopper thread.
 */

#include <linux/ioport.h>
#include <linux/ksmap_map.h>
#include <linux/mm.h>
#include <linux/nmi.h>
#include <linux/sched/clock.h>
#include <linux/stop_machine.h>
#include <linux/vmalloc.h>
#include <asm/sections.h>
#include <asm/tlbflush.h>

#include "../../internal.h"
#include "windows.h"

/* What a CPU takes on at a time. No free block crosses its ends. */
#define SHARE_PAGES	MAX_ORDER_NR_PAGES

struct pause {
	void *collector;
	atomic_long_t next_pfn;
	atomic_long_t bytes;
	atomic_t has_begun;
	atomic_t scanning;
	bool met_poison;
	bool is_over;
	u64 nanoseconds;
};

/* One CPU's part. */
struct share {
	struct ironheap_reader *reader;
	unsigned long bytes;
	bool met_poison;
};

static DEFINE_PER_CPU(struct ironheap_reader, readers);

static bool is_within(unsigned long pfn, const void *start, const void *end)
{
	return pfn >= PFN_UP(__pa_symbol(start)) && pfn < PFN_DOWN(__pa_symbol(end));
}

static bool is_constant(unsigned long pfn)
{
	return is_within(pfn, _stext, _etext) ||
	       is_within(pfn, __start_rodata, __start_ro_after_init);
}

/* Anonymous memory, the page cache, and whatever is mapped into a process. */
static bool is_users(struct folio *folio)
{
	return folio->mapping || folio_test_lru(folio) || folio_test_swapbacked(folio) ||
	       folio_mapped(folio);
}

/* Some pages have left the direct map. Uncached ones are a device's, and slow. */
static bool is_readable(struct page *page)
{
	unsigned int level;
	pte_t *entry = lookup_address((unsigned long)page_address(page), &level);

	return entry && (pte_flags(*entry) & (_PAGE_PRESENT | _PAGE_PCD | _PAGE_PWT)) ==
			_PAGE_PRESENT;
}

/* Reading it would raise a machine check. Linux leaves such a page in place if it is the kernel's. */
bool ironheap_is_poisoned(const void *address)
{
	return PageHWPoison(pfn_to_page(PHYS_PFN(ksmap_contains(address) ?
						 slow_virt_to_phys((void *)address) :
						 __pa(address))));
}

static bool has_poison(struct folio *folio)
{
	for (long i = 0; IS_ENABLED(CONFIG_MEMORY_FAILURE) && i < folio_nr_pages(folio); i++) {
		if (PageHWPoison(folio_page(folio, i)))
			return true;
	}
	return false;
}

/* Returns how many pages it has dealt with. */
static unsigned long scan_page(unsigned long pfn, struct share *share)
{
	struct page *page = pfn_to_page(pfn);
	struct folio *folio = page_folio(page);

	if (PageBuddy(page))
		return 1UL << buddy_order(page);
	if (PageUnaccepted(page))
		return MAX_ORDER_NR_PAGES;
	if (folio_test_slab(folio)) {
		share->bytes += ironheap_scan_slab(share->reader, pfn, has_poison(folio));
		return folio_pfn(folio) + folio_nr_pages(folio) - pfn;
	}
	if (PageHWPoison(page)) {
		share->met_poison = true;
		return 1;
	}
	/* Page tables, huge pages, compressed swap and ballooned pages have types. */
	if (page_has_type(&folio->page) || is_users(folio) ||
	    test_bit(PG_unscanned, &page->flags) || is_constant(pfn))
		return 1;
	if (is_readable(page))
		share->bytes += ironheap_scan_range(share->reader, page_address(page), PAGE_SIZE);
	return 1;
}

static int scan_ram(unsigned long pfn, unsigned long pages, void *share)
{
	unsigned long end = pfn + pages;

	while (pfn < end)
		pfn += scan_page(pfn, share);
	return 0;
}

static void keep_watchdogs_quiet(void)
{
	touch_nmi_watchdog();
	rcu_momentary_eqs();
}

static int scan_here(void *data)
{
	struct pause *pause = data;
	struct share share = { .reader = this_cpu_ptr(&readers) };
	bool is_first = !atomic_xchg(&pause->has_begun, 1);
	u64 start = local_clock();
	unsigned long pfn;

	memset(share.reader, 0, sizeof(*share.reader));
	while ((pfn = atomic_long_fetch_add(SHARE_PAGES, &pause->next_pfn)) < max_pfn) {
		if (online_section_nr(pfn_to_section_nr(pfn)))
			walk_system_ram_range(pfn, SHARE_PAGES, &share, scan_ram);
		keep_watchdogs_quiet();
	}

	if (share.met_poison)
		WRITE_ONCE(pause->met_poison, true);
	if (atomic_dec_and_test(&pause->scanning)) {
		share.bytes += ironheap_finish_scan(share.reader, pause->collector,
						    READ_ONCE(pause->met_poison));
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
	atomic_long_add(share.bytes, &pause->bytes);
	return 0;
}

struct ironheap_pause ironheap_stop_and_scan(void *collector)
{
	struct pause pause = {
		.collector = collector,
		.scanning = ATOMIC_INIT(num_online_cpus()),
	};

	/* A page on a CPU's free list looks like one in use, and is full of old pointers. */
	drain_all_pages(NULL);
	stop_machine_cpuslocked(scan_here, &pause, cpu_online_mask);
	return (struct ironheap_pause){ atomic_long_read(&pause.bytes), pause.nanoseconds };
}
