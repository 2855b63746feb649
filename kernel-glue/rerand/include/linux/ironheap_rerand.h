/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the rest of the kernel must know of modules whose code runs from an alias,
 * and of the stacks that it runs on. Without the option, none of it does anything.
 */
#ifndef _LINUX_IRONHEAP_RERAND_H
#define _LINUX_IRONHEAP_RERAND_H

#include <linux/sched.h>

struct load_info;
struct module;
struct pt_regs;

#ifdef CONFIG_IRONHEAP_RERAND

/* Where the aliases and the stacks lie. It is empty while the layer is off. */
struct rerand_region {
	unsigned long start;
	unsigned long size;
};

extern struct rerand_region rerand_region;

int rerand_edit_module(struct module *mod, const struct load_info *info);
int rerand_start_module(struct module *mod, const struct load_info *info);
void rerand_stop_module(struct module *mod);

/* Whether the code at @address, in a module that cannot go away, runs from an alias. */
bool rerand_runs_elsewhere(const void *address);

unsigned long __rerand_unalias(unsigned long address, unsigned long *key);
struct pt_regs *rerand_regs_to_show(struct pt_regs *regs, struct pt_regs *copy);

/* Between these, a stack that another @task has left stays mapped. */
void rerand_watch_stack(struct task_struct *task);
void rerand_unwatch_stack(struct task_struct *task);

/* Whether code in an alias returns without the thunk that this CPU needs. */
bool rerand_has_bare_returns(void);

static inline bool rerand_enabled(void)
{
	return rerand_region.size;
}

static __always_inline bool rerand_in_region(unsigned long address)
{
	return address - rerand_region.start < rerand_region.size;
}

/*
 * For an address in a mapped alias, the load address of the same code, which is
 * what every table knows. Any other is returned as it is. It works in any context.
 */
static __always_inline unsigned long rerand_unalias(unsigned long address)
{
	return rerand_in_region(address) ? __rerand_unalias(address, NULL) : address;
}

/*
 * Turns the next address of a backtrace into a load address. @key is that of the
 * frame before, or zero, and becomes this frame's. Encryption clears the top bit.
 */
static inline unsigned long rerand_unwind(unsigned long address, unsigned long *key)
{
	if ((long)address >= 0)
		address ^= *key;
	*key = 0;
	return rerand_in_region(address) ? __rerand_unalias(address, key) : address;
}

/*
 * The last word of the stack that @task has from a pool, or NULL. It holds where
 * the task left its own stack.
 */
static __always_inline unsigned long *rerand_stack_top(const struct task_struct *task)
{
	return READ_ONCE(task->rerand_stack);
}

#else

static inline int rerand_edit_module(struct module *mod, const struct load_info *info)
{
	return 0;
}

static inline int rerand_start_module(struct module *mod, const struct load_info *info)
{
	return 0;
}

static inline void rerand_stop_module(struct module *mod) { }

static inline bool rerand_has_bare_returns(void)
{
	return false;
}

static inline bool rerand_enabled(void)
{
	return false;
}

static inline bool rerand_runs_elsewhere(const void *address)
{
	return false;
}

static inline struct pt_regs *rerand_regs_to_show(struct pt_regs *regs, struct pt_regs *copy)
{
	return regs;
}

static inline void rerand_watch_stack(struct task_struct *task) { }
static inline void rerand_unwatch_stack(struct task_struct *task) { }

static __always_inline unsigned long rerand_unalias(unsigned long address)
{
	return address;
}

static __always_inline unsigned long *rerand_stack_top(const struct task_struct *task)
{
	return NULL;
}

#endif /* CONFIG_IRONHEAP_RERAND */

/* The start of the stack that @task has from a pool, if @object lies on it. */
static __always_inline void *rerand_stack_around(const struct task_struct *task,
						 const void *object)
{
	unsigned long *top = rerand_stack_top(task);
	unsigned long start = (unsigned long)top + sizeof(*top) - THREAD_SIZE;

	return top && (unsigned long)object - start < THREAD_SIZE ? (void *)start : NULL;
}

/* Where the live part starts of that stack of the current task which holds @object. */
static __always_inline unsigned long rerand_stack_pointer(const void *object, unsigned long sp)
{
	/* After an oops, a task still has the stack but is no longer on it. */
	if (rerand_stack_around(current, (void *)sp) && !rerand_stack_around(current, object))
		return *rerand_stack_top(current);
	return sp;
}

#endif /* _LINUX_IRONHEAP_RERAND_H */
