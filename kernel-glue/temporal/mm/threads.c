// SPDX-License-Identifier: GPL-2.0
/*
 * The thread that rotates and the one that scans, and those who wake them or wait for them.
 *
 * Lock order: scan_lock, CPU hot-plug, slab_mutex, rotation_lock. Allocations and reclaim
 * take none. They wait for the scanner only for a while, as it may be waiting for them.
 */

#include <kunit/visibility.h>
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/wait.h>
#include <asm/tlbflush.h>

#include "internal.h"

#define PATIENCE	(10 * HZ)

static DEFINE_MUTEX(rotation_lock);
static DEFINE_MUTEX(scan_lock);
static struct task_struct *rotating;
static struct task_struct *rotator __ro_after_init;

/* How often the scanner has been called, and how many of those calls it has answered. */
static atomic_long_t calls;
static long answered;
static DECLARE_WAIT_QUEUE_HEAD(waiters);

void ironheap_lock_rotations(void)
{
	mutex_lock(&rotation_lock);
}

void ironheap_unlock_rotations(void)
{
	mutex_unlock(&rotation_lock);
}

void ironheap_rotate_locked(enum ironheap_rotation rotation)
{
	guard(cpus_read_lock)();
	guard(mutex)(&rotation_lock);
	WRITE_ONCE(rotating, current);
	ironheap_rotate(rotation);
	WRITE_ONCE(rotating, NULL);
}

/* Reclaim may be waiting for it, so it does none. */
static u64 scan_locked(enum ironheap_scan_kind scan)
{
	unsigned int scope;
	u64 rest;

	guard(mutex)(&scan_lock);
	scope = memalloc_noreclaim_save();
	rest = ironheap_scan(scan);
	memalloc_noreclaim_restore(scope);
	return rest;
}

void temporal_rotate(void)
{
	ironheap_rotate_locked(IRONHEAP_ROTATE_AND_DRAIN);
}
EXPORT_SYMBOL_IF_KUNIT(temporal_rotate);

void temporal_scan(void)
{
	scan_locked(IRONHEAP_SCAN);
}
EXPORT_SYMBOL_IF_KUNIT(temporal_scan);

#if IS_ENABLED(CONFIG_IRONHEAP_TEMPORAL_KUNIT_TEST)
void temporal_scan_untracked(void)
{
	scan_locked(IRONHEAP_SCAN_UNTRACKED);
}
EXPORT_SYMBOL_IF_KUNIT(temporal_scan_untracked);
#endif

static int keep_rotating(void *unused)
{
	set_user_nice(current, MIN_NICE);
	for (;;) {
		set_current_state(TASK_IDLE);
		if (!ironheap_is_rotation_wanted())
			schedule();
		__set_current_state(TASK_RUNNING);
		if (ironheap_is_rotation_wanted())
			ironheap_rotate_locked(IRONHEAP_ROTATE_IF_DUE);
		cond_resched();
	}
	return 0;
}

static int keep_scanning(void *unused)
{
	for (;;) {
		long call = atomic_long_read_acquire(&calls);
		u64 rest = scan_locked(IRONHEAP_SCAN_IF_DUE);

		/* Pairs with the acquire in ironheap_await_scanner(). */
		smp_store_release(&answered, call);
		wake_up_all(&waiters);

		set_current_state(TASK_IDLE);
		if (rest && atomic_long_read(&calls) == call)
			schedule_timeout(rest == U64_MAX ? MAX_SCHEDULE_TIMEOUT :
							   nsecs_to_jiffies(rest) + 1);
		__set_current_state(TASK_RUNNING);
		cond_resched();
	}
	return 0;
}

static long call_scanner(void)
{
	long call = atomic_long_inc_return(&calls);

	wake_up_process(temporal_scanner);
	return call;
}

/* By way of interrupts, as the caller may hold the scheduler's locks. */
static void wake_rotator(struct irq_work *work)
{
	wake_up_process(rotator);
}

static void wake_scanner(struct irq_work *work)
{
	call_scanner();
}

void ironheap_wake_rotator(void)
{
	static DEFINE_IRQ_WORK(request, wake_rotator);

	if (READ_ONCE(rotator))
		irq_work_queue(&request);
}

void ironheap_wake_scanner(void)
{
	static DEFINE_IRQ_WORK(request, wake_scanner);

	if (READ_ONCE(temporal_scanner))
		irq_work_queue(&request);
}

/* Has all that waits given back, and says whether that has happened. */
bool ironheap_await_scanner(enum ironheap_need need)
{
	long call;

	if (!READ_ONCE(temporal_scanner))
		return false;
	ironheap_want_scan(need);
	call = call_scanner();
	/* Pairs with the release in keep_scanning(). */
	return wait_event_killable_timeout(waiters, smp_load_acquire(&answered) - call >= 0,
					   PATIENCE) > 0;
}

/* For a scan that has been asked for, after so many @scans. */
void temporal_await_next_scan(size_t scans)
{
	wait_event_killable_timeout(waiters, ironheap_temporal_statistic(IRONHEAP_SCANS) != scans,
				    PATIENCE);
}

/* For an allocation that must not fail, and has found no address. */
void ironheap_await_cells(void)
{
	msleep(20);
}

/* An ordinary grace period lasts long enough to fill the quarantines again. */
void ironheap_wait_for_readers(void)
{
	synchronize_rcu_expedited();
}

/* A CPU that is coming or going would be left out. */
void ironheap_flush_everywhere(void)
{
	bool is_locked = current == READ_ONCE(rotating);

	if (!is_locked)
		cpus_read_lock();
	flush_tlb_all();
	if (!is_locked)
		cpus_read_unlock();
}

/* By now every struct page has been set up, those of huge pages too, so a scan can read them. */
static int __init start_threads(void)
{
	struct task_struct *for_rotations, *for_scans;

	if (!temporal_enabled())
		return 0;
	for_rotations = kthread_create(keep_rotating, NULL, "ironheap_rotate");
	for_scans = kthread_create(keep_scanning, NULL, "ironheap_scan");
	if (IS_ERR(for_rotations) || IS_ERR(for_scans) || temporal_start_crews() ||
	    temporal_watch_ram() || temporal_watch_pressure())
		panic("Ironheap has no memory for the threads that empty its quarantines\n");
	/* The first scan may come when there is no memory for tables. */
	temporal_split_known_mappings();
	temporal_join_mappings();
	WRITE_ONCE(rotator, for_rotations);
	WRITE_ONCE(temporal_scanner, for_scans);
	wake_up_process(for_rotations);
	wake_up_process(for_scans);
	return 0;
}
subsys_initcall_sync(start_threads);
