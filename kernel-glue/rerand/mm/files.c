// SPDX-License-Identifier: GPL-2.0
/* The layer's files in /sys/kernel/ironheap/ and in debugfs. */

#include <linux/debugfs.h>
#include <linux/kobject.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/sysfs.h>

#include "moving.h"

static ssize_t rerand_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%s\n", ironheap_rerand_mode());
}

static ssize_t rerand_ms_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%u\n", ironheap_period_ms());
}

static ssize_t rerand_ms_store(struct kobject *dir, struct kobj_attribute *attribute,
			       const char *text, size_t length)
{
	unsigned int period;
	int err = kstrtouint(text, 10, &period);

	if (err)
		return err;
	ironheap_set_period_ms(period);
	return length;
}

void ironheap_show_module(void *listing, struct module *mod, const char *mode, u64 moves,
			  size_t pinned)
{
	seq_printf(listing, "%s %s %llu %zu\n", mod->name, mode, moves, pinned);
}

/* It may be longer than the one page of a file in sysfs. */
static int modules_show(struct seq_file *file, void *unused)
{
	ironheap_list_modules(file);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(modules);

static struct kobj_attribute mode = __ATTR_RO(rerand);
static struct kobj_attribute period = __ATTR_RW(rerand_ms);
static struct kobj_attribute figures[IRONHEAP_RERAND_FIGURES];
static struct kobj_attribute stays[IRONHEAP_STAY_REASONS];

static ssize_t figure_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%llu\n", ironheap_rerand_figure(attribute - figures));
}

static ssize_t stays_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%lu\n", rerand_count_stays(attribute - stays));
}

/* They tell when an address is still good, so only root reads them. */
#define FIGURE(name)	__ATTR(rerand_##name, 0400, figure_show, NULL)
#define STAYS(name)	__ATTR(rerand_stays_##name, 0400, stays_show, NULL)

static struct kobj_attribute figures[IRONHEAP_RERAND_FIGURES] = {
	[IRONHEAP_MOVES] = FIGURE(moves),
	[IRONHEAP_FAILED_MOVES] = FIGURE(failed_moves),
	[IRONHEAP_PINNED] = FIGURE(pinned),
	[IRONHEAP_OLDEST_PINNED_MS] = FIGURE(oldest_pinned_ms),
	[IRONHEAP_REGION_TABLE_BYTES] = FIGURE(table_bytes),
	[IRONHEAP_LENT_STACKS] = FIGURE(lent_stacks),
};

static struct kobj_attribute stays[IRONHEAP_STAY_REASONS] = {
	[IRONHEAP_STAY_IN_INTERRUPT] = STAYS(in_interrupt),
	[IRONHEAP_STAY_NESTED] = STAYS(nested),
	[IRONHEAP_STAY_OUT_OF_STOCK] = STAYS(out_of_stock),
};

static ssize_t move(struct file *file, const char __user *text, size_t length, loff_t *at)
{
	ironheap_move_now();
	return length;
}

static const struct file_operations move_fops = {
	.write = move,
};

int __init rerand_create_files(struct kobject *dir)
{
	int err = sysfs_create_file(dir, &mode.attr) ?: sysfs_create_file(dir, &period.attr);
	struct dentry *debug = debugfs_create_dir("ironheap_rerand", NULL);

	for (unsigned int i = 0; !err && i < ARRAY_SIZE(figures); i++)
		err = sysfs_create_file(dir, &figures[i].attr);
	for (unsigned int i = 0; !err && i < ARRAY_SIZE(stays); i++)
		err = sysfs_create_file(dir, &stays[i].attr);
	debugfs_create_file("modules", 0400, debug, NULL, &modules_fops);
	debugfs_create_file("move", 0200, debug, NULL, &move_fops);
	return err;
}
