/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lock order: attach_mutex, tasklist_lock, a process's lock, table_lock.
 * Interrupts and the scheduler take none of them.
 */
#ifndef MM_IRONHEAP_MPK_INTERNAL_H
#define MM_IRONHEAP_MPK_INTERNAL_H

#include <linux/cpumask.h>
#include <linux/ironheap_mpk.h>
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

/* It is removed before its task is freed. */
struct mpk_thread {
	struct ironheap_mpk_link link;
	struct task_struct *task;
	struct hlist_node by_task;
	/* Queued while link.stale is not zero. */
	struct callback_head work;
	struct rcu_head rcu;
};

static inline struct mpk_process *mpk_process_of(struct ironheap_mpk_link *link)
{
	return container_of(link->process, struct mpk_process, state);
}

/* threads.c */
struct mpk_thread *ironheap_mpk_find(struct task_struct *task);
int ironheap_mpk_enrol_threads(struct mpk_process *process);

/* notify.c */
void ironheap_mpk_work(struct callback_head *work);

/* memory.c */
struct page *ironheap_mpk_pin(unsigned long address, unsigned int gup_flags);
void ironheap_mpk_unpin(struct page *page);
int ironheap_mpk_write(unsigned long to, const void __user *from, size_t length);

/* What a signal frame remembers. */
struct ironheap_mpk_stamp {
	u64 generation;
	u64 stale;
};

/* Rust. Each function is documented where it is defined, in linux/mpk.rs. */
int ironheap_mpk_start(struct ironheap_mpk_state *state,
		       const struct ironheap_mpk_attach *request, u64 *tags,
		       u64 random);
int ironheap_mpk_set_key(struct ironheap_mpk_link *caller, unsigned long key,
			 unsigned long rights, u64 tag);
void ironheap_mpk_refresh(struct ironheap_mpk_link *link);
unsigned long ironheap_mpk_resume(struct ironheap_mpk_link *link,
				  unsigned long ip);
void ironheap_mpk_reset(struct ironheap_mpk_link *link);
struct ironheap_mpk_stamp ironheap_mpk_stamp(struct ironheap_mpk_link *link);
void ironheap_mpk_catch_up(struct ironheap_mpk_link *link,
			   const struct ironheap_mpk_stamp *stamp);

#endif /* MM_IRONHEAP_MPK_INTERNAL_H */
