// SPDX-License-Identifier: GPL-2.0
/*
 * Caches that a Rust value owns. Safe code can drop that value in any context, as
 * in an RCU callback, and kmem_cache_destroy() sleeps. So a worker destroys them.
 */

#include <linux/export.h>
#include <linux/llist.h>
#include <linux/module.h>
#include <linux/workqueue.h>

#include "internal.h"

static LLIST_HEAD(dropped);

static void destroy_dropped(struct work_struct *work)
{
	struct ironheap_owned_cache *owned, *next;

	llist_for_each_entry_safe(owned, next, llist_del_all(&dropped), dropped) {
		kmem_cache_destroy(owned->cache);
		kfree(owned);
	}
}
static DECLARE_WORK(destroyer, destroy_dropped);

struct ironheap_owned_cache *ironheap_create_owned_cache(const char *name, unsigned int size,
							 unsigned int align, slab_flags_t flags)
{
	struct ironheap_owned_cache *owned __free(kfree) = kmalloc(sizeof(*owned), GFP_KERNEL);

	if (!owned)
		return NULL;
	/* A cache that has just been dropped may have the same name. */
	flush_work(&destroyer);
	owned->cache = kmem_cache_create(name, size, align, flags, NULL);
	return owned->cache ? no_free_ptr(owned) : NULL;
}
EXPORT_SYMBOL_GPL(ironheap_create_owned_cache);

void ironheap_drop_owned_cache(struct ironheap_owned_cache *owned)
{
	llist_add(&owned->dropped, &dropped);
	queue_work(system_unbound_wq, &destroyer);
}
EXPORT_SYMBOL_GPL(ironheap_drop_owned_cache);

/* A module's caches are gone by the time that rmmod returns. */
static int on_module_change(struct notifier_block *self, unsigned long state, void *module)
{
	if (state == MODULE_STATE_GOING)
		flush_work(&destroyer);
	return NOTIFY_DONE;
}

static int __init watch_modules(void)
{
	static struct notifier_block hook = { .notifier_call = on_module_change };

	return register_module_notifier(&hook);
}
core_initcall(watch_modules);
