// SPDX-License-Identifier: GPL-2.0
/* The page tables, locks and flushes that logic/cells.rs needs. */

#include <linux/irq_work.h>
#include <linux/mm.h>
#include <linux/workqueue.h>
#include <asm/tlbflush.h>

#include "internal.h"

static DEFINE_PER_CPU(struct spatial_local, local);

static struct spatial_shared shared;
static DEFINE_RAW_SPINLOCK(shared_lock);

/* A caller must not return while another's flush is under way. No holder allocates. */
static DEFINE_MUTEX(flush_lock);

static atomic_long_t tables;

/* The table that @link leads to, which is made if there is none. */
static u64 *table_below(u64 *link, gfp_t gfp)
{
	struct ironheap_block page;

	if (!READ_ONCE(*link)) {
		if (!ironheap_get_metadata_pages(&page, gfp | __GFP_ZERO, 0, NUMA_NO_NODE))
			return NULL;
		if (cmpxchg(link, 0, PFN_PHYS(page.pfn) | _KERNPG_TABLE))
			ironheap_put_metadata_pages(page.pfn, 0);
		else
			atomic_long_inc(&tables);
	}
	return __va(READ_ONCE(*link) & PTE_PFN_MASK);
}

bool spatial_make_table(unsigned long address, gfp_t gfp)
{
	u64 *top = ironheap_top_tables[address / P4D_SIZE % IRONHEAP_TOP_TABLES];
	u64 *middle = table_below(top + pud_index(address), gfp);

	return middle && table_below(middle + pmd_index(address), gfp);
}

size_t spatial_table_bytes(void)
{
	return atomic_long_read(&tables) * PAGE_SIZE;
}

struct spatial_local *spatial_lock_local(unsigned long *flags)
{
	local_irq_save(*flags);
	return this_cpu_ptr(&local);
}

void spatial_unlock_local(unsigned long flags)
{
	local_irq_restore(flags);
}

struct spatial_shared *spatial_lock_shared(unsigned long *flags)
{
	raw_spin_lock_irqsave(&shared_lock, *flags);
	return &shared;
}

void spatial_unlock_shared(unsigned long flags)
{
	raw_spin_unlock_irqrestore(&shared_lock, flags);
}

void spatial_flush_tlbs(void)
{
	flush_tlb_all();
}

void spatial_flush_aliases(void)
{
	guard(mutex)(&flush_lock);
	spatial_flush_cells();
}

static void flush_now(struct work_struct *work)
{
	spatial_flush_aliases();
}
static DECLARE_WORK(flusher, flush_now);

static void wake_flusher(struct irq_work *work)
{
	queue_work(system_unbound_wq, &flusher);
}
static DEFINE_IRQ_WORK(waker, wake_flusher);

/* A free may come under the locks of the scheduler or of a workqueue. */
void spatial_ask_for_flush(void)
{
	irq_work_queue(&waker);
}

void spatial_windows_are_full(void)
{
	pr_err_once("Ironheap spatial has run out of addresses for slabs\n");
}
