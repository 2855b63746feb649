/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A task's seccomp state, which its record holds.
 *
 * Linux's fields are copies. They and the record change together under the siglock,
 * but for a dying task's own mode. So only a task itself compares them, and it takes
 * that lock before it believes a difference.
 */
#ifndef _LINUX_KSMAP_SECCOMP_H
#define _LINUX_KSMAP_SECCOMP_H

#include <linux/ksmap_task.h>
#include <linux/seccomp.h>

struct bpf_insn;
struct bpf_prog;
struct ksmap_rules;
struct notification;
struct seccomp_data;
struct seccomp_filter;

/* Each call of these stands behind ksmap_enabled(). */
struct ksmap_rules *ksmap_rules_new(struct seccomp_filter *filter, const struct bpf_prog *prog);
int ksmap_rules_attach(const struct ksmap_rules *rules, const struct seccomp_filter *filter,
		       struct notification *notif, const void *action_cache);
void ksmap_rules_drop_listener(const struct ksmap_rules *rules,
			       const struct seccomp_filter *filter);
void ksmap_rules_free(struct ksmap_rules *rules, const struct seccomp_filter *filter);
struct seccomp_filter *ksmap_rules_prev(const struct ksmap_rules *rules,
					const struct seccomp_filter *filter);
/* These go through the rules of the current task. */
u32 ksmap_rules_run(const struct seccomp_data *call, struct seccomp_filter **match);
bool ksmap_rules_have_listener(void);
void ksmap_rules_check_listener(const struct seccomp_filter *filter, struct notification **copy,
				struct mutex *lock);

#if defined(CONFIG_IRONHEAP_KSMAP) && defined(CONFIG_SECCOMP)

/* Laid out as Linux's struct action_cache. */
struct ksmap_allowed_calls {
	DECLARE_BITMAP(native, SECCOMP_ARCH_NATIVE_NR);
#ifdef SECCOMP_ARCH_COMPAT
	DECLARE_BITMAP(compat, SECCOMP_ARCH_COMPAT_NR);
#endif
};

/* What decides the verdict of @filter. It lives as long as that. */
struct ksmap_rules {
	struct seccomp_filter *filter;
	struct ksmap_allowed_calls allowed;
	const struct ksmap_rules *prev;
	/* Not the program itself, whose header stays writable once it is compiled. */
	unsigned int (*run)(const void *call, const struct bpf_insn *instructions);
	const struct bpf_insn *instructions;
	struct notification *notif;
};

void __cold __ksmap_slowpath ksmap_seccomp_mismatch(void);
bool __cold ksmap_suspension_mismatch(void);

static __always_inline const struct ksmap_rules *ksmap_rules_of(const struct task_struct *task)
{
	return READ_ONCE(ksmap_privilege_of(task)->seccomp_rules);
}

static __always_inline int task_seccomp_mode(const struct task_struct *task)
{
	if (!ksmap_enabled())
		return task->seccomp.mode;
	return READ_ONCE(ksmap_privilege_of(task)->seccomp_mode);
}

static __always_inline struct seccomp_filter *task_seccomp_filter(const struct task_struct *task)
{
	const struct ksmap_rules *rules;

	if (!ksmap_enabled())
		return task->seccomp.filter;
	rules = ksmap_rules_of(task);
	return rules ? rules->filter : NULL;
}

static inline void task_set_seccomp_mode(struct task_struct *task, int mode)
{
	task->seccomp.mode = mode;
	if (ksmap_enabled())
		ksmap_privilege_set(task, seccomp_mode, mode);
}

static inline void ksmap_share_rules(struct task_struct *task)
{
	if (ksmap_enabled())
		ksmap_privilege_set(task, seccomp_rules, ksmap_rules_of(current));
}

static inline void ksmap_leave_rules(struct task_struct *task)
{
	if (ksmap_enabled())
		ksmap_privilege_set(task, seccomp_rules, NULL);
}

/* Another thread may have changed the parent's state since @child's record was made. */
static inline void ksmap_copy_seccomp(struct task_struct *child)
{
	ksmap_share_rules(child);
	if (ksmap_enabled())
		ksmap_privilege_set(child, seccomp_mode, task_seccomp_mode(current));
}

/* The current task's syscall_work, given what was read from there. */
static __always_inline unsigned long ksmap_checked_work(unsigned long work)
{
	if (!ksmap_enabled() || (work & SYSCALL_WORK_SECCOMP))
		return work;
	if (likely(!READ_ONCE(ksmap_privilege_of(current)->seccomp_mode)))
		return work;
	ksmap_seccomp_mismatch();
	return work | SYSCALL_WORK_SECCOMP;
}

static inline int ksmap_secure_computing(void)
{
	unsigned long work = ksmap_checked_work(READ_ONCE(current_thread_info()->syscall_work));

	return work & SYSCALL_WORK_SECCOMP ? __secure_computing(NULL) : 0;
}

static __always_inline int ksmap_checked_seccomp_mode(void)
{
	int mode = READ_ONCE(current->seccomp.mode);

	if (!ksmap_enabled() ||
	    likely(mode == task_seccomp_mode(current) &&
		   READ_ONCE(current->seccomp.filter) == task_seccomp_filter(current)))
		return mode;
	ksmap_seccomp_mismatch();
	return task_seccomp_mode(current);
}

/* Goes with each change of PT_SUSPEND_SECCOMP: under tasklist_lock, or while @task is frozen. */
static inline void ksmap_suspend_seccomp(struct task_struct *task, bool is_suspended)
{
	if (ksmap_enabled())
		ksmap_privilege_set(task, seccomp_suspended, is_suspended);
}

/* The child's record began as its parent's, but its tracer may not have followed. */
static inline void ksmap_inherit_suspension(struct task_struct *child, bool has_flag)
{
	if (ksmap_enabled())
		ksmap_suspend_seccomp(child,
				      has_flag && ksmap_privilege_of(current)->seccomp_suspended);
}

/* For a task that has found its PT_SUSPEND_SECCOMP set: whether a tracer did that. */
static inline bool ksmap_confirms_suspension(void)
{
	return !ksmap_enabled() || READ_ONCE(ksmap_privilege_of(current)->seccomp_suspended) ||
	       ksmap_suspension_mismatch();
}

#else

#define task_seccomp_filter(task)		((task)->seccomp.filter)
#define task_set_seccomp_mode(task, value)	((void)((task)->seccomp.mode = (value)))
#define ksmap_secure_computing()		secure_computing()
#define ksmap_checked_seccomp_mode()		task_seccomp_mode(current)

static inline int task_seccomp_mode(struct task_struct *task)
{
	return seccomp_mode(&task->seccomp);
}

static inline void ksmap_share_rules(struct task_struct *task) { }
static inline void ksmap_leave_rules(struct task_struct *task) { }
static inline void ksmap_copy_seccomp(struct task_struct *child) { }
static __always_inline unsigned long ksmap_checked_work(unsigned long work) { return work; }
static inline void ksmap_suspend_seccomp(struct task_struct *task, bool is_suspended) { }
static inline void ksmap_inherit_suspension(struct task_struct *child, bool has_flag) { }
static inline bool ksmap_confirms_suspension(void) { return true; }

#endif /* CONFIG_IRONHEAP_KSMAP && CONFIG_SECCOMP */
#endif /* _LINUX_KSMAP_SECCOMP_H */
