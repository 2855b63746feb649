// SPDX-License-Identifier: GPL-2.0
/* The files in a cache's folder in /sys/kernel/slab, as tools/mm/slabinfo.c reads them. */

#include <linux/cpu.h>
#include <linux/kobject.h>
#include <linux/nodemask.h>
#include <linux/sysfs.h>

#include "internal.h"

static struct kmem_cache *cache_of(struct kobject *folder)
{
	return container_of(folder, struct kmem_cache, kobj);
}

static struct ironheap_cache_info info_of(struct kmem_cache *s)
{
	struct ironheap_cache_info info;

	ironheap_cache_describe(s, &info);
	return info;
}

/* Root only, like /proc/slabinfo. @value is an expression in the cache s. */
#define NUMBER_FILE(name, value)							\
	static ssize_t name##_show(struct kobject *folder,				\
				   struct kobj_attribute *attribute, char *text)	\
	{										\
		struct kmem_cache *s = cache_of(folder);				\
											\
		return sysfs_emit(text, "%lu\n", (unsigned long)(value));		\
	}										\
	static struct kobj_attribute name##_file = __ATTR_RO_MODE(name, 0400)

#define FLAG_FILE(name, flag) NUMBER_FILE(name, !!(s->flags & (flag)))

NUMBER_FILE(aliases, max(s->refcount - 1, 0));
NUMBER_FILE(align, s->align);
NUMBER_FILE(object_size, s->object_size);
NUMBER_FILE(slab_size, s->size);
NUMBER_FILE(objects, ironheap_usage_of(s).live);
NUMBER_FILE(objects_dead, ironheap_usage_of(s).dead);
NUMBER_FILE(total_objects, info_of(s).slots);
NUMBER_FILE(objs_per_slab, info_of(s).slab_objects);
NUMBER_FILE(order, info_of(s).slab_order);

FLAG_FILE(cache_dma, SLAB_CACHE_DMA);
FLAG_FILE(destroy_by_rcu, SLAB_TYPESAFE_BY_RCU);
FLAG_FILE(hwcache_align, SLAB_HWCACHE_ALIGN);
FLAG_FILE(reclaim_account, SLAB_RECLAIM_ACCOUNT);
FLAG_FILE(sanity_checks, SLAB_CONSISTENCY_CHECKS);
FLAG_FILE(red_zone, SLAB_RED_ZONE);
FLAG_FILE(poison, SLAB_POISON);
FLAG_FILE(store_user, SLAB_STORE_USER);

/* Prints the sum of one field of struct ironheap_node_info, and then each node's share. */
static ssize_t show_by_node(struct kmem_cache *s, size_t field, char *text)
{
	unsigned long *shares __free(kfree) = kcalloc(nr_node_ids, sizeof(*shares), GFP_KERNEL);
	struct ironheap_node_info info;
	unsigned long sum = 0;
	int node, length;

	if (!shares)
		return -ENOMEM;
	for_each_node(node) {
		ironheap_cache_describe_node(s, node, &info);
		shares[node] = *(unsigned long *)((char *)&info + field);
		sum += shares[node];
	}
	length = sysfs_emit(text, "%lu", sum);
	for_each_node(node) {
		if (shares[node])
			length += sysfs_emit_at(text, length, " N%d=%lu", node, shares[node]);
	}
	return length + sysfs_emit_at(text, length, "\n");
}

#define NODES_FILE(name, field)								\
	static ssize_t name##_show(struct kobject *folder,				\
				   struct kobj_attribute *attribute, char *text)	\
	{										\
		return show_by_node(cache_of(folder),					\
				    offsetof(struct ironheap_node_info, field), text);	\
	}										\
	static struct kobj_attribute name##_file = __ATTR_RO_MODE(name, 0400)

NODES_FILE(slabs, slabs);
NODES_FILE(partial, partial_slabs);
NODES_FILE(objects_partial, taken_in_partial);

static ssize_t shrink_store(struct kobject *folder, struct kobj_attribute *attribute,
			    const char *text, size_t length)
{
	struct kmem_cache *s = cache_of(folder);

	if (!sysfs_streq(text, "1"))
		return -EINVAL;
	/*
	 * The cache may be being destroyed. That would take what is on its way out of
	 * KASAN's quarantine for a leak, unless the two take turns.
	 */
	guard(cpus_read_lock)();
	guard(mutex)(&slab_mutex);
	if (s->refcount) {
		kasan_cache_shrink(s);
		ironheap_drain_and_shrink(s);
	}
	return length;
}

/* What it finds is reported in the log. */
static ssize_t validate_store(struct kobject *folder, struct kobj_attribute *attribute,
			      const char *text, size_t length)
{
	if (!sysfs_streq(text, "1"))
		return -EINVAL;
	ironheap_cache_validate(cache_of(folder));
	return length;
}

static struct kobj_attribute shrink_file = __ATTR_WO(shrink);
static struct kobj_attribute validate_file = __ATTR_WO(validate);

static struct attribute *cache_attrs[] = {
	&aliases_file.attr,
	&align_file.attr,
	&cache_dma_file.attr,
	&destroy_by_rcu_file.attr,
	&hwcache_align_file.attr,
	&object_size_file.attr,
	&objects_file.attr,
	&objects_dead_file.attr,
	&objects_partial_file.attr,
	&objs_per_slab_file.attr,
	&order_file.attr,
	&partial_file.attr,
	&poison_file.attr,
	&reclaim_account_file.attr,
	&red_zone_file.attr,
	&sanity_checks_file.attr,
	&shrink_file.attr,
	&slab_size_file.attr,
	&slabs_file.attr,
	&store_user_file.attr,
	&total_objects_file.attr,
	&validate_file.attr,
	NULL
};
ATTRIBUTE_GROUPS(cache);

static void release_cache(struct kobject *folder)
{
	slab_kmem_cache_release(cache_of(folder));
}

const struct kobj_type ironheap_cache_type = {
	.sysfs_ops = &kobj_sysfs_ops,
	.default_groups = cache_groups,
	.release = release_cache,
};
