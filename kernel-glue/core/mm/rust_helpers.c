// SPDX-License-Identifier: GPL-2.0
/* Inline functions that kernel::ironheap needs, and that rust/helpers/ lacks. */

#include <linux/export.h>
#include <linux/ironheap_rust.h>
#include <linux/rcupdate.h>

void ironheap_rcu_read_lock(void) __acquires(RCU)
{
	rcu_read_lock();
}
EXPORT_SYMBOL_GPL(ironheap_rcu_read_lock);

void ironheap_rcu_read_unlock(void) __releases(RCU)
{
	rcu_read_unlock();
}
EXPORT_SYMBOL_GPL(ironheap_rcu_read_unlock);

bool ironheap_refcount_inc_not_zero(refcount_t *count)
{
	return refcount_inc_not_zero(count);
}
EXPORT_SYMBOL_GPL(ironheap_refcount_inc_not_zero);
