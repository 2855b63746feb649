// SPDX-License-Identifier: GPL-2.0
/* What must work in a moving module as it does in any other. */

#include <linux/delay.h>
#include <linux/kallsyms.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/stacktrace.h>
#include <linux/string.h>

#include "cases.h"
#include "subject.h"

static long nine_arguments(void)
{
	struct halves result = subject_weigh(1, 2, 3, 4, 5, 6, 7, 8, 9);

	return result.low == 21 && result.high == 789;
}

static long callbacks(void)
{
	return subject_run_callbacks() == 4;
}

static long per_cpu_data(void)
{
	return subject_count_on_cpu() == 1;
}

static long exception_fixup(void)
{
	static const long readable = 1;

	return subject_can_read(&readable) && !subject_can_read((long *)-PAGE_SIZE);
}

static int keep_branching(void *unused)
{
	while (!kthread_should_stop()) {
		subject_branch();
		cond_resched();
	}
	return 0;
}

/* The other thread runs into the breakpoint that stands there during each change. */
static long jump_label(void)
{
	struct task_struct *thread = kthread_run(keep_branching, NULL, "observer");
	bool follows = true;

	if (IS_ERR(thread))
		return PTR_ERR(thread);
	for (int i = 0; i < 20; i++) {
		subject_set_branch(true);
		follows &= subject_branch();
		subject_set_branch(false);
		follows &= !subject_branch();
	}
	kthread_stop(thread);
	return follows;
}

static long user_copy(void)
{
	unsigned long page = vm_mmap(NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, 0);
	char text[] = "on the stack";
	int err;

	if (IS_ERR_VALUE(page))
		return page;
	err = subject_copy_out((void __user *)page, text, sizeof(text));
	vm_munmap(page, PAGE_SIZE);
	return !err;
}

/* Whether the backtrace has these names, in order, and only load addresses. */
static unsigned long trace_passes(void *names)
{
	const char *const *name = names;
	char symbol[KSYM_SYMBOL_LEN];
	unsigned long trace[32];
	unsigned int depth = stack_trace_save(trace, ARRAY_SIZE(trace), 0);

	for (unsigned int i = 0; i < depth; i++) {
		if (trace[i] < __START_KERNEL_map)
			return false;
		sprint_symbol(symbol, trace[i]);
		name += *name && strstarts(symbol, *name);
	}
	return !*name;
}

static long backtrace(void)
{
	static const char *const names[] = {
		"subject_inner+", "subject_visit+", "peer_visit+", "answer_show+", "vfs_read+", NULL
	};

	return peer_visit(trace_passes, (void *)names);
}

static unsigned long names_caller(void *unused)
{
	char symbol[KSYM_SYMBOL_LEN];

	sprint_symbol(symbol, _RET_IP_);
	return strstarts(symbol, "subject_inner+");
}

static long symbol_of_alias(void)
{
	return subject_visit(names_caller, NULL);
}

static unsigned long sleep_until_signal(void *unused)
{
	while (!msleep_interruptible(1000))
		;
	return 1;
}

static long sleep_inside(void)
{
	return subject_visit(sleep_until_signal, NULL);
}

static long warning(void)
{
	return subject_warn() > 0;
}

static long oops(void)
{
	subject_oops();
	return 0;
}

const struct observation call_observations[] = {
	{ "nine_arguments", nine_arguments },
	{ "callbacks", callbacks },
	{ "per_cpu_data", per_cpu_data },
	{ "exception_fixup", exception_fixup },
	{ "jump_label", jump_label },
	{ "user_copy", user_copy },
	{ "backtrace", backtrace },
	{ "symbol_of_alias", symbol_of_alias },
	{ "sleep_inside", sleep_inside },
	{ "warning", warning },
	{ "oops", oops },
	{}
};
