/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a task's record holds. A task has one from copy_creds() until exit_creds().
 * Each call of these stands behind ksmap_enabled().
 */
#ifndef _LINUX_KSMAP_TASK_H
#define _LINUX_KSMAP_TASK_H

#include <linux/ksmap_record.h>
#include <linux/sched.h>

struct cred;

/* A new task starts with its parent's, but for what a tracer has set. */
struct ksmap_privilege {
	const struct cred *ptracer_cred;
	const void *seccomp_rules;
	int seccomp_mode;
	bool no_new_privs;
	bool seccomp_suspended;
};

/* How the data of a task's record begins. */
struct ksmap_task {
	struct ksmap_privilege privilege;
	const struct cred *cred;
	/* The task's address XOR its ksmap_seal, while it acts with @cred. */
	unsigned long at_rest;
};

void ksmap_privilege_write(const struct task_struct *task, size_t offset, const void *value,
			   size_t size);

#ifdef CONFIG_IRONHEAP_KSMAP
#define ksmap_handle_of(task)	(&(task)->ksmap_record)
#else
#define ksmap_handle_of(task)	((void)(task), (const unsigned int *)NULL)
#endif

static __always_inline const struct ksmap_privilege *
ksmap_privilege_of(const struct task_struct *task)
{
	return ksmap_record_data(ksmap_handle_of(task));
}

/* A store with release ordering, in any context but NMI. An unchanged value opens no window. */
#define ksmap_privilege_set(task, field, value)						\
do {											\
	typeof(((struct ksmap_privilege *)NULL)->field) __value = (value);		\
											\
	ksmap_privilege_write(task, offsetof(struct ksmap_privilege, field), &__value,	\
			      sizeof(__value));						\
} while (0)

#endif /* _LINUX_KSMAP_TASK_H */
