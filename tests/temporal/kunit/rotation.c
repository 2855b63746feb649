// SPDX-License-Identifier: GPL-2.0
/* A rotation closes dead slabs on every CPU, and nothing that may still be used. */

#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/workqueue.h>
#include <asm/apic.h>
#include <asm/nmi.h>

#include "dangling.h"

#define SIZE		256
#define COUNT		64
/* More than there are keys. */
#define ROTATIONS	18

struct census {
	void **objects;
	atomic_t readable;
};

static void count_here(void *data)
{
	struct census *census = data;

	atomic_add(count_readable(census->objects, COUNT), &census->readable);
}

/* Summed over the CPUs. This also puts the objects in each one's TLB. */
static unsigned int readable_anywhere(void **objects)
{
	struct census census = { .objects = objects };

	on_each_cpu(count_here, &census, true);
	return atomic_read(&census.readable);
}

static void dead_slab_is_closed_on_every_cpu(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		void **objects;

		move_to_cpu(test, cpu);
		objects = alloc_many(test, s, COUNT);
		KUNIT_EXPECT_EQ(test, readable_anywhere(objects), COUNT * num_online_cpus());
		free_many(s, objects, COUNT);
		close_dead_slabs(s);
		KUNIT_EXPECT_EQ(test, readable_anywhere(objects), 0);
	}
}

static void closed_slab_stays_closed_as_the_keys_come_round(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	void **stale = alloc_many(test, s, COUNT);

	free_many(s, stale, COUNT);
	for (unsigned int i = 0; i < ROTATIONS; i++) {
		void **newer;

		close_dead_slabs(s);
		newer = alloc_many(test, s, COUNT);
		KUNIT_EXPECT_EQ_MSG(test, readable_anywhere(stale), 0, "after rotation %u", i + 1);
		free_many(s, newer, COUNT);
	}
}

static void returning_cpu_has_caught_up(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "victim", SIZE, 0);
	struct kmem_cache *lasting = test_cache(test, "lasting", SIZE, 0);
	unsigned int cpu = second_cpu(test);
	void **stale = alloc_many(test, s, COUNT), **older = alloc_many(test, lasting, COUNT);
	void **newer;

	KUNIT_EXPECT_EQ(test, readable_anywhere(stale), COUNT * num_online_cpus());
	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	free_many(s, stale, COUNT);
	close_dead_slabs(s);
	newer = alloc_many(test, s, COUNT);
	KUNIT_ASSERT_EQ(test, add_cpu(cpu), 0);

	KUNIT_EXPECT_EQ(test, readable_anywhere(stale), 0);
	KUNIT_EXPECT_EQ(test, readable_anywhere(older), COUNT * num_online_cpus());
	KUNIT_EXPECT_EQ(test, readable_anywhere(newer), COUNT * num_online_cpus());
	free_many(lasting, older, COUNT);
	free_many(s, newer, COUNT);
}

/* Objects from before each rotation, which hold their own addresses. */
static struct watch {
	void **objects[ROTATIONS];
	unsigned int count;
	atomic_t failures;
} watch;

struct watcher {
	struct hrtimer timer;
	unsigned int nmis;
};

static DEFINE_PER_CPU(struct watcher, watchers);

static void read_watched(void)
{
	/* Pairs with the release in live_objects_stay_reachable(). */
	unsigned int count = smp_load_acquire(&watch.count);

	for (unsigned int i = 0; i < count; i++) {
		void *seen;

		if (copy_from_kernel_nofault(&seen, watch.objects[i], sizeof(seen)) ||
		    seen != watch.objects[i])
			atomic_inc(&watch.failures);
	}
}

static int on_nmi(unsigned int kind, struct pt_regs *regs)
{
	read_watched();
	this_cpu_inc(watchers.nmis);
	return NMI_HANDLED;
}

/* The NMIs land wherever the other CPUs are, even with their interrupts off. */
static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	read_watched();
	apic->send_IPI_mask(cpu_online_mask, NMI_VECTOR);
	hrtimer_forward_now(timer, 2 * NSEC_PER_MSEC);
	return HRTIMER_RESTART;
}

static void start_watcher(void *unused)
{
	struct watcher *watcher = this_cpu_ptr(&watchers);

	watcher->nmis = 0;
	hrtimer_init(&watcher->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	watcher->timer.function = on_timer;
	hrtimer_start(&watcher->timer, 0, HRTIMER_MODE_REL_PINNED_HARD);
}

static void live_objects_stay_reachable(struct kunit *test)
{
	struct kmem_cache *s = test_cache(test, "lasting", SIZE, 0);
	const gfp_t gfp = GFP_KERNEL | __GFP_NOFAIL;
	unsigned long before = ironheap_temporal_statistic(IRONHEAP_ROTATIONS);
	unsigned int cpu;

	watch = (struct watch){};
	KUNIT_ASSERT_EQ(test, register_nmi_handler(NMI_LOCAL, on_nmi, 0, "temporal"), 0);
	on_each_cpu(start_watcher, NULL, true);
	for (unsigned int i = 0; i < ROTATIONS; i++) {
		watch.objects[i] = i % 3 ? kmem_cache_alloc(s, gfp) : kmalloc(LARGE, gfp);
		*watch.objects[i] = watch.objects[i];
		/* The object is ready before the handlers count it. */
		smp_store_release(&watch.count, i + 1);
		/* The rest of its slab dies, so that the next object has a new one. */
		for (unsigned int j = 0; j < COUNT; j++)
			kfree(kmem_cache_alloc(s, gfp));
		if (i == ROTATIONS / 2)
			force_scan();
		else
			force_rotation();
	}
	for_each_online_cpu(cpu)
		hrtimer_cancel(&per_cpu(watchers, cpu).timer);
	msleep(20);
	unregister_nmi_handler(NMI_LOCAL, "temporal");

	for_each_online_cpu(cpu)
		KUNIT_EXPECT_GT(test, per_cpu(watchers, cpu).nmis, 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&watch.failures), 0);
	KUNIT_EXPECT_GE(test, ironheap_temporal_statistic(IRONHEAP_ROTATIONS) - before, ROTATIONS);
	kfree_bulk(ROTATIONS, (void **)watch.objects);
}

static struct kmem_cache *typesafe;

static void close_typesafe(struct work_struct *work)
{
	close_dead_slabs(typesafe);
	close_dead_slabs(typesafe);
}

static bool is_intact(const void *object)
{
	u8 bytes[SIZE];

	return !copy_from_kernel_nofault(bytes, object, SIZE) && !memchr_inv(bytes, 0x5a, SIZE);
}

static void typesafe_slab_stays_open_for_its_readers(struct kunit *test)
{
	static DECLARE_WORK(closer, close_typesafe);
	unsigned int other = second_cpu(test);
	unsigned long deadline;
	size_t lost = 0;
	void **objects;

	move_to_cpu(test, 0);
	typesafe = test_cache(test, "typesafe", SIZE, SLAB_TYPESAFE_BY_RCU);
	objects = alloc_many(test, typesafe, COUNT);
	for (size_t i = 0; i < COUNT; i++)
		memset(objects[i], 0x5a, SIZE);
	/* The grace period that counts begins at the last free, not at an earlier one. */
	free_many(typesafe, objects + 1, COUNT - 1);
	force_rotation();
	synchronize_rcu();

	rcu_read_lock();
	kmem_cache_free(typesafe, objects[0]);
	schedule_work_on(other, &closer);
	/* The rotations may be waiting for this reader. */
	deadline = jiffies + HZ / 2;
	while (work_busy(&closer) && time_before(jiffies, deadline))
		lost += !is_intact(objects[0]);
	lost += !is_intact(objects[0]);
	rcu_read_unlock();
	flush_work(&closer);
	KUNIT_EXPECT_EQ(test, lost, 0);

	finish_deferred_frees();
	KUNIT_EXPECT_EQ(test, count_readable(objects, COUNT), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(dead_slab_is_closed_on_every_cpu),
	KUNIT_CASE(closed_slab_stays_closed_as_the_keys_come_round),
	KUNIT_CASE_SLOW(returning_cpu_has_caught_up),
	KUNIT_CASE(live_objects_stay_reachable),
	KUNIT_CASE(typesafe_slab_stays_open_for_its_readers),
	{}
};

IRONHEAP_SUITE(temporal_rotation, cases);
