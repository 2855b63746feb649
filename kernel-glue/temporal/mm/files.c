// SPDX-License-Identifier: GPL-2.0
/* The layer's files in /sys/kernel/ironheap/ and in debugfs. */

#include <linux/debugfs.h>
#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "internal.h"

static ssize_t temporal_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%s\n", ironheap_temporal_method());
}

static struct kobj_attribute method = __ATTR_RO(temporal);
static struct kobj_attribute statistics[IRONHEAP_STATISTICS];

static ssize_t statistic_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	size_t value = ironheap_temporal_statistic(attribute - statistics);

	if (attribute == &statistics[IRONHEAP_TABLE_BYTES])
		value += temporal_split_bytes();
	return sysfs_emit(text, "%zu\n", value);
}

/* They tell when an address can come back, so only root reads them. */
#define STATISTIC(name)	__ATTR(temporal_##name, 0400, statistic_show, NULL)

static struct kobj_attribute statistics[IRONHEAP_STATISTICS] = {
	[IRONHEAP_QUARANTINE_BYTES] = STATISTIC(quarantine_bytes),
	[IRONHEAP_QUARANTINE_LIMIT] = STATISTIC(quarantine_limit),
	[IRONHEAP_DEAD_BYTES] = STATISTIC(dead_bytes),
	[IRONHEAP_DEAD_LIMIT] = STATISTIC(dead_limit),
	[IRONHEAP_HISTORY_BYTES] = STATISTIC(history_bytes),
	[IRONHEAP_TABLE_BYTES] = STATISTIC(table_bytes),
	[IRONHEAP_ROTATIONS] = STATISTIC(rotations),
	[IRONHEAP_RELEASED_BYTES] = STATISTIC(released_bytes),
	[IRONHEAP_SCANS] = STATISTIC(scans),
	[IRONHEAP_BLOCKED_PAGES] = STATISTIC(blocked_pages),
	[IRONHEAP_LONGEST_PAUSE_NS] = STATISTIC(longest_pause_ns),
	[IRONHEAP_LAST_PAUSE_NS] = STATISTIC(last_pause_ns),
	[IRONHEAP_LAST_SCAN_BYTES] = STATISTIC(last_scan_bytes),
	[IRONHEAP_LAST_SCAN_ROUNDS] = STATISTIC(last_scan_rounds),
};

static ssize_t force(struct file *file, const char __user *text, size_t length, loff_t *at)
{
	bool wants_scan = file->private_data;

	if (wants_scan)
		temporal_scan();
	else
		temporal_rotate();
	return length;
}

static const struct file_operations force_operations = {
	.open = simple_open,
	.write = force,
};

int __init temporal_create_files(struct kobject *dir)
{
	int err = sysfs_create_file(dir, &method.attr);
	struct dentry *debug;

	for (unsigned int i = 0; !err && i < IRONHEAP_STATISTICS; i++)
		err = sysfs_create_file(dir, &statistics[i].attr);
	if (temporal_enabled()) {
		debug = debugfs_create_dir("ironheap_temporal", NULL);
		debugfs_create_file("rotate", 0200, debug, (void *)false, &force_operations);
		debugfs_create_file("scan", 0200, debug, (void *)true, &force_operations);
	}
	return err;
}
