// SPDX-License-Identifier: GPL-2.0
/*
 * A task's no_new_privs, which its record holds. Linux's flag is a copy that is set
 * first and never cleared, so one that is missing was lost to a stray write.
 */

#include <linux/export.h>
#include <linux/irqflags.h>
#include <linux/ksmap_task.h>

bool task_no_new_privs(struct task_struct *task)
{
	if (!ksmap_enabled())
		return test_bit(PFA_NO_NEW_PRIVS, &task->atomic_flags);
	/* Pairs with the release in ksmap_privilege_set(). */
	if (!smp_load_acquire(&ksmap_privilege_of(task)->no_new_privs))
		return false;

	/* A report may end the reader, so spare a bystander and the holder of a siglock. */
	if (unlikely(!test_bit(PFA_NO_NEW_PRIVS, &task->atomic_flags)) &&
	    task == current && !irqs_disabled()) {
		set_bit(PFA_NO_NEW_PRIVS, &task->atomic_flags);
		ksmap_report_changed(KSMAP_CHANGED_NO_NEW_PRIVS, &task->atomic_flags);
	}
	return true;
}
EXPORT_SYMBOL(task_no_new_privs);

void task_set_no_new_privs(struct task_struct *task)
{
	set_bit(PFA_NO_NEW_PRIVS, &task->atomic_flags);
	if (ksmap_enabled())
		ksmap_privilege_set(task, no_new_privs, true);
}
EXPORT_SYMBOL(task_set_no_new_privs);
