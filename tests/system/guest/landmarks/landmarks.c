// SPDX-License-Identifier: GPL-2.0
/* Says, in its parameters, where things are and which of them a stray write can reach. */

#include <linux/cred.h>
#include <linux/kfence.h>
#include <linux/ksmap_map.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pid.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include <../mm/ironheap/core/glue.h>
#include <../mm/ironheap/temporal/glue.h>

MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);

#define FACT(name, value)			\
	static unsigned long name = (value);	\
	module_param(name, ulong, 0400)

FACT(cred_offset, offsetof(struct task_struct, cred));
FACT(uid_offset, offsetof(struct cred, uid));
FACT(object, 0);
FACT(alias_is_scanned, 0);
FACT(size_is_kept, 0);
FACT(partitions, 0);
FACT(code_is_far, 0);
FACT(task, 0);

/* This module's constant, whose address the script must give. */
static unsigned long constant;
module_param(constant, ulong, 0600);

static int set_pid(const char *text, const struct kernel_param *parameter)
{
	int number, err = kstrtoint(text, 10, &number);

	guard(rcu)();
	task = err ? 0 : (unsigned long)pid_task(find_vpid(number), PIDTYPE_PID);
	return task ? 0 : -ESRCH;
}
module_param_call(pid, set_pid, NULL, NULL, 0200);

static void *place_of(const char *name)
{
	void *uid = (void *)&current_cred()->uid;

	if (sysfs_streq(name, "cred"))
		return uid;
#ifdef CONFIG_IRONHEAP_KSMAP
	if (ksmap_contains(uid) && sysfs_streq(name, "cred-behind-gate"))
		return uid + (KSMAP_WRITE_MAP - KSMAP_READ_MAP);
#endif
	if (sysfs_streq(name, "cred-in-direct-map"))
		return __va(slow_virt_to_phys(uid));
	if (sysfs_streq(name, "windows"))
		return ironheap_temporal_state(true);
	if (sysfs_streq(name, "quarantine"))
		return ironheap_temporal_state(false);
	if (constant && sysfs_streq(name, "constant"))
		return (void *)constant;
	if (constant && sysfs_streq(name, "current"))
		return *(void **)constant;
	if (constant && sysfs_streq(name, "generation"))
		return **(void ***)constant;
	return NULL;
}

/* The CPU that makes the write. */
static unsigned int touching_cpu;
module_param_named(cpu, touching_cpu, uint, 0600);

static DECLARE_COMPLETION(started);
static bool went_through;

/* It adds zero, so that a write that goes through does no harm. */
static int touch(void *place)
{
	char byte;

	complete(&started);
	/* An emulator faults on the addition's read. Such a place is root's user ID. */
	if (copy_from_kernel_nofault(&byte, place, 1))
		asm goto("1: movb $0, (%0)\n" _ASM_EXTABLE(1b, (%l1)) : : "r" (place) : : blocked);
	else
		asm goto("1: lock addb $0, (%0)\n" _ASM_EXTABLE(1b, (%l1))
			 : : "r" (place) : "cc" : blocked);
	went_through = true;
blocked:
	return 0;
}

/* In a thread of its own, which a violation ends. */
static int set_touch(const char *name, const struct kernel_param *parameter)
{
	void *place = place_of(name);
	struct task_struct *thread;

	if (!place || touching_cpu >= nr_cpu_ids || !cpu_online(touching_cpu))
		return -ENOENT;
	thread = kthread_create(touch, place, "touch");
	if (IS_ERR(thread))
		return PTR_ERR(thread);
	kthread_bind(thread, touching_cpu);
	went_through = false;
	wake_up_process(get_task_struct(thread));
	wait_for_completion(&started);
	kthread_stop_put(thread);
	return went_through ? 0 : -EFAULT;
}
module_param_call(touch, set_touch, NULL, NULL, 0200);

/* Init code runs at its load address, and sees its return address as it is. */
static noinline unsigned long __init caller(void)
{
	return _RET_IP_;
}

static noinline bool __ref runs_far_away(void)
{
	return caller() < MODULES_VADDR;
}

#define GFP_FOR(type)	gfp_for(0, sizeof(struct type))

/* Each has one of 16, so two boots agree once in 2^32. */
static unsigned long __init partitions_of_some_types(void)
{
	const gfp_t flags[] = {
		GFP_FOR(cred), GFP_FOR(file), GFP_FOR(inode), GFP_FOR(list_head),
		GFP_FOR(mm_struct), GFP_FOR(module), GFP_FOR(pid), GFP_FOR(task_struct),
	};
	unsigned long all = 0;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		all = (all << 4) ^ (__force unsigned int)flags[i];
	return all;
}

static int __init start(void)
{
	char *text = NULL;

	do {
		kfree(text);
		text = kstrdup("a-slab-object", GFP_KERNEL);
	} while (is_kfence_address(text));
	if (!text)
		return -ENOMEM;
	object = (unsigned long)text;
	alias_is_scanned = text != page_address(virt_to_page(text)) + offset_in_page(text) &&
			   ironheap_windows.are_scanned;
	/* One byte more than the string is still in its slot. */
	size_is_kept = !ironheap_allows_user_copy(text, strlen(text) + 2);
	partitions = partitions_of_some_types();
	code_is_far = runs_far_away();
	return 0;
}
module_init(start);

static void __exit stop(void)
{
	kfree((void *)object);
}
module_exit(stop);

MODULE_DESCRIPTION("Shows what the layers have done");
MODULE_LICENSE("GPL");
