// SPDX-License-Identifier: GPL-2.0
/*
 * /sys/kernel/slab: a folder for each cache.
 *
 * A cache that can be merged has a folder whose name begins with a colon, and a
 * link to that for each of its names. slabinfo resolves no other links.
 *
 * A cache works without its folder, so no failure here is passed on.
 */

#include <linux/init.h>
#include <linux/kmemleak.h>
#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "internal.h"

struct alias {
	struct list_head list;
	struct kmem_cache *cache;
	bool is_linked;
	char name[];
};

/* Guards the list and the names in the top folder. It nests in slab_mutex. */
static DEFINE_MUTEX(names_lock);
static LIST_HEAD(aliases);
static struct kobject *top;

static void drop_alias(struct alias *alias)
{
	if (alias->is_linked)
		sysfs_remove_link(top, alias->name);
	list_del(&alias->list);
	kfree(alias);
}

/*
 * Whether @name is free. A link gives way, as nothing tells us when the user of
 * one name has destroyed a merged cache. Of two live caches, the first stays.
 */
static bool make_room_for(const char *name)
{
	struct alias *alias, *next;
	struct kernfs_node *holder;

	list_for_each_entry_safe(alias, next, &aliases, list) {
		if (alias->is_linked && !strcmp(alias->name, name))
			drop_alias(alias);
	}
	holder = sysfs_get_dirent(top->sd, name);
	sysfs_put(holder);
	return !holder;
}

static void link_alias(struct alias *alias)
{
	struct kobject *folder = &alias->cache->kobj;

	if (folder->state_in_sysfs && make_room_for(alias->name))
		alias->is_linked = !sysfs_create_link(top, folder, alias->name);
	if (!alias->is_linked)
		drop_alias(alias);
}

/* Before sysfs is there, the name is only noted. */
static void add_alias(struct kmem_cache *s, const char *name)
{
	size_t bytes = strlen(name) + 1;
	struct alias *alias = kzalloc(struct_size(alias, name, bytes), GFP_KERNEL);

	if (!alias)
		return;
	alias->cache = s;
	memcpy(alias->name, name, bytes);
	strreplace(alias->name, '/', '!');
	list_add_tail(&alias->list, &aliases);
	if (slab_state == FULL)
		link_alias(alias);
}

int sysfs_slab_alias(struct kmem_cache *s, const char *name)
{
	guard(mutex)(&names_lock);
	add_alias(s, name);
	return 0;
}

void ironheap_add_cache_folder(struct kmem_cache *s)
{
	static unsigned int serial;
	bool can_merge = !slab_unmergeable(s);
	int err;

	guard(mutex)(&names_lock);
	kobject_init(&s->kobj, &ironheap_cache_type);
	if (can_merge)
		err = kobject_set_name(&s->kobj, ":%07u-%u", s->size, serial++);
	else
		err = kobject_set_name(&s->kobj, "%s", s->name);
	if (err)
		return;
	/* Its only reference is in metadata, which kmemleak does not scan. */
	if (!is_kernel_rodata((unsigned long)s->kobj.name))
		kmemleak_not_leak(s->kobj.name);

	/* Without a format, it keeps the name that is set. */
	if (!top || !make_room_for(s->kobj.name) || kobject_add(&s->kobj, top, NULL))
		pr_warn("Ironheap cannot add cache %s to /sys/kernel/slab\n", s->name);
	else if (can_merge)
		add_alias(s, s->name);
}

static void drop_aliases_of(struct kmem_cache *s)
{
	struct alias *alias, *next;

	guard(mutex)(&names_lock);
	list_for_each_entry_safe(alias, next, &aliases, list) {
		if (alias->cache == s)
			drop_alias(alias);
	}
}

void sysfs_slab_unlink(struct kmem_cache *s)
{
	drop_aliases_of(s);
	/* Without the lock, as this waits for a write to shrink, which waits for slab_mutex. */
	if (s->kobj.state_in_sysfs)
		kobject_del(&s->kobj);
}

void sysfs_slab_release(struct kmem_cache *s)
{
	kobject_put(&s->kobj);
}

static bool is_live(const struct kmem_cache *wanted)
{
	struct kmem_cache *s;

	list_for_each_entry(s, &slab_caches, list) {
		if (s == wanted)
			return true;
	}
	return false;
}

static int __init add_early_caches(void)
{
	struct alias *alias, *next;
	struct kmem_cache *s;
	LIST_HEAD(early);

	guard(mutex)(&slab_mutex);
	top = kobject_create_and_add("slab", kernel_kobj);
	list_splice_init(&aliases, &early);
	slab_state = FULL;
	list_for_each_entry_reverse(s, &slab_caches, list)
		ironheap_add_cache_folder(s);

	guard(mutex)(&names_lock);
	list_for_each_entry_safe(alias, next, &early, list) {
		list_move_tail(&alias->list, &aliases);
		/* Until now, the destruction of a cache was not told to us. */
		if (is_live(alias->cache))
			link_alias(alias);
		else
			drop_alias(alias);
	}
	return 0;
}
late_initcall(add_early_caches);
