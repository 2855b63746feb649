// SPDX-License-Identifier: GPL-2.0
/* The layer's files in /sys/kernel/ironheap/. */

#include <linux/kobject.h>
#include <linux/string_choices.h>
#include <linux/sysfs.h>

#include "internal.h"

static ssize_t spatial_show(struct kobject *dir, struct kobj_attribute *file, char *text)
{
	return sysfs_emit(text, "%s\n", str_on_off(hook_bounds_objects()));
}

static ssize_t spatial_guards_show(struct kobject *dir, struct kobj_attribute *file, char *text)
{
	return sysfs_emit(text, "%s\n", str_on_off(hook_bounds_objects() && ironheap_windows.size));
}

static ssize_t spatial_table_bytes_show(struct kobject *dir, struct kobj_attribute *file,
					char *text)
{
	return sysfs_emit(text, "%zu\n", spatial_table_bytes());
}

/* One walk of the heap gives all three, so that they can be compared. */
static ssize_t spatial_objects_show(struct kobject *dir, struct kobj_attribute *file, char *text)
{
	struct spatial_census census = {};
	size_t typed = 0, untyped = 0;

	if (hook_bounds_objects())
		spatial_count_objects(&census);
	for (unsigned int i = 0; i < SPATIAL_PARTITIONS; i++) {
		if (spatial_has_known_types(i))
			typed += census.by_partition[i];
		else
			untyped += census.by_partition[i];
	}
	return sysfs_emit(text, "named %zu\ntyped %zu\nuntyped %zu\n", census.named, typed, untyped);
}

static struct kobj_attribute files[] = {
	__ATTR_RO(spatial),
	__ATTR_RO(spatial_guards),
	__ATTR_RO_MODE(spatial_table_bytes, 0400),
	__ATTR_RO_MODE(spatial_objects, 0400),
};

int __init spatial_create_files(struct kobject *dir)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < ARRAY_SIZE(files); i++)
		err = sysfs_create_file(dir, &files[i].attr);
	return err;
}
