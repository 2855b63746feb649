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

#include "internal.h"

static DEFINE_MUTEX(collector_lock);
static struct task_struct *lock_holder;
static struct task_struct *worker __ro_after_init;
static DECLARE_WAIT_QUEUE_HEAD(waiters);

static void collect(enum ironheap_work work)
{
	cpus_read_lock();
	mutex_lock(&collector_lock);
	WRITE_ONCE(lock_holder, current);
	ironheap_collect(work);
	WRITE_ONCE(lock_holder, NULL);
	mutex_unlock(&collector_lock);
	cpus_read_unlock();
}

void ironheap_drain_quarantine(void)
{
	collect(IRONHEAP_ROTATE);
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
void temporal_begin_shutdown(struct kmem_cache *s)
{
	mutex_lock(&collector_lock);
	/* Such a cache has no aliases, so its slabs stay for as long as they have dead slots. */
	if (hook_serves_cache(s))
		ironheap_cache_free_dead(s);
}

void temporal_end_shutdown(void)
{
	mutex_unlock(&collector_lock);
}

static int work(void *unused)
{
	set_user_nice(current, MIN_NICE);
	for (;;) {
		set_current_state(TASK_IDLE);
		if (!ironheap_has_pending_job()) {
			schedule();
			continue;
		}
		__set_current_state(TASK_RUNNING);

		collect(IRONHEAP_SERVE_QUEUE);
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
	if (READ_ONCE(worker))
		irq_work_queue(&wake_request);
}

bool ironheap_can_await_collector(void)
{
	return READ_ONCE(worker) && current != READ_ONCE(lock_holder);
}

void ironheap_await_collector(unsigned long ticket, unsigned int milliseconds)
{
	wake_up_process(worker);
	wait_event_timeout(waiters, ironheap_has_run_ended(ticket), msecs_to_jiffies(milliseconds));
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

static unsigned long count_quarantine(struct shrinker *self, struct shrink_control *control)
{
	return ironheap_reclaimable_pages();
}

static unsigned long drain_quarantine(struct shrinker *self, struct shrink_control *control)
{
	ironheap_reclaim_quarantine();
	return SHRINK_STOP;
}

static int avert_oom(struct notifier_block *self, unsigned long action, void *freed_pages)
{
	*(unsigned long *)freed_pages += ironheap_avert_oom();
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
	ironheap_queue_routine_job();
	ironheap_wake_collector();
	return 0;
}
core_initcall(start_worker);
