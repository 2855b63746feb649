// SPDX-License-Identifier: GPL-2.0
/*
 * What a Rust module leaves behind at its exit: RCU callbacks, work, and statics, which
 * Rust never drops. Safe code cannot be trusted to wait for them, so the notifier does.
 */

#include <linux/cleanup.h>
#include <linux/export.h>
#include <linux/ironheap_rust.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

#include "owned_caches.h"

/* It has either a cache or a queue. */
struct rust_static {
	struct list_head link;
	const void *home;
	struct kmem_cache *cache;
	struct workqueue_struct *queue;
};

static LIST_HEAD(statics);
static DEFINE_MUTEX(statics_lock);

/* A module that has exited, and is waiting for what it deferred. */
struct leaver {
	struct list_head link;
	struct module *module;
	atomic_t has_deferred_more;
};

static LIST_HEAD(leavers);
static DEFINE_SPINLOCK(leavers_lock);

/* Spares each rmmod an rcu_barrier() on a machine that has no such callbacks. */
static bool has_called_rcu __read_mostly;

int ironheap_create_static_cache(struct kmem_cache **home,
				 const struct ironheap_cache_request *request)
{
	struct rust_static *new __free(kfree) = kzalloc(sizeof(*new), GFP_KERNEL);

	guard(mutex)(&statics_lock);
	if (*home)
		return 0;
	if (!new)
		return -ENOMEM;
	new->home = home;
	new->cache = ironheap_create_owned_cache(request);
	if (!new->cache)
		return -ENOMEM;
	/* Pairs with the load in StaticCache::get(). */
	smp_store_release(home, new->cache);
	list_add(&no_free_ptr(new)->link, &statics);
	return 0;
}
EXPORT_SYMBOL_GPL(ironheap_create_static_cache);

int ironheap_create_static_queue(struct workqueue_struct **home, const char *name)
{
	struct rust_static *new __free(kfree) = kzalloc(sizeof(*new), GFP_KERNEL);

	guard(mutex)(&statics_lock);
	if (*home)
		return 0;
	if (!new)
		return -ENOMEM;
	new->home = home;
	new->queue = alloc_workqueue("%s", WQ_UNBOUND, 0, name);
	if (!new->queue)
		return -ENOMEM;
	/* Pairs with the load in StaticQueue::get(). */
	smp_store_release(home, new->queue);
	list_add(&no_free_ptr(new)->link, &statics);
	return 0;
}
EXPORT_SYMBOL_GPL(ironheap_create_static_queue);

void ironheap_note_deferral(const void *address)
{
	struct leaver *leaver;

	/* Either settle() finds what was just queued, or we find its leaver. */
	smp_mb();
	if (likely(list_empty(&leavers)))
		return;

	guard(spinlock_irqsave)(&leavers_lock);
	list_for_each_entry(leaver, &leavers, link) {
		if (within_module((unsigned long)address, leaver->module))
			atomic_set(&leaver->has_deferred_more, true);
	}
}
EXPORT_SYMBOL_GPL(ironheap_note_deferral);

void ironheap_call_rcu(struct rcu_head *head, rcu_callback_t func)
{
	if (unlikely(!READ_ONCE(has_called_rcu)))
		WRITE_ONCE(has_called_rcu, true);
	call_rcu(head, func);
	ironheap_note_deferral(func);
}
EXPORT_SYMBOL_GPL(ironheap_call_rcu);

static void take_statics(struct module *module, struct list_head *taken)
{
	struct rust_static *it, *next;

	guard(mutex)(&statics_lock);
	list_for_each_entry_safe(it, next, &statics, link) {
		if (within_module((unsigned long)it->home, module))
			list_move(&it->link, taken);
	}
}

/*
 * A callback can queue work and work a callback, so this goes on until a whole round has
 * deferred nothing. Whatever a round misses was queued, and so noted, by something that
 * the round did wait for, or by a descendant of that.
 */
static void settle(struct module *module, struct list_head *its_statics)
{
	struct leaver leaver = { .module = module };
	struct rust_static *it;

	scoped_guard(spinlock_irq, &leavers_lock)
		list_add(&leaver.link, &leavers);
	/* Pairs with ironheap_note_deferral(). */
	smp_mb();
	do {
		if (READ_ONCE(has_called_rcu))
			rcu_barrier();
		take_statics(module, its_statics);
		list_for_each_entry(it, its_statics, link) {
			if (it->queue)
				flush_workqueue(it->queue);
		}
	} while (atomic_xchg(&leaver.has_deferred_more, false));
	scoped_guard(spinlock_irq, &leavers_lock)
		list_del(&leaver.link);

	/* The last work may have been the first to use one. */
	take_statics(module, its_statics);
}

/* It runs after the module's exit or its failed init, and before its memory is freed. */
static int on_module_change(struct notifier_block *self, unsigned long state, void *module)
{
	struct rust_static *it, *next;
	LIST_HEAD(its_statics);

	if (state != MODULE_STATE_GOING)
		return NOTIFY_DONE;

	settle(module, &its_statics);
	list_for_each_entry_safe(it, next, &its_statics, link) {
		if (it->queue)
			destroy_workqueue(it->queue);
		else
			ironheap_put_cache(it->cache);
		kfree(it);
	}
	ironheap_flush_dropped_caches();
	return NOTIFY_DONE;
}

static int __init watch_modules(void)
{
	static struct notifier_block hook = { .notifier_call = on_module_change };

	return register_module_notifier(&hook);
}
core_initcall(watch_modules);
