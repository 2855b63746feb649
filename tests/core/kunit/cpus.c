// SPDX-License-Identifier: GPL-2.0
/* Several CPUs, interrupts, and CPU hot-plug. */

#include <linux/cpu.h>
#include <linux/hrtimer.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "fixture.h"

#define SLOTS 512
#define STEPS 100000

/*
 * Objects that every CPU and interrupt handler swaps with its own. Each holds
 * its own address while it is live, which shows one that has two owners.
 */
struct exchange {
	struct kmem_cache *cache;
	void *slots[SLOTS];
	atomic_t clashes;
	atomic_t interrupts;
};

struct trader {
	struct exchange *exchange;
	struct work_struct work;
	struct hrtimer timer;
};

static void trade(struct exchange *exchange, unsigned int slot, bool keep)
{
	void **object = keep ? kmem_cache_alloc(exchange->cache, GFP_ATOMIC) : NULL;

	if (object && xchg(object, object) == object)
		atomic_inc(&exchange->clashes);
	object = xchg(&exchange->slots[slot % SLOTS], object);
	if (!object)
		return;
	if (xchg(object, NULL) != object)
		atomic_inc(&exchange->clashes);
	kmem_cache_free(exchange->cache, object);
}

static enum hrtimer_restart trade_in_interrupt(struct hrtimer *timer)
{
	struct exchange *exchange = container_of(timer, struct trader, timer)->exchange;
	unsigned int count = atomic_inc_return(&exchange->interrupts);

	trade(exchange, count * 7, true);
	trade(exchange, count * 13, count % 2);
	hrtimer_forward_now(timer, 500 * NSEC_PER_USEC);
	return HRTIMER_RESTART;
}

static void trade_in_task(struct work_struct *work)
{
	struct trader *trader = container_of(work, struct trader, work);

	hrtimer_start(&trader->timer, 0, HRTIMER_MODE_REL_PINNED_HARD);
	/* Long runs of filling and emptying, so that sheaves refill and flush. */
	for (unsigned int step = 0; step < STEPS; step++) {
		trade(trader->exchange, step, step / SLOTS % 2);
		cond_resched();
	}
	hrtimer_cancel(&trader->timer);
}

static void clear_mark(void *object)
{
	*(void **)object = NULL;
}

static void no_object_has_two_owners(struct kunit *test)
{
	struct exchange *exchange = kunit_kzalloc(test, sizeof(*exchange), GFP_KERNEL);
	struct trader *traders = kunit_kcalloc(test, nr_cpu_ids, sizeof(*traders), GFP_KERNEL);
	struct kmem_cache_args args = { .ctor = clear_mark };
	unsigned int cpu;

	KUNIT_ASSERT_NOT_NULL(test, exchange);
	KUNIT_ASSERT_NOT_NULL(test, traders);
	exchange->cache = test_cache_args(test, "traded", 512, &args, SLAB_NOLEAKTRACE);
	for_each_online_cpu(cpu) {
		traders[cpu].exchange = exchange;
		hrtimer_init(&traders[cpu].timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
		traders[cpu].timer.function = trade_in_interrupt;
		INIT_WORK(&traders[cpu].work, trade_in_task);
		schedule_work_on(cpu, &traders[cpu].work);
	}
	/* Its IPIs land in the middle of the others' fast paths. */
	for (unsigned int i = 0; i < 20; i++)
		kmem_cache_shrink(exchange->cache);
	for_each_online_cpu(cpu)
		flush_work(&traders[cpu].work);

	for (unsigned int slot = 0; slot < SLOTS; slot++)
		trade(exchange, slot, false);
	KUNIT_EXPECT_GT(test, atomic_read(&exchange->interrupts), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&exchange->clashes), 0);
	KUNIT_EXPECT_EQ(test, kmem_cache_shrink(exchange->cache), 0);
}

/* Where freed slots stay dead, one call makes a slab, which other CPUs may empty before the next. */
static void fill_sheaf(void *cache)
{
	for (int i = 0; i < 8 && !ironheap_cache_has_cached_on(cache, smp_processor_id()); i++)
		kmem_cache_free(cache, kmem_cache_alloc(cache, GFP_ATOMIC));
}

static void shrinking_drains_every_cpu(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "spread", 64, 0);
	unsigned int cpu = second_cpu(test);

	on_each_cpu(fill_sheaf, s, true);
	KUNIT_EXPECT_TRUE(test, ironheap_cache_has_cached_on(s, cpu));
	KUNIT_EXPECT_EQ(test, kmem_cache_shrink(s), 0);
}

static void dead_cpu_keeps_nothing(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "stranded", 64, 0);
	unsigned int cpu = second_cpu(test);

	smp_call_function_single(cpu, fill_sheaf, s, true);
	KUNIT_EXPECT_TRUE(test, ironheap_cache_has_cached_on(s, cpu));
	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	KUNIT_EXPECT_EQ(test, kmem_cache_shrink(s), 0);

	KUNIT_ASSERT_EQ(test, add_cpu(cpu), 0);
	smp_call_function_single(cpu, fill_sheaf, s, true);
	KUNIT_EXPECT_TRUE(test, ironheap_cache_has_cached_on(s, cpu));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(no_object_has_two_owners),
	KUNIT_CASE(shrinking_drains_every_cpu),
	KUNIT_CASE_SLOW(dead_cpu_keeps_nothing),
	{}
};

IRONHEAP_SUITE(ironheap_cpus, cases);
