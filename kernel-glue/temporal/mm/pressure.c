// SPDX-License-Identifier: GPL-2.0
/*
 * What allocations and reclaim have to do with rotations and scans. A task waits for
 * them only if it outruns them, or would otherwise have another killed.
 */

#include <linux/cma.h>
#include <linux/delay.h>
#include <linux/hugetlb.h>
#include <linux/ironheap_scan.h>
#include <linux/oom.h>
#include <linux/sched/mm.h>
#include <linux/sched/rt.h>
#include <linux/shrinker.h>
#include <asm/dma.h>

#include "internal.h"

/* ZONE_DMA is smaller than a quarantine, so one is drained each time it has given this much. */
#define SCARCE_BATCH	SZ_512K

/* A task is judged each time that it has allocated so much in a row. */
#define HEAVY_BYTES	SZ_128K
#define MOST_NAPS	16

static_assert(!IRONHEAP_SCARCE_FRAMES || IRONHEAP_SCARCE_FRAMES == MAX_DMA_PFN);

/* What this CPU may allocate before it looks at the accounts again. */
static DEFINE_PER_CPU(long, credit);

void ironheap_count_allocated(size_t bytes)
{
	if (unlikely(this_cpu_sub_return(credit, bytes) < 0))
		this_cpu_write(credit, ironheap_poll());
}

void ironheap_measure_memory(struct ironheap_memory *memory)
{
	unsigned long total = totalram_pages(), movable = totalcma_pages, usable;
	int node;

	for_each_online_node(node)
		movable += zone_managed_pages(&NODE_DATA(node)->node_zones[ZONE_MOVABLE]);
	/* Huge pages may be movable too. */
	usable = total - min(total, max(movable, hugetlb_total_pages()));
	*memory = (struct ironheap_memory){
		.usable = PFN_PHYS(usable),
		.available = PFN_PHYS(min_t(unsigned long, usable, si_mem_available())),
		.slabs = PFN_PHYS(global_node_page_state_pages(NR_SLAB_RECLAIMABLE_B) +
				  global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B)),
	};
}

static bool may_sleep_outside_reclaim(gfp_t gfp)
{
	return gfpflags_allow_blocking(gfp & gfp_allowed_mask) && !(current->flags & PF_MEMALLOC);
}

bool ironheap_may_help(gfp_t gfp)
{
	return may_sleep_outside_reclaim(gfp) && !rt_or_dl_task(current);
}

/* Allocations of one task on one CPU, and what had died there before the first. */
struct run {
	pid_t task;
	long allocated;
	long died;
};

static DEFINE_PER_CPU(long, quarantined_here);

void ironheap_count_quarantined_here(size_t bytes)
{
	this_cpu_add(quarantined_here, bytes);
}

/* Whether memory dies on this CPU about as fast as the task allocates. RCU frees it here too. */
static bool is_churning(size_t bytes)
{
	static DEFINE_PER_CPU(struct run, runs);
	struct run *run;
	long died;
	bool is_so;

	guard(preempt)();
	run = this_cpu_ptr(&runs);
	died = this_cpu_read(ironheap_dead_bytes_here) + this_cpu_read(quarantined_here);
	run->allocated += bytes;
	if (run->task == current->pid && run->allocated < HEAVY_BYTES)
		return false;
	is_so = run->task == current->pid && died - run->died >= run->allocated / 2;
	*run = (struct run){ current->pid, 0, died };
	return is_so;
}

/* Only for a while, as the task may hold a lock that the scan is waiting for. */
void ironheap_hold_back(size_t bytes, gfp_t gfp)
{
	if (!ironheap_may_help(gfp) || !READ_ONCE(temporal_scanner) ||
	    !(current_gfp_context(gfp) & __GFP_FS) || (current->flags & PF_WQ_WORKER) ||
	    !is_churning(bytes))
		return;
	for (int naps = 0; naps < MOST_NAPS && !fatal_signal_pending(current); naps++) {
		ironheap_poll();
		if (!ironheap_is_overrun())
			return;
		usleep_range(USEC_PER_MSEC, 2 * USEC_PER_MSEC);
	}
}

static bool is_insistent(gfp_t gfp, unsigned int order)
{
	return !(gfp & (__GFP_NORETRY | __GFP_RETRY_MAYFAIL | __GFP_THISNODE)) &&
	       order <= PAGE_ALLOC_COSTLY_ORDER && !tsk_is_oom_victim(current);
}

bool ironheap_may_cause_kill(gfp_t gfp)
{
	return may_sleep_outside_reclaim(gfp) && (current_gfp_context(gfp) & __GFP_FS) &&
	       is_insistent(gfp, 0);
}

/* Even after a timeout, the drain that began the scan may have been enough. */
bool temporal_relieve(gfp_t gfp, unsigned int order)
{
	if (!is_insistent(gfp, order))
		return false;
	ironheap_await_scanner(IRONHEAP_AS_LAST_RESORT);
	return true;
}

void ironheap_count_scarce(unsigned long pfn, size_t bytes)
{
	static atomic_long_t given;
	struct zone *zone = page_zone(pfn_to_page(pfn));

	if (atomic_long_add_return(bytes, &given) < SCARCE_BATCH)
		return;
	atomic_long_set(&given, 0);
	ironheap_want_drain();
	if (zone_page_state(zone, NR_FREE_PAGES) < zone_managed_pages(zone) / 2)
		ironheap_want_scan(IRONHEAP_AT_LEISURE);
}

static unsigned long count_waiting(struct shrinker *self, struct shrink_control *control)
{
	return ironheap_reclaimable_pages();
}

static unsigned long ask_for_waiting(struct shrinker *self, struct shrink_control *control)
{
	ironheap_ask_for_pages(control->nr_to_scan);
	return 0;
}

int __init temporal_watch_pressure(void)
{
	struct shrinker *shrinker = shrinker_alloc(0, "ironheap-quarantine");

	if (!shrinker)
		return -ENOMEM;
	shrinker->count_objects = count_waiting;
	shrinker->scan_objects = ask_for_waiting;
	shrinker_register(shrinker);
	return 0;
}
