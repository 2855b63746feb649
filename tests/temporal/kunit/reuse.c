// SPDX-License-Identifier: GPL-2.0
/* Whatever takes the place of a freed object, the old pointer does not reach it. */

#include <linux/delay.h>
#include <linux/kthread.h>

#include "dangling.h"

#define OLD	0x01d01d01d01d01d0UL
#define NEW	0x2e22e22e22e22e22UL

/* How much is freed under the stale pointers. */
#define BYTES	SZ_512K
/* At once, after a rotation, after a scan, and after one more rotation. */
#define STAGES	4

enum kind { CACHE, OTHER_CACHE, RAW_PAGES, LARGE_KMALLOC };

static const struct succession {
	const char *name;
	enum kind old, new;
} successions[] = {
	{ "an object of the same cache", CACHE, CACHE },
	{ "an object of another cache", CACHE, OTHER_CACHE },
	{ "raw pages", CACHE, RAW_PAGES },
	{ "large kmalloc", CACHE, LARGE_KMALLOC },
	{ "large kmalloc after large kmalloc", LARGE_KMALLOC, LARGE_KMALLOC },
	{ "an object after large kmalloc", LARGE_KMALLOC, CACHE },
};

KUNIT_ARRAY_PARAM_DESC(succession, successions, name);

/* All kinds take blocks of one order, so that the page allocator passes them on. */
struct sources {
	struct kmem_cache *caches[OTHER_CACHE + 1];
	unsigned int order;
};

static size_t size_of(const struct sources *sources, enum kind kind)
{
	return kind <= OTHER_CACHE ? PAGE_SIZE : PAGE_SIZE << sources->order;
}

/* Each of its pages begins with @stamp. */
static void *take(struct kunit *test, const struct sources *sources, enum kind kind,
		  unsigned long stamp)
{
	size_t size = size_of(sources, kind);
	void *block;

	if (kind == RAW_PAGES)
		block = (void *)__get_free_pages(GFP_KERNEL, sources->order);
	else if (kind == LARGE_KMALLOC)
		block = kmalloc(size, GFP_KERNEL);
	else
		block = kmem_cache_alloc(sources->caches[kind], GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, block);
	for (size_t offset = 0; offset < size; offset += PAGE_SIZE)
		WRITE_ONCE(*(unsigned long *)(block + offset), stamp);
	return block;
}

static void give_back(const struct sources *sources, enum kind kind, void *block)
{
	if (kind == RAW_PAGES)
		free_pages((unsigned long)block, sources->order);
	else
		kfree(block);
}

static bool faults_or_is_its_own(const void *stale)
{
	unsigned long word;

	if (copy_from_kernel_nofault(&word, stale, sizeof(word)))
		return true;
	return word == (temporal_enabled() || want_init_on_free() ? 0 : OLD);
}

static void stale_pointer_does_not_reach(struct kunit *test)
{
	const struct succession *succession = test->param_value;
	struct sources sources = {
		.caches[CACHE] = test_cache(test, "victim", PAGE_SIZE, 0),
		.caches[OTHER_CACHE] = test_cache(test, "other", PAGE_SIZE, 0),
	};
	size_t count, reached = 0, succeeded = 0;
	void **stale, **direct, *block;
	unsigned int cpu;

	sources.order = max_t(int, usage_of(sources.caches[CACHE]).cache_order, get_order(LARGE));
	force_rotation();

	count = BYTES / size_of(&sources, succession->old);
	stale = kunit_kcalloc(test, count, sizeof(*stale), GFP_KERNEL);
	direct = kunit_kcalloc(test, count, sizeof(*direct), GFP_KERNEL);
	KUNIT_ASSERT_TRUE(test, stale && direct);
	for (size_t i = 0; i < count; i++) {
		stale[i] = take(test, &sources, succession->old, OLD);
		direct[i] = direct_address(stale[i]);
	}
	for (size_t i = 0; i < count; i++)
		give_back(&sources, succession->old, stale[i]);

	for (unsigned int stage = 1; stage <= STAGES; stage++) {
		struct chain newer = CHAIN(size_of(&sources, succession->new));

		/* Free pages wait on the CPU that freed them. */
		for_each_online_cpu(cpu) {
			move_to_cpu(test, cpu);
			for (size_t i = 0; i < 2 * stage * BYTES / newer.size; i++)
				chain_push(&newer, take(test, &sources, succession->new, NEW));
		}
		for (size_t i = 0; i < count; i++) {
			unsigned long word = 0;

			reached += !faults_or_is_its_own(stale[i]);
			copy_from_kernel_nofault(&word, direct[i], sizeof(word));
			succeeded += word == NEW;
		}
		while ((block = chain_pop(&newer)))
			give_back(&sources, succession->new, block);

		kmem_cache_shrink(sources.caches[OTHER_CACHE]);
		close_dead_slabs(sources.caches[CACHE]);
		if (stage == 2)
			force_scan();
	}
	KUNIT_EXPECT_EQ(test, reached, 0);
	KUNIT_EXPECT_GT_MSG(test, succeeded, 0, "nothing newer took the same memory");
}

#define TASKS	16

/* The thread is stopped before it starts. */
static int never_runs(void *unused)
{
	return 0;
}

static struct task_struct *new_task(struct kunit *test)
{
	struct task_struct *task = kthread_create(never_runs, NULL, "temporal-test");

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, task);
	return task;
}

static void wait_until_freed(struct kunit *test, const void *object)
{
	for (int tries = 0; tries < 500 && ksize(object); tries++)
		msleep(20);
	KUNIT_EXPECT_EQ(test, ksize(object), 0);
}

static void dead_task_is_not_replaced(struct kunit *test)
{
	struct task_struct *stale[TASKS], *newer[2 * TASKS];
	size_t replaced = 0;

	for (size_t i = 0; i < TASKS; i++)
		stale[i] = new_task(test);
	for (size_t i = 0; i < TASKS; i++)
		kthread_stop(stale[i]);
	for (size_t i = 0; i < TASKS; i++)
		wait_until_freed(test, stale[i]);
	force_scan();

	for (size_t i = 0; i < ARRAY_SIZE(newer); i++) {
		newer[i] = new_task(test);
		for (size_t j = 0; j < TASKS; j++)
			replaced += newer[i] == stale[j];
	}
	for (size_t i = 0; i < ARRAY_SIZE(newer); i++)
		kthread_stop(newer[i]);
	KUNIT_EXPECT_EQ(test, replaced, 0);
	KUNIT_EXPECT_TRUE(test, ironheap_is_alias((unsigned long)stale[0]));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(stale_pointer_does_not_reach, succession_gen_params),
	KUNIT_CASE(dead_task_is_not_replaced),
	{}
};

IRONHEAP_SUITE(temporal_reuse, cases);
