// SPDX-License-Identifier: GPL-2.0
/*
 * The headers that Ironheap adds or changes, and that a module can include. This file is only
 * preprocessed, and a hash of the result goes into the version magic, with the text of our own
 * headers and of the Rust API.
 */

#include <drm/drm_managed.h>
#include <linux/binfmts.h>
#include <linux/bpf.h>
#include <linux/cgroup-defs.h>
#include <linux/cred.h>
#include <linux/device.h>
#include <linux/fs.h>
#include <linux/ilist.h>
#include <linux/ironheap.h>
#include <linux/ironheap_rerand.h>
#include <linux/ironheap_spatial.h>
#include <linux/ironheap_temporal.h>
#include <linux/key.h>
#include <linux/ksmap.h>
#include <linux/ksmap_rare.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/msg.h>
#include <linux/pkeys.h>
#include <linux/ptrace.h>
#include <linux/rmap.h>
#include <linux/sched.h>
#include <linux/sched/task_stack.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/user_namespace.h>
#include <net/sock.h>

/* A macro counts only where it is used. */
static unsigned long __maybe_unused use_macros(struct cred *cred, size_t count)
{
	return (unsigned long)kmalloc_array(count, sizeof(*cred), GFP_KERNEL) +
	       __pa(cred) + VMALLOC_END;
}
