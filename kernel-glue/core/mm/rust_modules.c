// SPDX-License-Identifier: GPL-2.0
/*
 * What a Rust module leaves behind at its exit: devices, open files, RCU callbacks, work,
 * and statics, which Rust never drops. Safe code cannot be trusted to end them, so the
 * notifier does.
 *
 * Lock order: devices_lock, the misc core's lock, statics_lock, clients_lock.
 */

#include <linux/cleanup.h>
#include <linux/export.h>
#include <linux/fs.h>
#include <linux/ironheap_rust.h>
#include <linux/jiffies.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/rculist.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <asm/sections.h>

#include "owned_caches.h"

/* A module that has used the API. No other has anything to wait for. */
struct client {
	struct list_head link;
	struct module *module;
	/* Each is written only while it is false, so that CPUs can share the line. */
	atomic_t has_deferred;
	bool has_called_rcu;
	/* Under devices_lock. */
	bool has_had_device;
	bool refuses_devices;
	/* Under statics_lock. */
	struct list_head statics;
	struct rcu_head rcu;
};

/* It has either a cache or a queue. */
struct rust_static {
	struct list_head link;
	struct kmem_cache *cache;
	struct workqueue_struct *queue;
};

/* It is read under RCU, and changes only at a module's first use and at its end. */
static struct list_head clients __read_mostly = LIST_HEAD_INIT(clients);
static DEFINE_SPINLOCK(clients_lock);
static DEFINE_MUTEX(statics_lock);
static LIST_HEAD(devices);
static DEFINE_MUTEX(devices_lock);

/* The result lasts for as long as the module that has @address can run. */
static struct client *find_client(const void *address)
{
	struct client *client;

	guard(rcu)();
	list_for_each_entry_rcu(client, &clients, link) {
		if (within_module((unsigned long)address, client->module))
			return client;
	}
	return NULL;
}

/* Returns NULL if @address is in no module, and may return an error. */
static struct client *find_or_add_client(const void *address, gfp_t gfp)
{
	struct client *client = find_client(address), *new;
	struct module *module;

	if (likely(client))
		return client;

	preempt_disable();
	module = __module_address((unsigned long)address);
	preempt_enable();
	if (!module)
		return NULL;

	new = kzalloc(sizeof(*new), gfp);
	if (!new)
		return ERR_PTR(-ENOMEM);
	new->module = module;
	INIT_LIST_HEAD(&new->statics);
	scoped_guard(spinlock_irqsave, &clients_lock) {
		client = find_client(address);
		if (!client)
			list_add_rcu(&new->link, &clients);
	}
	if (client)
		kfree(new);
	return client ?: new;
}

int ironheap_note_client(const void *address)
{
	return PTR_ERR_OR_ZERO(find_or_add_client(address, GFP_KERNEL));
}
EXPORT_SYMBOL_GPL(ironheap_note_client);

/* As find_or_add_client(). A home on the heap is refused, as no module would wait for it. */
static struct client *owner_of(const void *home)
{
	if (is_kernel_core_data((unsigned long)home))
		return NULL;
	return find_or_add_client(home, GFP_KERNEL) ?: ERR_PTR(-EINVAL);
}

int ironheap_create_static_cache(struct kmem_cache **home,
				 const struct ironheap_cache_request *request)
{
	struct rust_static *new __free(kfree) = kzalloc(sizeof(*new), GFP_KERNEL);
	struct client *owner = owner_of(home);

	if (IS_ERR(owner))
		return PTR_ERR(owner);

	guard(mutex)(&statics_lock);
	if (*home)
		return 0;
	if (!new)
		return -ENOMEM;
	new->cache = ironheap_create_owned_cache(request);
	if (!new->cache)
		return -ENOMEM;
	/* Pairs with the load in StaticCache::get(). */
	smp_store_release(home, new->cache);
	if (owner)
		list_add(&no_free_ptr(new)->link, &owner->statics);
	return 0;
}
EXPORT_SYMBOL_GPL(ironheap_create_static_cache);

int ironheap_create_static_queue(struct workqueue_struct **home, const char *name)
{
	struct rust_static *new __free(kfree) = kzalloc(sizeof(*new), GFP_KERNEL);
	struct client *owner = owner_of(home);

	if (IS_ERR(owner))
		return PTR_ERR(owner);

	guard(mutex)(&statics_lock);
	if (*home)
		return 0;
	if (!new)
		return -ENOMEM;
	new->queue = alloc_workqueue("%s", WQ_UNBOUND, 0, name);
	if (!new->queue)
		return -ENOMEM;
	/* Pairs with the load in StaticQueue::get(). */
	smp_store_release(home, new->queue);
	if (owner)
		list_add(&no_free_ptr(new)->link, &owner->statics);
	return 0;
}
EXPORT_SYMBOL_GPL(ironheap_create_static_queue);

static void note_deferral(struct client *client)
{
	/* Either settle()'s round finds what was just queued, or another follows it. */
	smp_mb();
	if (!atomic_read(&client->has_deferred))
		atomic_set(&client->has_deferred, true);
}

void ironheap_note_deferral(const void *home)
{
	struct client *client = find_client(home);

	if (client)
		note_deferral(client);
}
EXPORT_SYMBOL_GPL(ironheap_note_deferral);

void ironheap_call_rcu(struct rcu_head *head, rcu_callback_t func)
{
	/* It allocates only for a module whose caches are all from C. */
	struct client *client = find_or_add_client(func, GFP_ATOMIC);

	/* Nothing would wait for the callback, so its object has to leak. */
	if (IS_ERR(client))
		return;

	call_rcu(head, func);
	if (!client)
		return;
	if (!READ_ONCE(client->has_called_rcu))
		WRITE_ONCE(client->has_called_rcu, true);
	note_deferral(client);
}
EXPORT_SYMBOL_GPL(ironheap_call_rcu);

int ironheap_register_device(struct ironheap_device *device)
{
	struct client *client = find_or_add_client(device->misc.fops->owner, GFP_KERNEL);
	int err;

	if (IS_ERR(client))
		return PTR_ERR(client);

	guard(mutex)(&devices_lock);
	if (client && client->refuses_devices)
		return -ENODEV;
	err = misc_register(&device->misc);
	if (err)
		return err;
	list_add(&device->link, &devices);
	if (client)
		client->has_had_device = true;
	return 0;
}
EXPORT_SYMBOL_GPL(ironheap_register_device);

static void deregister(struct ironheap_device *device)
{
	list_del_init(&device->link);
	misc_deregister(&device->misc);
}

void ironheap_deregister_device(struct ironheap_device *device)
{
	guard(mutex)(&devices_lock);
	/* The module's last work may come after remove_devices(). */
	if (!list_empty(&device->link))
		deregister(device);
}
EXPORT_SYMBOL_GPL(ironheap_deregister_device);

bool ironheap_may_open(const struct file *file)
{
#ifdef CONFIG_MODULES
	struct module *module = file->f_op->owner;

	/* Nothing counts this module's files, so none may be open if its init fails. */
	if (!IS_ENABLED(CONFIG_MODULE_UNLOAD) && module)
		return READ_ONCE(module->state) == MODULE_STATE_LIVE;
#endif
	return true;
}
EXPORT_SYMBOL_GPL(ironheap_may_open);

#ifdef CONFIG_MODULES

/* It waits for any open(), so the module gets no new reference afterwards. */
static void remove_devices(struct client *client)
{
	struct ironheap_device *device, *next;

	guard(mutex)(&devices_lock);
	client->refuses_devices = true;
	list_for_each_entry_safe(device, next, &devices, link) {
		if (device->misc.fops->owner == client->module)
			deregister(device);
	}
}

/* Linux frees a module whose init has failed whatever its count, and wakes nobody at zero. */
static void wait_for_files(struct module *module)
{
#ifdef CONFIG_MODULE_UNLOAD
	if (module_refcount(module) > 0)
		pr_notice("%s: waiting for its files to be closed\n", module->name);
	while (module_refcount(module) > 0)
		schedule_timeout_idle(HZ / 10);
	/* Pairs with module_put(), so that settle() sees what the last release deferred. */
	smp_mb();
#endif
}

static void take_statics(struct client *client, struct list_head *taken)
{
	guard(mutex)(&statics_lock);
	list_splice_init(&client->statics, taken);
}

/*
 * A callback can queue work and work a callback, so this goes on until a whole round has
 * deferred nothing. Whatever a round misses was queued, and so noted, by something that
 * the round did wait for, or by a descendant of that.
 */
static void settle(struct client *client, struct list_head *its_statics)
{
	unsigned long patience_ends = jiffies + 10 * HZ;
	bool has_told = false;
	struct rust_static *it;

	/* Pairs with note_deferral(). */
	while (atomic_xchg(&client->has_deferred, false)) {
		if (!has_told && time_after(jiffies, patience_ends)) {
			pr_notice("%s: waiting for its work and RCU callbacks to end\n",
				  client->module->name);
			has_told = true;
		}
		if (READ_ONCE(client->has_called_rcu))
			rcu_barrier();
		take_statics(client, its_statics);
		list_for_each_entry(it, its_statics, link) {
			if (it->queue)
				flush_workqueue(it->queue);
		}
	}

	/* The last work may have been the first to use one. */
	take_statics(client, its_statics);
}

/* It runs after the module's exit or its failed init, and before its memory is freed. */
static int on_module_change(struct notifier_block *self, unsigned long state, void *module)
{
	/* A struct module lies in its own module's data. */
	struct client *client = state == MODULE_STATE_GOING ? find_client(module) : NULL;
	struct rust_static *it, *next;
	LIST_HEAD(its_statics);

	if (!client)
		return NOTIFY_DONE;

	remove_devices(client);
	if (client->has_had_device)
		wait_for_files(module);
	settle(client, &its_statics);
	list_for_each_entry_safe(it, next, &its_statics, link) {
		if (it->queue)
			destroy_workqueue(it->queue);
		else
			ironheap_put_cache(it->cache);
		kfree(it);
	}
	ironheap_flush_dropped_caches();

	/* Readers use the struct module too, but Linux waits for them before it frees that. */
	scoped_guard(spinlock_irq, &clients_lock)
		list_del_rcu(&client->link);
	kfree_rcu(client, rcu);
	return NOTIFY_DONE;
}

static int __init watch_modules(void)
{
	/* First, as the others take away what the module's code needs to run. */
	static struct notifier_block hook = {
		.notifier_call = on_module_change,
		.priority = INT_MAX,
	};

	return register_module_notifier(&hook);
}
core_initcall(watch_modules);

#endif /* CONFIG_MODULES */
