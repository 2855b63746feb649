// SPDX-License-Identifier: GPL-2.0
/*
 * What Linux knows of each page. logic/reader.rs decides what to read.
 *
 * No page is held, so any may change hands while it is looked at. Only plain loads are
 * used, as Linux's accessors assert what may no longer be so.
 */

#include <linux/kfence.h>
#include <linux/mm.h>
#include <asm/sections.h>

#include "../../internal.h"
#include "internal.h"

/* No answer reaches beyond a multiple of this. */
#define MOST_PAGES	64UL

#define FACTS(kind, pages)	((struct ironheap_page_facts){ IRONHEAP_PAGE_##kind, pages })

static __always_inline bool is_within(unsigned long pfn, const void *start, const void *end)
{
	return pfn >= PFN_UP(__pa_symbol(start)) && pfn < PFN_DOWN(__pa_symbol(end));
}

static __always_inline bool is_constant(unsigned long pfn)
{
	return is_within(pfn, _stext, _etext) ||
	       is_within(pfn, __start_rodata, __start_ro_after_init);
}

static __always_inline bool has_type(const struct page *head, enum pagetype type)
{
	return READ_ONCE(head->page_type) >> 24 == type;
}

static __always_inline bool is_cached_or_anonymous(const struct page *head)
{
	return READ_ONCE(head->mapping) ||
	       (READ_ONCE(head->flags) & (BIT(PG_lru) | BIT(PG_swapbacked)));
}

static __always_inline bool is_mapped_by_user(const struct page *head)
{
	if (READ_ONCE(head->flags) & BIT(PG_head))
		return atomic_read(&((const struct folio *)head)->_large_mapcount) >= 0;
	return atomic_read(&head->_mapcount) >= 0;
}

static __always_inline unsigned long rest_of(unsigned long pfn, unsigned long pages)
{
	pages = min(pages, MOST_PAGES);
	return pages - (pfn & (pages - 1));
}

/* The size of the free block that starts at @head, or 0. */
static unsigned long free_pages_at(const struct page *head)
{
	unsigned long order = buddy_order_unsafe(head);

	return has_type(head, PGTY_buddy) && order <= MAX_PAGE_ORDER &&
	       order == buddy_order_unsafe(head) ? BIT(order) : 0;
}

static unsigned long rest_of_folio(unsigned long pfn, const struct page *head)
{
	unsigned long rest;

	if (!(READ_ONCE(head->flags) & BIT(PG_head)))
		return 1;
	rest = rest_of(pfn, BIT(READ_ONCE(((const struct folio *)head)->_flags_1) & 0x1f));
	return compound_head(pfn_to_page(pfn + rest - 1)) == head ? rest : 1;
}

/*
 * A page without a reference is in a free block, on a CPU's free list, or in a block that
 * was allocated without __GFP_COMP. Only the first page of that shows it, and not its size.
 */
static struct ironheap_page_facts facts_of_unreferenced(unsigned long pfn)
{
	for (unsigned long first = pfn; first % MAX_ORDER_NR_PAGES;) {
		const struct page *head;
		unsigned long pages;

		first &= first - 1;
		head = pfn_to_page(first);
		pages = free_pages_at(head);
		if (pages)
			return FACTS(FREE, pfn - first < pages ? rest_of(pfn, pages) : 1);
		if (PageCompound(head) || page_has_type(head) || is_cached_or_anonymous(head))
			break;
		if (page_ref_count(head))
			return FACTS(KERNEL, 1);
	}
	return FACTS(FREE, 1);
}

/* The order matters: a free page, a slab or a page with a type has no mapping or map count. */
struct ironheap_page_facts ironheap_page_facts(unsigned long pfn)
{
	const struct page *page = pfn_to_page(pfn), *head = compound_head(page);
	unsigned long flags = READ_ONCE(page->flags);

	/* Linux leaves such a page in place if it is the kernel's. */
	if (flags & __PG_HWPOISON)
		return FACTS(POISONED, 1);
	if (has_type(head, PGTY_slab))
		return is_kfence_address(__va(PFN_PHYS(pfn))) ? FACTS(KERNEL, 1) : FACTS(SLAB, 1);
	if (has_type(head, PGTY_buddy))
		return FACTS(FREE, rest_of(pfn, free_pages_at(page) ?: 1));
	if (page_has_type(head))
		return FACTS(TYPED, rest_of_folio(pfn, head));
	if (is_cached_or_anonymous(head) || is_mapped_by_user(head))
		return FACTS(USER, rest_of_folio(pfn, head));
	if (flags & BIT(PG_ironheap_metadata))
		return FACTS(METADATA, 1);
	if (head == page && !page_ref_count(page))
		return facts_of_unreferenced(pfn);
	return is_constant(pfn) ? FACTS(CONSTANT, 1) : FACTS(KERNEL, 1);
}

/* Some pages have left the direct map. Uncached ones are a device's, and slow. */
bool ironheap_is_cached(const void *address)
{
	unsigned int level;
	pte_t *entry = lookup_address((unsigned long)address, &level);

	return entry && (pte_flags(ptep_get(entry)) & (_PAGE_PRESENT | _PAGE_PCD | _PAGE_PWT)) ==
			_PAGE_PRESENT;
}

struct ironheap_frames ironheap_local_frames(void)
{
	int node = ironheap_local_node();

	return (struct ironheap_frames){ node_start_pfn(node), node_end_pfn(node) };
}
