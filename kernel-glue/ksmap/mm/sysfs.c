// SPDX-License-Identifier: GPL-2.0
/* The layer's files in /sys/kernel/ironheap/ */

#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "internal.h"

static ssize_t ksmap_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%s\n", ironheap_ksmap_mode());
}

static ssize_t ksmap_gate_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%s\n", ironheap_ksmap_gate_name());
}

static ssize_t ksmap_bytes_show(struct kobject *dir, struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%zu\n", ironheap_ksmap_bytes());
}

static ssize_t ksmap_free_bytes_show(struct kobject *dir, struct kobj_attribute *attribute,
				     char *text)
{
	return sysfs_emit(text, "%zu\n", ironheap_ksmap_free_bytes());
}

static struct kobj_attribute mode = __ATTR_RO(ksmap);
static struct kobj_attribute gate = __ATTR_RO(ksmap_gate);
static struct kobj_attribute bytes = __ATTR_RO_MODE(ksmap_bytes, 0400);
static struct kobj_attribute free_bytes = __ATTR_RO_MODE(ksmap_free_bytes, 0400);

static struct attribute *attributes[] = {
	&mode.attr, &gate.attr, &bytes.attr, &free_bytes.attr, NULL
};

static const struct attribute_group group = {
	.attrs = attributes,
};

int __init ksmap_create_files(struct kobject *dir)
{
	return sysfs_create_group(dir, &group);
}
