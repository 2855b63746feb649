// SPDX-License-Identifier: GPL-2.0
/* The kinds of memory in which a test can leave a pointer for the scan to find. */

#include <linux/ilist.h>
#include <linux/ksmap.h>
#include <linux/kthread.h>
#include <linux/percpu.h>
#include <linux/utsname.h>
#include <linux/vmalloc.h>

#include "dangling.h"
#include "places.h"

#define BYTES	(POINTERS * sizeof(void *))

void keep_in_array(void *store, unsigned int i, void *object)
{
	WRITE_ONCE(((void **)store)[i], object);
}

static void keep_interior(void *store, unsigned int i, void *object)
{
	keep_in_array(store, i, object ? object + 99 : NULL);
}

/* Makes sure of @store, and has @release called on it when the case ends. */
static void *until_the_end(struct kunit *test, void *store, kunit_action_t *release)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, store);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, release, store), 0);
	return store;
}

KUNIT_DEFINE_ACTION_WRAPPER(release_object, kfree, const void *);
KUNIT_DEFINE_ACTION_WRAPPER(release_area, vfree, const void *);
KUNIT_DEFINE_ACTION_WRAPPER(stop_thread, kthread_stop, struct task_struct *);

/* The kernel has no static data to lend, but for the unused end of a short string. */
static void *open_kernel_data(struct kunit *test)
{
	char *name = init_uts_ns.name.domainname;
	char *spare = PTR_ALIGN(name + strlen(name) + 1, sizeof(void *));

	KUNIT_ASSERT_LT(test, spare + BYTES - name, sizeof(init_uts_ns.name.domainname));
	return spare;
}

static void *open_module_data(struct kunit *test)
{
	static void *pointers[POINTERS];

	return pointers;
}

static DEFINE_PER_CPU(unsigned long, static_pointers[POINTERS]);

static void *open_static_percpu(struct kunit *test)
{
	return per_cpu_ptr(&static_pointers, cpumask_last(cpu_possible_mask));
}

static void release_percpu(void *area)
{
	free_percpu((void __percpu __force *)area);
}

static void *open_dynamic_percpu(struct kunit *test)
{
	/* More than the first chunk has to spare, so that it comes from a later one. */
	void __percpu *area = __alloc_percpu(PCPU_MIN_UNIT_SIZE, sizeof(void *));

	until_the_end(test, (void __force *)area, release_percpu);
	return per_cpu_ptr(area, cpumask_last(cpu_possible_mask));
}

struct sleeper {
	struct completion ready;
	void **pointers;
};

static int lend_stack(void *data)
{
	struct sleeper *sleeper = data;
	void *pointers[POINTERS] = {};

	sleeper->pointers = pointers;
	complete(&sleeper->ready);
	for (;;) {
		set_current_state(TASK_IDLE);
		if (kthread_should_stop())
			break;
		schedule();
	}
	__set_current_state(TASK_RUNNING);
	return 0;
}

static void *open_stack(struct kunit *test)
{
	static struct sleeper sleeper;

	init_completion(&sleeper.ready);
	until_the_end(test, kthread_run(lend_stack, &sleeper, "temporal-test"), stop_thread);
	wait_for_completion(&sleeper.ready);
	return sleeper.pointers;
}

static void *open_vmalloc(struct kunit *test)
{
	return until_the_end(test, vzalloc(2 * PAGE_SIZE), release_area) + PAGE_SIZE;
}

#define RAW_ORDER	3

static void release_pages_at(void *first)
{
	__free_pages(first, RAW_ORDER);
}

/* Not a compound page, so that only the first of them has a reference count. */
static void *open_struct_pages(struct kunit *test)
{
	return until_the_end(test, alloc_pages(GFP_KERNEL | __GFP_ZERO, RAW_ORDER),
			     release_pages_at);
}

static void keep_in_struct_page(void *store, unsigned int i, void *object)
{
	set_page_private((struct page *)store + i, (unsigned long)object);
}

static void *open_raw_page(struct kunit *test)
{
	return page_address(open_struct_pages(test));
}

static void *open_later_raw_page(struct kunit *test)
{
	return open_raw_page(test) + (PAGE_SIZE << RAW_ORDER) - BYTES;
}

static void *object_of(struct kunit *test, struct kmem_cache *s)
{
	return until_the_end(test, kmem_cache_zalloc(s, GFP_KERNEL), release_object);
}

static void *open_object(struct kunit *test)
{
	return object_of(test, test_cache(test, "holder", BYTES, 0));
}

static void *open_small_user_window(struct kunit *test)
{
	struct kmem_cache_args args = { .useroffset = 64, .usersize = 64 };

	return object_of(test, test_cache_args(test, "small-window", 256, &args, 0)) + 64;
}

static void *open_beside_user_window(struct kunit *test)
{
	struct kmem_cache_args args = { .usersize = 128 };

	return object_of(test, test_cache_args(test, "large-window", 256, &args, 0)) + 128;
}

static void *open_kmalloc(struct kunit *test)
{
	return until_the_end(test, kzalloc(SZ_1K, GFP_KERNEL), release_object) + SZ_1K - BYTES;
}

static void *open_large_kmalloc(struct kunit *test)
{
	return until_the_end(test, kzalloc(LARGE, GFP_KERNEL), release_object) + LARGE - BYTES;
}

#ifdef CONFIG_IRONHEAP_KSMAP
static struct kmem_cache *protected_cache;

static void release_protected(void *object)
{
	kmem_cache_free(protected_cache, object);
}

static void *open_protected(struct kunit *test)
{
	protected_cache = test_cache(test, "protected-holder", BYTES, SLAB_KSMAP);
	return until_the_end(test, kmem_cache_zalloc(protected_cache, GFP_KERNEL),
			     release_protected);
}

static void keep_in_protected(void *store, unsigned int i, void *object)
{
	WARN_ON(ksmap_write(protected_cache, (void **)store + i, &object, sizeof(object)));
}
#endif

#ifdef CONFIG_IRONHEAP_LISTS
/* Emptying the list would write to its freed entries, so its magazines are leaked. */
static void *open_list(struct kunit *test)
{
	static struct ilist_head head;

	INIT_ILIST_HEAD(&head);
	return &head;
}

static void keep_on_list(void *head, unsigned int i, void *object)
{
	if (!object)
		return;
	INIT_ILIST_NODE(object);
	WARN_ON(ilist_reserve(object, GFP_KERNEL) || !ilist_add_tail(object, head));
}
#endif

const struct place places[] = {
	{ "the kernel's data", open_kernel_data, keep_in_array },
	{ "a module's data", open_module_data, keep_in_array },
	{ "static per-CPU data", open_static_percpu, keep_in_array },
	{ "dynamic per-CPU data", open_dynamic_percpu, keep_in_array },
	{ "a sleeping task's stack", open_stack, keep_in_array },
	{ "vmalloc", open_vmalloc, keep_in_array },
	{ "struct page", open_struct_pages, keep_in_struct_page },
	{ "a raw page", open_raw_page, keep_in_array },
	{ "the last of a block of raw pages", open_later_raw_page, keep_in_array },
	{ "a live object", open_object, keep_in_array },
	{ "a small usercopy window", open_small_user_window, keep_in_array },
	{ "the word after a large usercopy window", open_beside_user_window, keep_in_array },
	{ "kmalloc", open_kmalloc, keep_in_array },
	{ "kmalloc, pointing into the object", open_kmalloc, keep_interior },
	{ "large kmalloc", open_large_kmalloc, keep_in_array },
#ifdef CONFIG_IRONHEAP_KSMAP
	{ "a protected object", open_protected, keep_in_protected },
#endif
#ifdef CONFIG_IRONHEAP_LISTS
	{ "a list's magazine", open_list, keep_on_list, .for_good = true },
#endif
	{}
};

static_assert(ARRAY_SIZE(places) <= MAX_PLACES);
static_assert(POINTERS <= 1 << RAW_ORDER);
