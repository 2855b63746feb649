// SPDX-License-Identifier: GPL-2.0
/* The layer's files in /sys/kernel/ironheap/ and in debugfs. */

#include <linux/debugfs.h>
#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "windows.h"

static ssize_t temporal_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%s\n", ironheap_temporal_gate());
}

static struct kobj_attribute gate = __ATTR_RO(temporal);
static struct kobj_attribute figures[IRONHEAP_FIGURES];

static ssize_t figure_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%zu\n", ironheap_temporal_figure(attribute - figures));
}

/* They tell when an address can come back, so only root reads them. */
#define FIGURE(name)	__ATTR(temporal_##name, 0400, figure_show, NULL)

static struct kobj_attribute figures[IRONHEAP_FIGURES] = {
	[IRONHEAP_QUARANTINE_BYTES] = FIGURE(quarantine_bytes),
	[IRONHEAP_QUARANTINE_LIMIT] = FIGURE(quarantine_limit),
	[IRONHEAP_DEAD_BYTES] = FIGURE(dead_bytes),
	[IRONHEAP_TABLE_BYTES] = FIGURE(table_bytes),
	[IRONHEAP_ROTATIONS] = FIGURE(rotations),
	[IRONHEAP_RELEASED_BYTES] = FIGURE(released_bytes),
	[IRONHEAP_SCANS] = FIGURE(scans),
	[IRONHEAP_BLOCKED_PAGES] = FIGURE(blocked_pages),
	[IRONHEAP_LONGEST_PAUSE_NS] = FIGURE(longest_pause_ns),
	[IRONHEAP_LAST_PAUSE_NS] = FIGURE(last_pause_ns),
	[IRONHEAP_LAST_SCAN_BYTES] = FIGURE(last_scan_bytes),
};

static ssize_t force(struct file *file, const char __user *text, size_t length, loff_t *at)
{
	if ((enum ironheap_errand)(long)file->private_data == IRONHEAP_SCAN)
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
	int err = sysfs_create_file(dir, &gate.attr);
	struct dentry *debug;

	for (unsigned int i = 0; !err && i < IRONHEAP_FIGURES; i++)
		err = sysfs_create_file(dir, &figures[i].attr);
	if (temporal_enabled()) {
		debug = debugfs_create_dir("ironheap_temporal", NULL);
		debugfs_create_file("rotate", 0200, debug, (void *)IRONHEAP_ROTATE,
				    &force_operations);
		debugfs_create_file("scan", 0200, debug, (void *)IRONHEAP_SCAN, &force_operations);
	}
	return err;
}
