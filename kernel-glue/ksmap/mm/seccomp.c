// SPDX-License-Identifier: GPL-2.0
/* Tells a stray write to a task's seccomp state from a change that is under way. */

#include <linux/ksmap_seccomp.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

/* Returns a copy that differed, or NULL. */
static const void *put_copies_right(void)
{
	struct seccomp *copy = &current->seccomp;
	const void *changed = NULL;

	guard(spinlock_irqsave)(&current->sighand->siglock);
	if (copy->filter != task_seccomp_filter(current)) {
		WRITE_ONCE(copy->filter, task_seccomp_filter(current));
		changed = &copy->filter;
	}
	if (copy->mode != task_seccomp_mode(current)) {
		WRITE_ONCE(copy->mode, task_seccomp_mode(current));
		changed = &copy->mode;
	}
	if (task_seccomp_mode(current) && !test_syscall_work(SECCOMP)) {
		set_syscall_work(SECCOMP);
		changed = &current_thread_info()->syscall_work;
	}
	return changed;
}

void __ksmap_slowpath ksmap_seccomp_mismatch(void)
{
	const void *changed = put_copies_right();

	if (changed)
		ksmap_report_changed(KSMAP_CHANGED_SECCOMP, changed);
}

/* Returns whether seccomp is suspended after all. A tracer may be attaching or leaving. */
bool ksmap_suspension_mismatch(void)
{
	scoped_guard(write_lock_irqsave, &tasklist_lock) {
		if (ksmap_privilege_of(current)->seccomp_suspended)
			return true;
		if (!(current->ptrace & PT_SUSPEND_SECCOMP))
			return false;
		current->ptrace &= ~PT_SUSPEND_SECCOMP;
	}
	ksmap_report_changed(KSMAP_CHANGED_SECCOMP, &current->ptrace);
	return false;
}
