/* SPDX-License-Identifier: GPL-2.0 */
/* What kernel::ironheap calls for statics, deferred work and devices. */
#ifndef _LINUX_IRONHEAP_RUST_H
#define _LINUX_IRONHEAP_RUST_H

#include <linux/ironheap.h>
#include <linux/miscdevice.h>
#include <linux/refcount.h>
#include <linux/workqueue.h>

struct file;

/* The module that has @address, if any, is waited for at its end. It may sleep. */
int ironheap_note_client(const void *address);

/*
 * Each fills in the static *@home, unless that has been done, and may sleep. What it
 * makes is destroyed with the module that has the static. A @home that is no static
 * gives -EINVAL.
 */
int ironheap_create_static_cache(struct kmem_cache **home,
				 const struct ironheap_cache_request *request);
int ironheap_create_static_queue(struct workqueue_struct **home, const char *name);

/* The module that has @func stays until the callback has returned. */
void ironheap_call_rcu(struct rcu_head *head, rcu_callback_t func);

/* Follows each addition to the static queue at @home. */
void ironheap_note_deferral(const void *home);

/* A misc device that goes with the owner of its operations, at the latest. */
struct ironheap_device {
	struct miscdevice misc;
	struct list_head link;
};

int ironheap_register_device(struct ironheap_device *device);
void ironheap_deregister_device(struct ironheap_device *device);

/* For such a device's open(): whether the module is sure to outlast @file. */
bool ironheap_may_open(const struct file *file);

/* These are inline in C. */
void ironheap_rcu_read_lock(void);
void ironheap_rcu_read_unlock(void);
bool ironheap_refcount_inc_not_zero(refcount_t *count);

#endif /* _LINUX_IRONHEAP_RUST_H */
