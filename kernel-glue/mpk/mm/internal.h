/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lock order: attach_mutex, tasklist_lock, a process's lock, table_lock.
 * Interrupts and the scheduler take none of them.
 */
#ifndef MM_IRONHEAP_MPK_INTERNAL_H
#define MM_IRONHEAP_MPK_INTERNAL_H

#include <linux/cpumask.h>
#include <linux/spinlock.h>

#include "glue.h"

/* It lives until its last thread has gone. */
struct mpk_process {
	struct ironheap_mpk_state state;
	/* Guards the ring and to_interrupt, and admits one change at a time. */
	spinlock_t lock;
	struct cpumask to_interrupt;
	/* Pinned, so fork() copies it for the child and leaves it with us. */
	struct page *tags;
	struct rcu_head rcu;
};

/* A thread's record. It is removed before its task is freed. */
struct mpk_thread {
	struct ironheap_mpk_link link;
	struct task_struct *task;
	struct ironheap_mpk_link *next_spare;
	struct hlist_node by_task;
	/* Queued while link.stale is not zero. */
	struct callback_head work;
	struct rcu_head rcu;
};

static inline struct mpk_process *mpk_process_of(struct ironheap_mpk_state *state)
{
	return container_of(state, struct mpk_process, state);
}

static inline struct mpk_thread *mpk_thread_of(struct ironheap_mpk_link *link)
{
	return container_of(link, struct mpk_thread, link);
}

/* notify.c */
void ironheap_mpk_work(struct callback_head *work);

/* memory.c */
struct page *ironheap_mpk_pin(unsigned long address, unsigned int gup_flags);
void ironheap_mpk_unpin(struct page *page);
int ironheap_mpk_write(unsigned long to, const void __user *from, size_t length);

#endif /* MM_IRONHEAP_MPK_INTERNAL_H */
