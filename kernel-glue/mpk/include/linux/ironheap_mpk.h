/* SPDX-License-Identifier: GPL-2.0 */
/* Where Linux calls the helper for libmpk. */
#ifndef _LINUX_IRONHEAP_MPK_H
#define _LINUX_IRONHEAP_MPK_H

#include <linux/errno.h>
#include <linux/jump_label.h>
#include <uapi/linux/ironheap_mpk.h>

struct sigcontext_64;
struct task_struct;

void ironheap_mpk_forked(struct task_struct *child);
void ironheap_mpk_detach(struct task_struct *task);
void ironheap_mpk_switched_in(void);
void ironheap_mpk_entering_handler(struct sigcontext_64 __user *saved);
void ironheap_mpk_leaving_handler(struct sigcontext_64 __user *saved);

#ifdef CONFIG_IRONHEAP_MPK

DECLARE_STATIC_KEY_FALSE(ironheap_mpk_used);

/* The hooks above are called only once some process has attached. */
static __always_inline bool ironheap_mpk_in_use(void)
{
	return static_branch_unlikely(&ironheap_mpk_used);
}

long ironheap_mpk_prctl(unsigned long operation, unsigned long arg3,
			unsigned long arg4, unsigned long arg5);

#else

static __always_inline bool ironheap_mpk_in_use(void)
{
	return false;
}

static inline long ironheap_mpk_prctl(unsigned long operation, unsigned long arg3,
				      unsigned long arg4, unsigned long arg5)
{
	return -EINVAL;
}

#endif /* CONFIG_IRONHEAP_MPK */
#endif /* _LINUX_IRONHEAP_MPK_H */
