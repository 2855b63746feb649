// SPDX-License-Identifier: GPL-2.0
/*
 * Metadata for an arena that can get no four free pages in a row.
 *
 * A small allocation must not fail, or call the OOM killer, while single pages are
 * plentiful. But a single page may lie next to a slab. So such pages leave the direct
 * map, and are mapped side by side between two that stay unmapped. That sleeps, so a
 * worker keeps a few blocks ready. They are ordinary ones while those can be had.
 */

#include <linux/irq_work.h>
#include <linux/llist.h>
#include <linux/set_memory.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>
#include <asm/tlbflush.h>

#include "../../internal.h"
#include "gfp_scope.h"
#include "internal.h"

#define BLOCK_BYTES	(PAGE_SIZE << IRONHEAP_SPARE_ORDER)
#define MAPPED_PAGES	((1 << IRONHEAP_SPARE_ORDER) - 2)
#define CPUS_PER_SPARE	8

/*
 * Where scattered blocks are mapped, with a bit for each place that is taken. Neither
 * is a slab object, which a neighbour's overflow could change, so the area is a copy.
 */
static struct vm_struct area __ro_after_init;
static unsigned long *places __ro_after_init;
static unsigned long place_count __ro_after_init;

/* The addresses of blocks that are ready, or zeros. */
static unsigned long spares[DIV_ROUND_UP(NR_CPUS, CPUS_PER_SPARE)];

/* Scattered blocks to unmap, linked through their first mapped page. */
static LLIST_HEAD(released);

static unsigned int spare_count(void)
{
	return DIV_ROUND_UP(nr_cpu_ids, CPUS_PER_SPARE);
}

static unsigned long take_place(void)
{
	unsigned long place;

	do {
		place = find_first_zero_bit(places, place_count);
		if (place == place_count)
			return 0;
	} while (test_and_set_bit_lock(place, places));
	return (unsigned long)area.addr + place * BLOCK_BYTES;
}

/* Undoes make_scattered(), as far as that got. */
static void dismantle(unsigned long block, struct page **pages, unsigned int count)
{
	vm_area_unmap_pages(&area, block + PAGE_SIZE, block + BLOCK_BYTES - PAGE_SIZE);
	for (unsigned int i = 0; i < count; i++) {
		/* It fails only to split a large mapping, which still maps the page. */
		set_direct_map_default_noflush(pages[i]);
		ironheap_count_pages(pages[i], IRONHEAP_FOR_METADATA, -1);
		__free_page(pages[i]);
	}
	clear_bit_unlock((block - (unsigned long)area.addr) / BLOCK_BYTES, places);
}

static int map_apart(unsigned long block, struct page **pages, gfp_t gfp)
{
	unsigned int scope = ironheap_limit_reclaim_to(gfp);
	int err = 0;

	for (unsigned int i = 0; !err && i < MAPPED_PAGES; i++)
		err = set_direct_map_invalid_noflush(pages[i]);
	err = err ?: vm_area_map_pages(&area, block + PAGE_SIZE, block + BLOCK_BYTES - PAGE_SIZE,
				       pages);
	memalloc_flags_restore(scope);
	flush_tlb_all();
	return err;
}

static unsigned long make_scattered(gfp_t gfp)
{
	unsigned long block = take_place();
	struct page *pages[MAPPED_PAGES];
	unsigned int count;

	if (!block)
		return 0;
	for (count = 0; count < MAPPED_PAGES; count++) {
		pages[count] = alloc_page(gfp);
		if (!pages[count])
			break;
		ironheap_count_pages(pages[count], IRONHEAP_FOR_METADATA, 1);
	}
	if (count == MAPPED_PAGES && !map_apart(block, pages, gfp))
		return block;
	dismantle(block, pages, count);
	return 0;
}

/* It sleeps. */
static unsigned long make_block(gfp_t gfp)
{
	gfp_t modest = (gfp & ~(__GFP_NOFAIL | __GFP_RETRY_MAYFAIL | __GFP_ZERO)) |
		       __GFP_NORETRY | __GFP_NOWARN;
	struct ironheap_block whole;

	if (ironheap_get_metadata_pages(&whole, modest, IRONHEAP_SPARE_ORDER, NUMA_NO_NODE))
		return whole.address;
	return make_scattered((gfp & GFP_RECLAIM_MASK) | __GFP_NOWARN);
}

static void refill(struct work_struct *work)
{
	struct llist_node *node, *next;

	llist_for_each_safe(node, next, llist_del_all(&released)) {
		struct page *pages[MAPPED_PAGES];

		for (unsigned int i = 0; i < MAPPED_PAGES; i++)
			pages[i] = vmalloc_to_page((void *)node + i * PAGE_SIZE);
		dismantle((unsigned long)node - PAGE_SIZE, pages, MAPPED_PAGES);
		cond_resched();
	}
	/* Only this fills a slot. Nobody waits for it, so it does not call the OOM killer. */
	for (unsigned int i = 0; i < spare_count(); i++) {
		unsigned long block;

		if (READ_ONCE(spares[i]))
			continue;
		block = make_block(GFP_KERNEL | __GFP_RETRY_MAYFAIL);
		if (!block)
			break;
		/* Pairs with the exchange in take_ready(). */
		smp_store_release(&spares[i], block);
	}
}
static DECLARE_WORK(refill_work, refill);

/* By way of an interrupt, as the allocator's caller may hold the scheduler's locks. */
static void wake_refill(struct irq_work *work)
{
	queue_work(system_unbound_wq, &refill_work);
}
static DEFINE_IRQ_WORK(wake_request, wake_refill);

static unsigned long take_ready(void)
{
	unsigned long block = 0;

	for (unsigned int i = 0; !block && i < spare_count(); i++)
		block = READ_ONCE(spares[i]) ? xchg(&spares[i], 0) : 0;
	irq_work_queue(&wake_request);
	return block;
}

bool ironheap_get_spare_block(struct ironheap_block *block, gfp_t gfp)
{
	unsigned long address;
	struct page *page;

	/* Pairs with the release in start(). */
	if (!smp_load_acquire(&place_count))
		return false;
	address = take_ready();
	if (!address && gfpflags_allow_blocking(gfp & gfp_allowed_mask))
		address = make_block(gfp);
	if (!address)
		return false;

	page = is_vmalloc_addr((void *)address) ? vmalloc_to_page((void *)address + PAGE_SIZE) :
						  virt_to_page(address);
	*block = (struct ironheap_block){
		.address = address,
		.pfn = page_to_pfn(page),
		.node = page_to_nid(page),
	};
	return true;
}

bool ironheap_put_scattered_block(void *block)
{
	if (!is_vmalloc_addr(block))
		return false;
	llist_add(block + PAGE_SIZE, &released);
	irq_work_queue(&wake_request);
	return true;
}

static int __init start(void)
{
	/* Addresses cost nothing, unless they need shadow memory. */
	unsigned long share = IS_ENABLED(CONFIG_KASAN) ? 32 : 2;
	unsigned long count = DIV_ROUND_UP(totalram_pages() / share, BLOCK_BYTES / PAGE_SIZE);
	struct vm_struct *reserved = get_vm_area(count * BLOCK_BYTES, VM_SPARSE);

	places = vcalloc(BITS_TO_LONGS(count), sizeof(*places));
	if (!reserved || !places)
		return -ENOMEM;
	area = *reserved;
	/* Pairs with the acquire in ironheap_get_spare_block(). */
	smp_store_release(&place_count, count);
	queue_work(system_unbound_wq, &refill_work);
	return 0;
}
core_initcall(start);
