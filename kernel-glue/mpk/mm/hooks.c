// SPDX-License-Identifier: GPL-2.0
/* The helper's prctl(), and its part in signals. */

#include <linux/compat.h>
#include <linux/err.h>
#include <linux/mm.h>
#include <linux/pkeys.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include <asm/sigcontext.h>

#include "internal.h"

static noinline int attach(const void __user *argument, size_t size)
{
	struct ironheap_mpk_attach request;
	struct mpk_process *process;
	struct page *tags;
	int error;

	if (!arch_pkeys_enabled())
		return -ENODEV;
	if (size < sizeof(request) || size > PAGE_SIZE)
		return -EINVAL;
	error = copy_struct_from_user(&request, sizeof(request), argument, size);
	if (error)
		return error;
	if (!PAGE_ALIGNED(request.tags) || request.restart_end >= TASK_SIZE_MAX)
		return -EINVAL;

	tags = ironheap_mpk_pin(request.tags, FOLL_LONGTERM);
	if (IS_ERR(tags))
		return PTR_ERR(tags);

	process = kzalloc(sizeof(*process), GFP_KERNEL_ACCOUNT);
	if (!process) {
		ironheap_mpk_unpin(tags);
		return -ENOMEM;
	}
	spin_lock_init(&process->lock);
	process->tags = tags;
	process->state.tags = page_address(tags);
	return ironheap_mpk_start(&process->state, &request, get_random_u64());
}

static int set_key(unsigned long key, unsigned long rights, u64 tag)
{
	struct ironheap_mpk_link *caller = ironheap_mpk_find(current);

	if (!caller)
		return -ENXIO;

	guard(spinlock)(&mpk_process_of(caller->process)->lock);
	return ironheap_mpk_set_key(caller, key, rights, tag);
}

long ironheap_mpk_prctl(unsigned long operation, unsigned long arg3,
			unsigned long arg4, unsigned long arg5)
{
	/* Only 64-bit signal frames are stamped. */
	if (in_compat_syscall())
		return -EINVAL;

	switch (operation) {
	case IRONHEAP_MPK_SET_KEY:
		return set_key(arg3, arg4, arg5);
	case IRONHEAP_MPK_WRITE:
		return ironheap_mpk_write(arg3, (const void __user *)arg4, arg5);
	case IRONHEAP_MPK_ATTACH:
		return arg5 ? -EINVAL : attach((const void __user *)arg3, arg4);
	default:
		return -EINVAL;
	}
}

/*
 * A frame holds the PKRU that sigreturn restores, which may be out of date by
 * then. Its stamp, in words that Linux leaves unused, says how old that is.
 */
void ironheap_mpk_entering_handler(struct sigcontext_64 __user *saved)
{
	struct ironheap_mpk_link *link = ironheap_mpk_find(current);
	struct ironheap_mpk_stamp stamp;

	if (!link)
		return;

	stamp = ironheap_mpk_make_stamp(link);
	if (copy_to_user(saved->reserved1, &stamp, sizeof(stamp)))
		force_sig(SIGSEGV);
	/* Another thread may have marked a key, and not yet queued the work. */
	guard(spinlock)(&mpk_process_of(link->process)->lock);
	ironheap_mpk_reset(link);
}

void ironheap_mpk_leaving_handler(struct sigcontext_64 __user *saved)
{
	struct ironheap_mpk_link *link = ironheap_mpk_find(current);
	struct ironheap_mpk_stamp stamp;
	unsigned long unread;

	if (!link)
		return;

	unread = copy_from_user(&stamp, saved->reserved1, sizeof(stamp));
	guard(spinlock)(&mpk_process_of(link->process)->lock);
	if (unread)
		ironheap_mpk_reset(link);
	else
		ironheap_mpk_catch_up(link, &stamp);
}
