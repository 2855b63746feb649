// SPDX-License-Identifier: GPL-2.0
/* Interrupts, RCU and the workers that grow and shrink protected memory, as Rust sees them. */

#include <linux/irq_work.h>
#include <linux/irqflags.h>
#include <linux/rcupdate.h>
#include <linux/workqueue.h>

#include "internal.h"

unsigned long ironheap_ksmap_irq_save(void)
{
	unsigned long flags;

	local_irq_save(flags);
	return flags;
}

void ironheap_ksmap_irq_restore(unsigned long flags)
{
	local_irq_restore(flags);
}

static struct rcu_head waiters[IRONHEAP_KSMAP_WAITERS];

static void grace_period_ended(struct rcu_head *head)
{
	if (head == &waiters[IRONHEAP_KSMAP_ORDINARY_SLABS])
		ironheap_ksmap_release_ordinary_slabs();
	else
		ironheap_ksmap_release_protected_slabs();
}

void ironheap_ksmap_start_grace_period(enum ironheap_ksmap_waiter waiter)
{
	call_rcu_hurry(&waiters[waiter], grace_period_ended);
}

static void top_up(struct work_struct *work)
{
	ironheap_ksmap_top_up(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
}

static DECLARE_WORK(top_up_work, top_up);

static void queue_top_up(struct irq_work *work)
{
	queue_work(system_highpri_wq, &top_up_work);
}

static DEFINE_IRQ_WORK(top_up_request, queue_top_up);
static bool has_worker __ro_after_init;

/* By way of an interrupt, as the caller may hold the scheduler's or a workqueue's lock. */
void ironheap_ksmap_wake_worker(void)
{
	if (has_worker && !work_pending(&top_up_work))
		irq_work_queue(&top_up_request);
}

static void trim(struct work_struct *work)
{
	size_t before = ironheap_ksmap_bytes();

	ironheap_ksmap_trim();
	/* A burst has ended. The few slabs that it has left in the caches each keep a block. */
	if (ironheap_ksmap_bytes() < before)
		ksmap_shrink_caches();
}

static DECLARE_DELAYED_WORK(trim_work, trim);

static void queue_trim(struct irq_work *work)
{
	queue_delayed_work(system_unbound_wq, &trim_work, HZ);
}

static DEFINE_IRQ_WORK(trim_request, queue_trim);

void ironheap_ksmap_wake_trimmer(void)
{
	if (has_worker && !delayed_work_pending(&trim_work))
		irq_work_queue(&trim_request);
}

static int __init start_worker(void)
{
	has_worker = ksmap_enabled();
	ironheap_ksmap_wake_worker();
	ironheap_ksmap_wake_trimmer();
	return 0;
}
early_initcall(start_worker);
