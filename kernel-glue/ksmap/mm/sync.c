// SPDX-License-Identifier: GPL-2.0
/* Interrupts, RCU and the worker that grows the domain, as Rust sees them. */

#include <linux/irq_work.h>
#include <linux/irqflags.h>
#include <linux/rcupdate.h>
#include <linux/workqueue.h>

#include "domain.h"

unsigned long ironheap_interrupts_off(void)
{
	unsigned long flags;

	local_irq_save(flags);
	return flags;
}

void ironheap_interrupts_restore(unsigned long flags)
{
	local_irq_restore(flags);
}

static struct rcu_head waiters[IRONHEAP_WAITERS];

static void grace_period_ended(struct rcu_head *head)
{
	ironheap_domain_grace_period_ended(head - waiters);
}

void ironheap_start_domain_grace_period(enum ironheap_waiter waiter)
{
	call_rcu_hurry(&waiters[waiter], grace_period_ended);
}

static void top_up(struct work_struct *work)
{
	ironheap_top_up_domain(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
}

static DECLARE_WORK(top_up_work, top_up);

static void queue_top_up(struct irq_work *work)
{
	queue_work(system_highpri_wq, &top_up_work);
}

static DEFINE_IRQ_WORK(top_up_request, queue_top_up);
static bool has_worker __ro_after_init;

/* By way of an interrupt, as the caller may hold the scheduler's or a workqueue's lock. */
void ironheap_want_top_up(void)
{
	if (has_worker && !work_pending(&top_up_work))
		irq_work_queue(&top_up_request);
}

static int __init start_worker(void)
{
	has_worker = ksmap_enabled();
	ironheap_want_top_up();
	return 0;
}
early_initcall(start_worker);
