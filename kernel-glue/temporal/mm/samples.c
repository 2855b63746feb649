// SPDX-License-Identifier: GPL-2.0
/*
 * The objects that KFENCE has sampled. A freed one stays off KFENCE's free list until a
 * scan has found no pointer into its page. KFENCE itself reports any use of it.
 */

#include <linux/ironheap_outsiders.h>

#include "../../kfence/kfence.h"
#include "internal.h"
#include "outsiders.h"

#define POOL_OBJECTS	CONFIG_KFENCE_NUM_OBJECTS

/* The samples that have been freed since the last mark. The lock covers the counts too. */
static LIST_HEAD(freed);
static DEFINE_RAW_SPINLOCK(freed_lock);

/* All that are off the free list, and those of them that no scan is looking for. */
static long held, waiting;

/* The scan's own: its candidates, and those to which it has met no pointer. */
static LIST_HEAD(candidates);
static DECLARE_BITMAP(unseen, POOL_OBJECTS);

/* The metadata points at every object. It fills whole pages, which are never freed. */
void temporal_init_samples(struct kfence_metadata *all)
{
	for (size_t offset = 0; offset < KFENCE_METADATA_SIZE; offset += PAGE_SIZE)
		set_bit(PG_ironheap_metadata, &virt_to_page((void *)all + offset)->flags);
}

/* Long-lived objects may fill most of the pool, so it is the rest that must not run out. */
static bool is_worth_a_scan(long live)
{
	long available = POOL_OBJECTS - live - held;

	return waiting >= available && waiting >= POOL_OBJECTS / 8;
}

void temporal_hold_sample(struct kfence_metadata *meta, long live)
{
	unsigned long flags;
	bool wants_scan;

	raw_spin_lock_irqsave(&freed_lock, flags);
	list_add_tail(&meta->list, &freed);
	held++;
	waiting++;
	wants_scan = is_worth_a_scan(live);
	raw_spin_unlock_irqrestore(&freed_lock, flags);

	if (wants_scan)
		ironheap_want_scan(IRONHEAP_AT_LEISURE);
}

void temporal_mark_samples(const void *targets)
{
	struct kfence_metadata *meta;

	scoped_guard(raw_spinlock_irqsave, &freed_lock) {
		list_splice_tail_init(&freed, &candidates);
		waiting = 0;
	}
	list_for_each_entry(meta, &candidates, list) {
		set_bit(meta - kfence_metadata, unseen);
		/* With the guard page, where a pointer to just past the end may lie. */
		ironheap_add_target(targets, PAGE_ALIGN_DOWN(meta->addr), 2 * PAGE_SIZE);
		cond_resched();
	}
}

void temporal_note_sample(unsigned long address)
{
	struct kfence_metadata *meta;

	/* KFENCE may be starting, and has its pool before it has metadata. */
	if (!READ_ONCE(kfence_metadata))
		return;
	meta = addr_to_metadata(address);
	if (meta && test_bit(meta - kfence_metadata, unseen))
		clear_bit(meta - kfence_metadata, unseen);
}

/* In the order of their frees, as KFENCE would have reused them. */
void temporal_sweep_samples(void)
{
	struct kfence_metadata *meta, *next;
	long released = 0;

	list_for_each_entry_safe(meta, next, &candidates, list) {
		if (test_and_clear_bit(meta - kfence_metadata, unseen)) {
			list_del_init(&meta->list);
			kfence_release_object(meta);
			released++;
		}
		cond_resched();
	}
	guard(raw_spinlock_irqsave)(&freed_lock);
	held -= released;
	waiting = held;
}
