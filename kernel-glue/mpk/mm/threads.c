// SPDX-License-Identifier: GPL-2.0
/*
 * A record for each thread of an attached process. They are found by a hash
 * table, so that task_struct and mm_struct stay as they are.
 */

#include <linux/hashtable.h>
#include <linux/mutex.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/task_work.h>

#include "internal.h"

DEFINE_STATIC_KEY_FALSE(ironheap_mpk_used);

static DEFINE_HASHTABLE(threads, 10);
static DEFINE_SPINLOCK(table_lock);
static DEFINE_MUTEX(attach_mutex);

/* The caller holds RCU's read lock, or knows that the task is not released. */
struct mpk_thread *ironheap_mpk_find(struct task_struct *task)
{
	struct mpk_thread *thread;

	guard(rcu)();
	hash_for_each_possible_rcu(threads, thread, by_task, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
}

/* Under the process's lock. The first thread has no sibling. */
static void enrol(struct mpk_thread *thread, struct task_struct *task,
		  struct mpk_process *process, struct mpk_thread *sibling)
{
	thread->task = task;
	thread->link.process = &process->state;
	init_task_work(&thread->work, ironheap_mpk_work);
	INIT_LIST_HEAD(&thread->link.ring);
	if (sibling)
		list_add(&thread->link.ring, &sibling->link.ring);

	guard(spinlock)(&table_lock);
	hash_add_rcu(threads, &thread->by_task, (unsigned long)task);
}

/*
 * A thread that is listed after this was made by one that is enrolled here, so
 * ironheap_mpk_forked() takes it.
 */
static bool enrol_from(struct list_head *spares, int count,
		       struct mpk_process *process)
{
	struct mpk_thread *thread, *sibling = NULL;
	struct task_struct *task;

	guard(read_lock)(&tasklist_lock);
	if (get_nr_threads(current) > count)
		return false;

	guard(spinlock)(&process->lock);
	for_each_thread(current, task) {
		thread = list_first_entry(spares, struct mpk_thread, link.ring);
		list_del(&thread->link.ring);
		enrol(thread, task, process, sibling);
		sibling = thread;
	}
	return true;
}

/*
 * A task that shares its memory but is not a thread would get a process of its
 * own, whose changes reach nobody.
 */
static bool is_attached(struct mm_struct *mm)
{
	struct mpk_thread *thread;
	int bucket;

	guard(rcu)();
	hash_for_each_rcu(threads, bucket, thread, by_task)
		if (READ_ONCE(thread->task->mm) == mm)
			return true;
	return false;
}

/* On success the threads own the process. */
int ironheap_mpk_enrol_threads(struct mpk_process *process)
{
	struct mpk_thread *spare, *next;
	int count = 0, error = 0;
	LIST_HEAD(spares);

	static_branch_enable(&ironheap_mpk_used);
	for (;;) {
		if (count >= get_nr_threads(current)) {
			guard(mutex)(&attach_mutex);

			if (is_attached(current->mm))
				error = -EEXIST;
			if (error || enrol_from(&spares, count, process))
				break;
		}
		spare = kzalloc(sizeof(*spare), GFP_KERNEL_ACCOUNT);
		if (!spare) {
			error = -ENOMEM;
			break;
		}
		list_add(&spare->link.ring, &spares);
		count++;
	}
	list_for_each_entry_safe(spare, next, &spares, link.ring)
		kfree(spare);
	return error;
}

/* The child is listed but has not yet run, and its creation cannot fail now. */
void ironheap_mpk_forked(struct task_struct *child)
{
	struct mpk_thread *creator, *thread, *spare;
	struct mpk_process *process;

	creator = ironheap_mpk_find(current);
	if (!creator || !same_thread_group(child, current))
		return;

	process = mpk_process_of(&creator->link);
	spare = kzalloc(sizeof(*spare), GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);

	spin_lock(&process->lock);
	/* The process may have attached since the child was listed. */
	thread = ironheap_mpk_find(child);
	if (!thread) {
		swap(thread, spare);
		enrol(thread, child, process, creator);
	}
	ironheap_mpk_reset(&thread->link);
	spin_unlock(&process->lock);
	kfree(spare);
}

/* For a task that is being released, or for the only thread in execve(). */
void ironheap_mpk_detach(struct task_struct *task)
{
	struct mpk_thread *thread = ironheap_mpk_find(task);
	struct mpk_process *process;
	bool last;

	if (!thread)
		return;

	process = mpk_process_of(&thread->link);
	spin_lock(&process->lock);
	last = list_empty(&thread->link.ring);
	list_del(&thread->link.ring);
	spin_lock(&table_lock);
	hash_del_rcu(&thread->by_task);
	spin_unlock(&table_lock);
	spin_unlock(&process->lock);

	/* A task that exits has run its work, and takes no more. */
	if (!(task->flags & PF_EXITING))
		task_work_cancel(task, &thread->work);
	kfree_rcu(thread, rcu);
	if (last) {
		ironheap_mpk_unpin(process->tags);
		kfree_rcu(process, rcu);
	}
}
