// SPDX-License-Identifier: GPL-2.0
/* /sys/kernel/ironheap/ */

#include <linux/init.h>
#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "internal.h"

static ssize_t on_violation_show(struct kobject *dir,
				 struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%s\n", ironheap_response_name());
}

static ssize_t metadata_bytes_show(struct kobject *dir,
				   struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%lu\n", ironheap_metadata_bytes());
}

static struct kobj_attribute on_violation = __ATTR_RO(on_violation);
/* Like /proc/slabinfo, it shows when a slab is made. */
static struct kobj_attribute metadata_bytes = __ATTR_RO_MODE(metadata_bytes, 0400);

static struct attribute *status_attributes[] = {
	&on_violation.attr,
	&metadata_bytes.attr,
	NULL
};

static const struct attribute_group status_group = {
	.attrs = status_attributes,
};

static struct kobj_attribute counters[IRONHEAP_VIOLATION_KINDS];
static struct attribute *counter_attributes[IRONHEAP_VIOLATION_KINDS + 1];

static const struct attribute_group counter_group = {
	.name = "violations",
	.attrs = counter_attributes,
};

static ssize_t counter_show(struct kobject *dir,
			    struct kobj_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%lu\n",
			  ironheap_violation_count(attribute - counters));
}

static int __init create_files(void)
{
	struct kobject *dir = kobject_create_and_add("ironheap", kernel_kobj);

	if (!dir)
		return -ENOMEM;
	for_each_layer(layer) {
		int err = layer->create_files ? layer->create_files(dir) : 0;

		if (err)
			return err;
	}

	for (unsigned int kind = 0; kind < IRONHEAP_VIOLATION_KINDS; kind++) {
		struct kobj_attribute *counter = &counters[kind];

		sysfs_attr_init(&counter->attr);
		counter->attr.name = ironheap_violation_name(kind);
		counter->attr.mode = 0400;
		counter->show = counter_show;
		counter_attributes[kind] = &counter->attr;
	}
	return sysfs_create_group(dir, &status_group) ?:
	       sysfs_create_group(dir, &counter_group);
}
subsys_initcall(create_files);
