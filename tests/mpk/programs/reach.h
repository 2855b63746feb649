/* SPDX-License-Identifier: GPL-2.0 */
/* Accesses by the kernel, which obeys keys too, for programs whose SIGSEGV is not ours. */
#ifndef MPK_TESTS_REACH_H
#define MPK_TESTS_REACH_H

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What this thread may do with a page of zeros, as PROT_* bits. */
static inline int reach(void *page)
{
	if (access(page, F_OK) && errno == EFAULT)
		return PROT_NONE;
	/* It stores the pending signals, of which it is asked for one byte. */
	if (syscall(SYS_rt_sigpending, (char *)page + 8, 1))
		return PROT_READ;
	return PROT_READ | PROT_WRITE;
}

#endif /* MPK_TESTS_REACH_H */
