// SPDX-License-Identifier: GPL-2.0
/*
 * The locks, memory and lists of the threads' records; logic/registry.rs says
 * when each is used. Records are found by a hash table, so that task_struct and
 * mm_struct stay as they are.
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

void ironheap_mpk_enable_hooks(void)
{
	static_branch_enable(&ironheap_mpk_used);
}

unsigned int ironheap_mpk_thread_count(void)
{
	return get_nr_threads(current);
}

bool ironheap_mpk_is_sibling(struct task_struct *task)
{
	return same_thread_group(task, current);
}

bool ironheap_mpk_has_exited(struct ironheap_mpk_link *link)
{
	return mpk_thread_of(link)->task->flags & PF_EXITING;
}

void ironheap_mpk_lock_attach(void)
{
	mutex_lock(&attach_mutex);
}

void ironheap_mpk_unlock_attach(void)
{
	mutex_unlock(&attach_mutex);
}

void ironheap_mpk_lock_task_list(void)
	__acquires(&tasklist_lock)
{
	read_lock(&tasklist_lock);
}

void ironheap_mpk_unlock_task_list(void)
	__releases(&tasklist_lock)
{
	read_unlock(&tasklist_lock);
}

void ironheap_mpk_lock_process(struct ironheap_mpk_state *state)
	__acquires(&mpk_process_of(state)->lock)
{
	spin_lock(&mpk_process_of(state)->lock);
}

void ironheap_mpk_unlock_process(struct ironheap_mpk_state *state)
	__releases(&mpk_process_of(state)->lock)
{
	spin_unlock(&mpk_process_of(state)->lock);
}

bool ironheap_mpk_add_spare(struct ironheap_mpk_spares *spares, bool may_fail)
{
	struct mpk_thread *spare;

	spare = kzalloc(sizeof(*spare), GFP_KERNEL_ACCOUNT | (may_fail ? 0 : __GFP_NOFAIL));
	if (!spare)
		return false;
	spare->next_spare = spares->top;
	spares->top = &spare->link;
	return true;
}

static struct mpk_thread *take_spare(struct ironheap_mpk_spares *spares)
{
	struct mpk_thread *spare = mpk_thread_of(spares->top);

	spares->top = spare->next_spare;
	return spare;
}

void ironheap_mpk_free_spares(struct ironheap_mpk_spares *spares)
{
	while (spares->top)
		kfree(take_spare(spares));
}

void ironheap_mpk_free_record(struct ironheap_mpk_link *link)
{
	struct mpk_thread *thread = mpk_thread_of(link);

	kfree_rcu(thread, rcu);
}

/* For a process that never had a record. */
void ironheap_mpk_discard_process(struct ironheap_mpk_state *state)
{
	struct mpk_process *process = mpk_process_of(state);

	ironheap_mpk_unpin(process->tags);
	kfree(process);
}

void ironheap_mpk_free_process(struct ironheap_mpk_state *state)
{
	struct mpk_process *process = mpk_process_of(state);

	ironheap_mpk_unpin(process->tags);
	kfree_rcu(process, rcu);
}

/* The caller holds RCU's read lock, or knows that the task is not released. */
struct ironheap_mpk_link *ironheap_mpk_find(struct task_struct *task)
{
	struct mpk_thread *thread;

	guard(rcu)();
	hash_for_each_possible_rcu(threads, thread, by_task, (unsigned long)task)
		if (thread->task == task)
			return &thread->link;
	return NULL;
}

bool ironheap_mpk_mm_has_record(void)
{
	struct mpk_thread *thread;
	int bucket;

	guard(rcu)();
	hash_for_each_rcu(threads, bucket, thread, by_task)
		if (READ_ONCE(thread->task->mm) == current->mm)
			return true;
	return false;
}

/* Under the process's lock. The first thread has no sibling. */
static struct ironheap_mpk_link *enrol(struct mpk_thread *thread, struct task_struct *task,
				       struct ironheap_mpk_state *state,
				       struct ironheap_mpk_link *sibling)
{
	thread->task = task;
	thread->link.process = state;
	init_task_work(&thread->work, ironheap_mpk_work);
	INIT_LIST_HEAD(&thread->link.ring);
	if (sibling)
		list_add(&thread->link.ring, &sibling->ring);

	guard(spinlock)(&table_lock);
	hash_add_rcu(threads, &thread->by_task, (unsigned long)task);
	return &thread->link;
}

/* Under tasklist_lock, with a spare for each thread. */
void ironheap_mpk_enrol_threads(struct ironheap_mpk_state *state,
				struct ironheap_mpk_spares *spares)
{
	struct ironheap_mpk_link *sibling = NULL;
	struct task_struct *task;

	guard(spinlock)(&mpk_process_of(state)->lock);
	for_each_thread(current, task)
		sibling = enrol(take_spare(spares), task, state, sibling);
}

/* Under the process's lock, with a spare. */
struct ironheap_mpk_link *
ironheap_mpk_enrol_child(struct task_struct *child, struct ironheap_mpk_link *creator,
			 struct ironheap_mpk_spares *spares)
{
	return enrol(take_spare(spares), child, creator->process, creator);
}

/* Under the process's lock. */
void ironheap_mpk_remove(struct ironheap_mpk_link *link)
{
	list_del(&link->ring);

	guard(spinlock)(&table_lock);
	hash_del_rcu(&mpk_thread_of(link)->by_task);
}
