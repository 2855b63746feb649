// SPDX-License-Identifier: GPL-2.0
/*
 * Zeroes a link of one of the test's own objects, as an overflow would, and counts how
 * often that object's memory is used again. The parameter "do" takes the commands.
 */

#include <linux/cred.h>
#include <linux/debugfs.h>
#include <linux/ilist.h>
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/module.h>

/* The function that is watched, by a part of its name, and what it added last. */
static char watched[32];
static struct ilist_node *entry;
static struct ilist_head *head;

static struct ilist_node *zeroed;
static unsigned int reuses;
module_param(reuses, uint, 0400);

static int on_add(struct kprobe *probe, struct pt_regs *regs)
{
	char caller[KSYM_SYMBOL_LEN];

	sprint_symbol(caller, regs->dx);
	if (*watched && strstr(caller, watched)) {
		entry = (void *)regs->di;
		head = (void *)regs->si;
	}
	return 0;
}

/* Every new entry reserves room. */
static int on_reserve(struct kprobe *probe, struct pt_regs *regs)
{
	reuses += (void *)regs->di == zeroed;
	return 0;
}

static struct kprobe probes[] = {
	{ .symbol_name = "__ilist_add", .pre_handler = on_add },
	{ .symbol_name = "__ilist_add_tail", .pre_handler = on_add },
	{ .symbol_name = "__ilist_reserve", .pre_handler = on_reserve },
	{ .symbol_name = "__ilist_reserve_kept", .pre_handler = on_reserve },
	{ .symbol_name = "__ilist_swap_room", .pre_handler = on_reserve },
};

static void get_dead_cred(void)
{
	struct cred *cred = prepare_creds();

	/* So that it outlasts its last reference by a grace period. */
	get_cred(cred);
	put_cred(cred);
	put_cred(cred);
	get_cred(cred);
}

static void get_dead_groups(void)
{
	struct group_info *draft = groups_alloc(0), *copy = draft->sealed;

	put_group_info(draft);
	get_group_info(copy);
}

static int obey(const char *command, const struct kernel_param *parameter)
{
	if (sscanf(command, "watch %31s", watched) == 1) {
		entry = NULL;
	} else if (sysfs_streq(command, "zero-entry") && entry) {
		entry->ref = 0;
		zeroed = entry;
		reuses = 0;
	} else if (sysfs_streq(command, "zero-head") && entry) {
		head->ref = 0;
	} else {
		return -EINVAL;
	}
	return 0;
}

static const struct kernel_param_ops do_ops = { .set = obey };
module_param_cb(do, &do_ops, NULL, 0200);

/* Parameters have a lock, which a task that dies would keep. */
static ssize_t get_dead(struct file *file, const char __user *text, size_t length, loff_t *at)
{
	((void (*)(void))file->private_data)();
	return length;
}

static const struct file_operations get_dead_fops = { .open = simple_open, .write = get_dead };

static int __init overwriter_init(void)
{
	int err = 0;

	debugfs_create_file("get_dead_cred", 0200, NULL, get_dead_cred, &get_dead_fops);
	debugfs_create_file("get_dead_groups", 0200, NULL, get_dead_groups, &get_dead_fops);
	for (size_t i = 0; !err && i < ARRAY_SIZE(probes); i++)
		err = register_kprobe(&probes[i]);
	return err;
}
module_init(overwriter_init);

MODULE_DESCRIPTION("Makes mistakes with the test's own lists and credentials");
MODULE_LICENSE("GPL");
