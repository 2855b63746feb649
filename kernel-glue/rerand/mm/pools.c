// SPDX-License-Identifier: GPL-2.0
/* The per-CPU side of the pools of stacks. */

#include <linux/atomic.h>
#include <linux/ironheap_rerand.h>
#include <linux/percpu.h>

#include "internal.h"

static_assert(RERAND_STACK_PAGES * PAGE_SIZE == THREAD_SIZE);

/* The state of a stack that is always busy, so that call.S need not look for empty slots. */
static unsigned long no_stack = BIT(RERAND_STACK_BUSY_BIT);

DEFINE_PER_CPU(const void *, rerand_pool[RERAND_STACKS_PER_CPU]) = {
	[0 ... RERAND_STACKS_PER_CPU - 1] = &no_stack,
};

DEFINE_PER_CPU(unsigned long, rerand_no_switches[RERAND_NO_SWITCH_REASONS]);

static atomic_t watchers;

void rerand_offer_stack(unsigned int cpu, unsigned int slot, const void *stack)
{
	if (!cpu_possible(cpu))
		return;
	/* A wrapper that finds the record must find it filled. */
	smp_store_release(&per_cpu(rerand_pool[slot], cpu), stack);
}

unsigned long rerand_count_no_switches(unsigned int reason)
{
	unsigned long sum = 0;
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(rerand_no_switches[reason], cpu));
	return sum;
}

void rerand_watch_stack(struct task_struct *task)
{
	if (task && task != current) {
		atomic_inc(&watchers);
		/* Either the mover sees us after its claim, or we see the task off that stack. */
		smp_mb__after_atomic();
	}
}

void rerand_unwatch_stack(struct task_struct *task)
{
	if (task && task != current)
		atomic_dec_return_release(&watchers);
}

bool rerand_stacks_are_watched(void)
{
	return atomic_read_acquire(&watchers);
}
