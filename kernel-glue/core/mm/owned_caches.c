// SPDX-License-Identifier: GPL-2.0
/*
 * Caches that Rust values own. Safe code can drop the last owner in any context, as
 * in an RCU callback, and kmem_cache_destroy() sleeps. So a worker destroys them.
 */

#include <linux/cache.h>
#include <linux/export.h>
#include <linux/hashtable.h>
#include <linux/llist.h>
#include <linux/refcount.h>
#include <linux/workqueue.h>

#include "internal.h"
#include "owned_caches.h"

struct owned_cache {
	struct kmem_cache *cache;
	struct hlist_node in_table;
	struct llist_node dropped;
	struct rcu_head rcu;
	/* Each box of its cache writes this, while find() reads the above for other caches too. */
	refcount_t owners ____cacheline_aligned_in_smp;
};

/* A box is one word, so it finds the count by way of its object's cache. */
static DEFINE_READ_MOSTLY_HASHTABLE(table, 6);
static DEFINE_SPINLOCK(table_lock);
static LLIST_HEAD(dropped);

static void destroy_dropped(struct work_struct *work)
{
	struct owned_cache *owned, *next;

	llist_for_each_entry_safe(owned, next, llist_del_all(&dropped), dropped) {
		/* First, as the next cache may get the same address. */
		scoped_guard(spinlock, &table_lock)
			hash_del_rcu(&owned->in_table);
		kmem_cache_destroy(owned->cache);
		kfree_rcu(owned, rcu);
	}
}
static DECLARE_WORK(destroyer, destroy_dropped);

void ironheap_flush_dropped_caches(void)
{
	flush_work(&destroyer);
}

struct kmem_cache *ironheap_create_owned_cache(const struct ironheap_cache_request *request)
{
	struct owned_cache *owned __free(kfree) = kmalloc(sizeof(*owned), GFP_KERNEL);
	struct kmem_cache_args args = {
		.align = request->align,
		.useroffset = request->useroffset,
		.usersize = request->usersize,
	};

	if (!owned)
		return NULL;
	/* A cache that has just been dropped may have the same name. */
	ironheap_flush_dropped_caches();
	owned->cache = kmem_cache_create(request->name, request->size, &args,
					 request->flags | SLAB_NO_MERGE);
	if (!owned->cache)
		return NULL;
	refcount_set(&owned->owners, 1);
	scoped_guard(spinlock, &table_lock)
		hash_add_rcu(table, &owned->in_table, (unsigned long)owned->cache);
	return no_free_ptr(owned)->cache;
}
EXPORT_SYMBOL_GPL(ironheap_create_owned_cache);

/* The result lasts for as long as the caller keeps @s alive. */
static struct owned_cache *find(struct kmem_cache *s)
{
	struct owned_cache *owned;

	guard(rcu)();
	hash_for_each_possible_rcu(table, owned, in_table, (unsigned long)s) {
		if (owned->cache == s)
			return owned;
	}
	return NULL;
}

void ironheap_get_cache(struct kmem_cache *s)
{
	struct owned_cache *owned = find(s);

	if (owned)
		refcount_inc(&owned->owners);
}
EXPORT_SYMBOL_GPL(ironheap_get_cache);

void ironheap_put_cache(struct kmem_cache *s)
{
	struct owned_cache *owned = find(s);

	if (owned && refcount_dec_and_test(&owned->owners)) {
		llist_add(&owned->dropped, &dropped);
		queue_work(system_unbound_wq, &destroyer);
	}
}
EXPORT_SYMBOL_GPL(ironheap_put_cache);

struct kmem_cache *ironheap_cache_of(const void *object)
{
	return virt_to_slab(object)->slab_cache;
}
EXPORT_SYMBOL_GPL(ironheap_cache_of);
