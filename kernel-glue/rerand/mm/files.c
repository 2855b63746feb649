// SPDX-License-Identifier: GPL-2.0
/* The layer's files in /sys/kernel/ironheap/ and in debugfs. */

#include <linux/debugfs.h>
#include <linux/kobject.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/sysfs.h>

#include "internal.h"

static ssize_t rerand_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%s\n", rerand_status());
}

static ssize_t rerand_ms_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%u\n", rerand_period_ms());
}

static ssize_t rerand_ms_store(struct kobject *dir, struct kobj_attribute *attribute,
			       const char *text, size_t length)
{
	unsigned int period;
	int err = kstrtouint(text, 10, &period);

	if (err)
		return err;
	rerand_set_period_ms(period);
	return length;
}

void rerand_show_module(void *file, struct module *mod, const char *mode, u64 moves, size_t pinned)
{
	seq_printf(file, "%s %s %llu %zu\n", mod->name, mode, moves, pinned);
}

/* It may be longer than the one page of a file in sysfs. */
static int modules_show(struct seq_file *file, void *unused)
{
	ironheap_rerand_list_modules(file);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(modules);

static struct kobj_attribute mode = __ATTR_RO(rerand);
static struct kobj_attribute period = __ATTR_RW(rerand_ms);
static struct kobj_attribute statistics[RERAND_STATISTICS];
static struct kobj_attribute no_switches[RERAND_NO_SWITCH_REASONS];

static ssize_t statistic_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%llu\n", ironheap_rerand_read_statistic(attribute - statistics));
}

static ssize_t no_switch_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%lu\n", rerand_count_no_switches(attribute - no_switches));
}

/* They tell when an address is still good, so only root reads them. */
#define STATISTIC(name)	__ATTR(rerand_##name, 0400, statistic_show, NULL)
#define NO_SWITCH(name)	__ATTR(rerand_stays_##name, 0400, no_switch_show, NULL)

static struct kobj_attribute statistics[RERAND_STATISTICS] = {
	[RERAND_MOVES] = STATISTIC(moves),
	[RERAND_FAILED_MOVES] = STATISTIC(failed_moves),
	[RERAND_PINNED] = STATISTIC(pinned),
	[RERAND_OLDEST_PINNED_MS] = STATISTIC(oldest_pinned_ms),
	[RERAND_TABLE_BYTES] = STATISTIC(table_bytes),
	[RERAND_LENT_STACKS] = STATISTIC(lent_stacks),
};

static struct kobj_attribute no_switches[RERAND_NO_SWITCH_REASONS] = {
	[RERAND_NO_SWITCH_IN_INTERRUPT] = NO_SWITCH(in_interrupt),
	[RERAND_NO_SWITCH_NESTED] = NO_SWITCH(nested),
	[RERAND_NO_SWITCH_POOL_EMPTY] = NO_SWITCH(out_of_stock),
};

static ssize_t move(struct file *file, const char __user *text, size_t length, loff_t *at)
{
	ironheap_rerand_move_now();
	return length;
}

static const struct file_operations move_fops = {
	.write = move,
};

int __init rerand_create_files(struct kobject *dir)
{
	int err = sysfs_create_file(dir, &mode.attr) ?: sysfs_create_file(dir, &period.attr);
	struct dentry *debug = debugfs_create_dir("ironheap_rerand", NULL);

	for (unsigned int i = 0; !err && i < ARRAY_SIZE(statistics); i++)
		err = sysfs_create_file(dir, &statistics[i].attr);
	for (unsigned int i = 0; !err && i < ARRAY_SIZE(no_switches); i++)
		err = sysfs_create_file(dir, &no_switches[i].attr);
	debugfs_create_file("modules", 0400, debug, NULL, &modules_fops);
	debugfs_create_file("move", 0200, debug, NULL, &move_fops);
	return err;
}
