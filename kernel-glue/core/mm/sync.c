// SPDX-License-Identifier: GPL-2.0
/* Locks, preemption and RCU, as Rust sees them. */

#include <linux/preempt.h>
#include <linux/rcupdate.h>
#include <linux/spinlock.h>
#include <asm/current.h>

#include "internal.h"

/* linux/arch.rs reaches these with instructions of its own. */
static_assert(offsetof(struct pcpu_hot, preempt_count) == 8);
static_assert(offsetof(struct pcpu_hot, cpu_number) == 12);
static_assert(HARDIRQ_MASK == 0xf0000);
static_assert(SOFTIRQ_OFFSET == 0x100);

/* The locks never nest, so one lockdep class serves them all. */
void ironheap_lock_init(raw_spinlock_t *lock)
{
	raw_spin_lock_init(lock);
}

unsigned long ironheap_lock(raw_spinlock_t *lock)
	__acquires(lock)
{
	unsigned long flags;

	raw_spin_lock_irqsave(lock, flags);
	return flags;
}

void ironheap_unlock(raw_spinlock_t *lock, unsigned long flags)
	__releases(lock)
{
	raw_spin_unlock_irqrestore(lock, flags);
}

void ironheap_preempt_disable(void)
{
	preempt_disable();
}

void ironheap_preempt_enable(void)
{
	preempt_enable();
}

void ironheap_cond_resched(void)
{
	cond_resched();
}

static void grace_period_ended(struct rcu_head *head)
{
	ironheap_grace_period_ended();
}

void ironheap_start_grace_period(void)
{
	static struct rcu_head head;

	call_rcu_hurry(&head, grace_period_ended);
}

void ironheap_wait_for_grace_period(void)
{
	rcu_barrier();
	/* It returns at once if another CPU has yet to queue the callback. */
	cond_resched();
}
