// SPDX-License-Identifier: GPL-2.0
/*
 * The thread that rotates and scans, and those who wake it or wait for it.
 *
 * Lock order: CPU hot-plug, slab_mutex, collector_lock. Allocations and reclaim take none.
 * They wait for the thread, and only for a while, as it may be waiting for them.
 */

#include <kunit/visibility.h>
#include <linux/cpu.h>
#include <linux/irq_work.h>
#include <linux/kthread.h>
#include <linux/oom.h>
#include <linux/sched.h>
#include <linux/shrinker.h>
#include <linux/wait.h>
#include <asm/tlbflush.h>

#include "../internal.h"

#define PATIENCE	(HZ / 10)
#define OOM_PATIENCE	(5 * HZ)

/* linux/temporal/aliases.rs adds to it. */
DEFINE_PER_CPU(long, ironheap_dead_bytes_here) __visible;

static DEFINE_MUTEX(collector_lock);
static struct task_struct *lock_holder;
static struct task_struct *worker __ro_after_init;

/* A bit for each errand that the thread is to run, and how many it has begun and ended. */
static unsigned long errands;
static unsigned long begun, ended;
/* Makes the number of the run that takes an errand known to whoever sends it. */
static DEFINE_SPINLOCK(errands_lock);
static DECLARE_WAIT_QUEUE_HEAD(waiters);

static bool collect(enum ironheap_errand errand)
{
	bool is_due_again;

	cpus_read_lock();
	mutex_lock(&collector_lock);
	WRITE_ONCE(lock_holder, current);
	is_due_again = ironheap_collect(errand);
	WRITE_ONCE(lock_holder, NULL);
	mutex_unlock(&collector_lock);
	cpus_read_unlock();
	return is_due_again;
}

void temporal_rotate(void)
{
	collect(IRONHEAP_ROTATE);
}
EXPORT_SYMBOL_IF_KUNIT(temporal_rotate);

void temporal_scan(void)
{
	collect(IRONHEAP_SCAN);
}
EXPORT_SYMBOL_IF_KUNIT(temporal_scan);

/* A scan that is freeing a dead slot would make it look like a live one. */
unsigned long temporal_shrink_for_good(struct kmem_cache *s)
{
	guard(mutex)(&collector_lock);
	if (is_protected(s))
		ironheap_cache_revive(s);
	return ironheap_drain_and_shrink(s);
}

static enum ironheap_errand take_most_urgent(void)
{
	guard(spinlock)(&errands_lock);
	begun++;
	return __fls(xchg(&errands, 0));
}

static int work(void *unused)
{
	set_user_nice(current, MIN_NICE);
	for (;;) {
		set_current_state(TASK_IDLE);
		if (!READ_ONCE(errands)) {
			schedule();
			continue;
		}
		__set_current_state(TASK_RUNNING);

		if (collect(take_most_urgent()))
			set_bit(IRONHEAP_ROUTINE, &errands);
		WRITE_ONCE(ended, begun);
		wake_up_all(&waiters);
		cond_resched();
	}
	return 0;
}

static void wake_worker(struct irq_work *work)
{
	wake_up_process(worker);
}

static DEFINE_IRQ_WORK(wake_request, wake_worker);

/* By way of an interrupt, as the caller may hold the scheduler's locks. */
void ironheap_wake_collector(void)
{
	if (READ_ONCE(worker) && !test_and_set_bit(IRONHEAP_ROUTINE, &errands))
		irq_work_queue(&wake_request);
}

static void send_and_wait(enum ironheap_errand errand, long patience)
{
	unsigned long before;

	if (!READ_ONCE(worker) || current == READ_ONCE(lock_holder))
		return;
	scoped_guard(spinlock, &errands_lock) {
		before = begun;
		set_bit(errand, &errands);
	}
	wake_up_process(worker);
	wait_event_timeout(waiters, (long)(READ_ONCE(ended) - before) > 0, patience);
}

void ironheap_wait_for_collector(void)
{
	send_and_wait(IRONHEAP_ROUTINE, PATIENCE);
}

/* An ordinary grace period lasts long enough to fill the quarantine again. */
void ironheap_wait_for_readers(void)
{
	synchronize_rcu_expedited();
}

void ironheap_flush_everywhere(void)
{
	flush_tlb_all();
}

unsigned long ironheap_dead_bytes(void)
{
	long bytes = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		bytes += READ_ONCE(per_cpu(ironheap_dead_bytes_here, cpu));
	return max(bytes, 0L);
}

static unsigned long count_quarantine(struct shrinker *self, struct shrink_control *control)
{
	size_t bytes = ironheap_temporal_figure(IRONHEAP_QUARANTINE_BYTES);

	return ironheap_is_worth_draining(bytes) ? bytes / PAGE_SIZE : 0;
}

static unsigned long drain_quarantine(struct shrinker *self, struct shrink_control *control)
{
	send_and_wait(IRONHEAP_RECLAIM, PATIENCE);
	return SHRINK_STOP;
}

static int avert_oom(struct notifier_block *self, unsigned long action, void *freed_pages)
{
	size_t before = ironheap_temporal_figure(IRONHEAP_RELEASED_BYTES), bytes;

	send_and_wait(IRONHEAP_AVERT_OOM, OOM_PATIENCE);
	bytes = ironheap_temporal_figure(IRONHEAP_RELEASED_BYTES) - before;
	/* Or a trickle of frees would keep the OOM killer from ever acting. */
	if (ironheap_is_worth_draining(bytes))
		*(unsigned long *)freed_pages += bytes / PAGE_SIZE;
	return NOTIFY_OK;
}

static struct notifier_block oom_hook = { .notifier_call = avert_oom };

/* By now every struct page has been set up, so a scan can read them. */
static int __init start_worker(void)
{
	struct task_struct *thread;
	struct shrinker *shrinker;

	if (!temporal_enabled())
		return 0;
	thread = kthread_run(work, NULL, "ironheap_rotate");
	shrinker = shrinker_alloc(0, "ironheap-quarantine");
	if (IS_ERR(thread) || !shrinker)
		panic("Ironheap has no memory for the thread that empties its quarantine\n");
	WRITE_ONCE(worker, thread);

	shrinker->count_objects = count_quarantine;
	shrinker->scan_objects = drain_quarantine;
	shrinker->seeks = 0;
	shrinker->batch = 1;
	shrinker_register(shrinker);
	register_oom_notifier(&oom_hook);
	ironheap_wake_collector();
	return 0;
}
core_initcall(start_worker);
