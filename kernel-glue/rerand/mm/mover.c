// SPDX-License-Identifier: GPL-2.0
/* The mover's thread, its lock and its clock, and its calls on the other CPUs. */

#include <linux/context_tracking_state.h>
#include <linux/cpu.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/smp.h>
#include <linux/timekeeping.h>
#include <asm/tlbflush.h>

#include "glue.h"

/* Taken before the CPU hot-plug lock, and held while memory is allocated. */
static DEFINE_MUTEX(mover_lock);
static struct task_struct *thread;
static atomic_t has_work;

bool rerand_start_mover(void)
{
	struct task_struct *started = kthread_run(ironheap_rerand_run_mover, NULL, "ironheap_move");

	if (IS_ERR(started))
		return false;
	/* Or a busy machine would stretch the period. */
	set_user_nice(started, MIN_NICE);
	thread = started;
	return true;
}

void rerand_lock_mover(void)
{
	mutex_lock(&mover_lock);
}

void rerand_unlock_mover(void)
{
	mutex_unlock(&mover_lock);
}

void rerand_wake_mover(void)
{
	atomic_set(&has_work, true);
	if (thread)
		wake_up_process(thread);
}

/* Until it is woken, if @nanoseconds is beyond KTIME_MAX. */
void rerand_mover_sleep(u64 nanoseconds)
{
	ktime_t time = nanoseconds;

	set_current_state(TASK_IDLE);
	if (!atomic_xchg(&has_work, false))
		schedule_hrtimeout(nanoseconds > KTIME_MAX ? NULL : &time, HRTIMER_MODE_REL);
	__set_current_state(TASK_RUNNING);
}

u64 rerand_now(void)
{
	return ktime_get_ns();
}

/* A CPU that is coming up may run a module's callbacks before it counts as online. */
static void call_cpus(smp_cond_func_t is_chosen, smp_call_func_t function)
{
	cpus_read_lock();
	on_each_cpu_cond(is_chosen, function, NULL, true);
	cpus_read_unlock();
}

static void fence_here(void *unused)
{
	/* Stands in for the barrier that wrappers leave out. */
	smp_mb();
}

/*
 * Any other is idle, or in user mode under nohz_full. It passes a barrier on its way
 * there and back, and in between runs only such code as modrewrite refuses to move.
 */
static bool is_watched_by_rcu(int cpu, void *unused)
{
	return ct_rcu_watching_cpu_acquire(cpu) & CT_RCU_WATCHING;
}

void rerand_fence_all_cpus(void)
{
	/* Either we see a CPU back in the kernel, or it sees the new generations. */
	smp_mb();
	call_cpus(is_watched_by_rcu, fence_here);
}

/* Nothing less drops freed tables from the caches of every address space. */
static void flush_here(void *unused)
{
	__flush_tlb_all();
}

void rerand_flush_region(void)
{
	call_cpus(NULL, flush_here);
	/* A dump of the page tables holds this lock while it walks them. */
	if (IS_ENABLED(CONFIG_PTDUMP_CORE)) {
		mmap_read_lock(&init_mm);
		mmap_read_unlock(&init_mm);
	}
}
