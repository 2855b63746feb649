/* SPDX-License-Identifier: GPL-2.0 */
/* What kernel::ironheap calls for statics, deferred work and devices. */
#ifndef _LINUX_IRONHEAP_RUST_H
#define _LINUX_IRONHEAP_RUST_H

#include <linux/ironheap.h>
#include <linux/miscdevice.h>
#include <linux/refcount.h>
#include <linux/workqueue.h>

/*
 * Each fills in the static *@home, unless that has been done, and may sleep. What it
 * makes is destroyed with the module that has the static.
 */
int ironheap_create_static_cache(struct kmem_cache **home,
				 const struct ironheap_cache_request *request);
int ironheap_create_static_queue(struct workqueue_struct **home, const char *name);

/* The module that has @func stays until the callback has returned. */
void ironheap_call_rcu(struct rcu_head *head, rcu_callback_t func);

/* Follows each addition to a static queue. @address is in the module that must wait. */
void ironheap_note_deferral(const void *address);

/* These are inline in C. */
void ironheap_rcu_read_lock(void);
void ironheap_rcu_read_unlock(void);
bool ironheap_refcount_inc_not_zero(refcount_t *count);

#endif /* _LINUX_IRONHEAP_RUST_H */
