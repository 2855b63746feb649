/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The kernel's helper for libmpk: prctl(PR_IRONHEAP_MPK, operation, ...). */
#ifndef _UAPI_LINUX_IRONHEAP_MPK_H
#define _UAPI_LINUX_IRONHEAP_MPK_H

#include <linux/types.h>

#define PR_IRONHEAP_MPK		0x494d504b	/* "IMPK" */

/*
 * (const struct ironheap_mpk_attach *, its size, 0)
 * Once for each address space: a child of fork() is not attached.
 */
#define IRONHEAP_MPK_ATTACH	1

/*
 * (key, PKEY_DISABLE_* rights, tag)
 * Sets the key's rights in every thread, in new threads and in signal handlers,
 * and stores the tag. ENXIO if the process is not attached.
 */
#define IRONHEAP_MPK_SET_KEY	2

/*
 * (destination, source, length)
 * Copies into one page of private, anonymous, read-only memory.
 */
#define IRONHEAP_MPK_WRITE	3

struct ironheap_mpk_attach {
	/* A page as for IRONHEAP_MPK_WRITE. It begins with a __u64 for each key. */
	__u64 tags;
	/*
	 * Code that reads, changes and writes PKRU. A thread whose rights are
	 * set while it is in there starts again from the first byte.
	 */
	__u64 restart_start;
	__u64 restart_end;
	/* The keys set before a fork() and their rights, in PKRU's layout. */
	__u32 keys;
	__u32 rights;
};

#endif /* _UAPI_LINUX_IRONHEAP_MPK_H */
