// SPDX-License-Identifier: GPL-2.0
/* The three ways in which a thread learns of a change. */

#include <linux/pkeys.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/sched/task_stack.h>
#include <linux/smp.h>
#include <linux/task_work.h>

#include <asm/pkru.h>

#include "internal.h"

/* Before it returns to user mode. */
void ironheap_mpk_work(struct callback_head *work)
{
	struct mpk_thread *thread = container_of(work, struct mpk_thread, work);
	struct pt_regs *regs = task_pt_regs(current);

	regs->ip = ironheap_mpk_resume(&thread->link, regs->ip);
}

void ironheap_mpk_queue_work(struct ironheap_mpk_link *link)
{
	struct mpk_thread *thread = mpk_thread_of(link);

	/* TWA_RESUME would send an IPI, and not wait for it. */
	if (!task_work_add(thread->task, &thread->work, TWA_NONE))
		set_tsk_thread_flag(thread->task, TIF_NOTIFY_RESUME);
}

void ironheap_mpk_cancel_work(struct ironheap_mpk_link *link)
{
	struct mpk_thread *thread = mpk_thread_of(link);

	task_work_cancel(thread->task, &thread->work);
}

/* When it gets a CPU: its system call may go on to touch user memory. */
void ironheap_mpk_switched_in(void)
{
	struct ironheap_mpk_link *link;

	/* A zombie can be released while it still runs. */
	guard(rcu)();
	link = ironheap_mpk_find(current);
	if (!link)
		return;
	/* Or this could write PKRU back over an IPI's newer rights. */
	guard(irqsave)();
	/* Either we see its stale keys, or mark_if_running() sees on_cpu. */
	smp_mb();
	ironheap_mpk_refresh(link);
}

/* By an IPI, if it is running. */
static void interrupted(void *unused)
{
	ironheap_mpk_switched_in();
}

/* Under the process's lock. */
bool ironheap_mpk_mark_if_running(struct ironheap_mpk_link *link)
{
	struct task_struct *task = mpk_thread_of(link)->task;

	/* Orders the thread's stale keys and its flag before on_cpu. */
	smp_mb__after_atomic();
	/* Pairs with the release in finish_task(); task_cpu() is read after. */
	if (!smp_load_acquire(&task->on_cpu))
		return false;
	__cpumask_set_cpu(task_cpu(task), &mpk_process_of(link->process)->to_interrupt);
	return true;
}

/* Under the process's lock. Returns once each marked CPU is in the kernel. */
void ironheap_mpk_interrupt_marked(struct ironheap_mpk_link *link)
{
	struct cpumask *cpus = &mpk_process_of(link->process)->to_interrupt;

	smp_call_function_many(cpus, interrupted, NULL, true);
	cpumask_clear(cpus);
}

void ironheap_mpk_update_pkru(u32 keys, u32 rights)
{
	write_pkru((read_pkru() & ~keys) | (rights & keys));
}

bool ironheap_mpk_owns_key(unsigned int key)
{
	/* Without mmap_lock: a race with pkey_free() harms only the caller. */
	return data_race(mm_pkey_is_allocated(current->mm, key));
}
