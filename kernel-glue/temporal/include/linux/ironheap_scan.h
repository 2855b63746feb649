/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The temporal layer's scan learns of writes from the dirty bits in the kernel's page
 * tables. These calls tell it what those bits cannot. Each call of a function without
 * a stub stands behind temporal_enabled().
 */
#ifndef _LINUX_IRONHEAP_SCAN_H
#define _LINUX_IRONHEAP_SCAN_H

#include <linux/ironheap_temporal.h>

extern bool temporal_is_tracking;

void __temporal_note_written(unsigned long pfn, unsigned long pages);

/* For pages that the kernel starts to use, or whose dirty bit is about to be lost. */
static __always_inline void temporal_note_written(unsigned long pfn, unsigned long pages)
{
	if (IS_ENABLED(CONFIG_IRONHEAP_TEMPORAL) && unlikely(READ_ONCE(temporal_is_tracking)))
		__temporal_note_written(pfn, pages);
}

/* Around the freeing of page tables that no flush of the TLBs comes before. They sleep. */
void temporal_lock_tables(void);
void temporal_unlock_tables(void);

/* Before an OOM kill: waits for a scan if it should, and says whether to try once more. */
bool temporal_relieve(gfp_t gfp, unsigned int order);

/* Large pages, by their numbers, that the scan must not split. */
struct temporal_hold {
	struct list_head link;
	unsigned long first, last;
};

/* Joins what the scan has split in a range, and keeps it from splitting until the second. */
void temporal_hold_mappings(struct temporal_hold *hold, unsigned long start, unsigned long end);
void temporal_release_mappings(struct temporal_hold *hold);

/* Under cpa_lock. If the scan has split the page at @address, says so, and leaves it split. */
bool temporal_yield_mapping(unsigned long address);
extern struct spinlock *const temporal_cpa_lock;

#endif /* _LINUX_IRONHEAP_SCAN_H */
