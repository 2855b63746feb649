// SPDX-License-Identifier: GPL-2.0
/*
 * The only pointer to a dead object is found, however it moves while the scan runs.
 *
 * There is one pointer in each of many spots, in every kind of memory. Threads on all CPUs
 * keep swapping the one that they have in a register for that in a random spot. The test
 * itself knows the victims only in hidden form.
 *
 * A scan that reads each page once sees one pointer in each spot, so for each that it
 * meets twice it misses another. For that, the pointers must be dealt anew while it has
 * read some spots and not the rest. So the spots lie megabytes apart, and the dealers are
 * real-time threads, to which it gives way after each batch of pages.
 */

#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/moduleparam.h>
#include <linux/prandom.h>
#include <linux/vmalloc.h>

#include "dangling.h"
#include "places.h"

#define SIZE		256
#define FIELD_BYTES	SZ_8M
#define FIELD_SPOTS	32
#define MAX_SPOTS	(MAX_PLACES * POINTERS + FIELD_SPOTS)
#define DEALS_IN_A_SCAN	256

static unsigned int racing_scans = 2;
module_param(racing_scans, uint, 0400);

/* Each CPU has two. A runner hardly ever sleeps, so that a pause finds a register in use. */
struct mover {
	struct race *race;
	struct task_struct *thread;
	bool is_dealer;
	unsigned long turns;
	/* Where it leaves its last pointer. */
	void *hand;
};

struct race {
	struct kmem_cache *slots;
	struct chain survivors;
	unsigned int count;
	void **spots[MAX_SPOTS];
	/* Hidden. Dead slots have the even numbers, and closed slabs the odd ones. */
	unsigned long victims[MAX_SPOTS];
	unsigned int lost_slots, lost_slabs;
	unsigned long nap_us;
	struct mover movers[];
};

#define for_each_mover(mover, race) \
	for (struct mover *mover = (race)->movers; mover < (race)->movers + 2 * nr_cpu_ids; mover++)

static int move_pointers(void *data)
{
	struct mover *mover = data;
	const struct race *race = mover->race;
	u32 random = get_random_u32();
	void *hand = NULL;

	while (!kthread_should_stop()) {
		for (unsigned int swaps = mover->is_dealer ? race->count : 1; swaps; swaps--) {
			random = next_pseudo_random32(random);
			hand = xchg(race->spots[reciprocal_scale(random, race->count)], hand);
		}
		mover->turns++;
		if (mover->is_dealer)
			usleep_range(race->nap_us, 2 * race->nap_us);
		/* With this, an emulator that has one thread goes on to the next CPU. */
		cpu_relax();
		cond_resched();
	}
	mover->hand = hand;
	return 0;
}

static void start_movers(struct kunit *test, struct race *race)
{
	for_each_mover(mover, race) {
		unsigned int number = mover - race->movers;
		struct task_struct *thread;

		if (!cpu_online(number / 2))
			continue;
		mover->race = race;
		mover->is_dealer = number % 2;
		thread = kthread_run_on_cpu(move_pointers, mover, number / 2, "temporal-test/%u");
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, thread);
		mover->thread = thread;
		if (mover->is_dealer)
			sched_set_fifo(thread);
		else
			set_user_nice(thread, MAX_NICE);
	}
}

static void stop_movers(struct race *race)
{
	for_each_mover(mover, race) {
		if (mover->thread)
			kthread_stop(mover->thread);
		mover->thread = NULL;
	}
}

static void end_race(void *data)
{
	struct race *race = data;

	stop_movers(race);
	for (unsigned int i = 0; i < race->count; i++)
		*race->spots[i] = NULL;
	chain_free(&race->survivors);
}

KUNIT_DEFINE_ACTION_WRAPPER(release_field, vfree, const void *);

static void find_spots(struct kunit *test, struct race *race)
{
	void *field = vzalloc(FIELD_BYTES);

	KUNIT_ASSERT_NOT_NULL(test, field);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, release_field, field), 0);
	for (unsigned int i = 0; i < FIELD_SPOTS; i++)
		race->spots[race->count++] = field + i * (FIELD_BYTES / FIELD_SPOTS);

	for (const struct place *place = places; place->name; place++) {
		void **words = place->keep == keep_in_array ? place->open(test) : NULL;

		for (unsigned int i = 0; words && i < POINTERS; i++)
			race->spots[race->count++] = &words[i];
	}
}

static void make_victims(struct kunit *test, struct race *race)
{
	struct kmem_cache *slabs = test_cache(test, "closed", SIZE, SLAB_NOLEAKTRACE);

	for (unsigned int i = 0; i < race->count; i++) {
		void *victim = must_alloc(test, i % 2 ? slabs : race->slots);

		race->victims[i] = hide(victim);
		WRITE_ONCE(*race->spots[i], victim);
		if (i % 2 == 0)
			chain_push(&race->survivors, must_alloc(test, race->slots));
		kfree(victim);
		if (i % 2)
			kmem_cache_shrink(slabs);
	}
}

/* It takes every free slot, which it has done once the cache must grow. */
static void count_losses(struct kunit *test, struct race *race)
{
	unsigned long slabs = usage_of(race->slots).num_slabs;
	size_t more = leftover_allocations(race->slots);

	while (usage_of(race->slots).num_slabs <= slabs || more--) {
		unsigned long object = hide(must_alloc(test, race->slots));

		for (unsigned int i = 0; i < race->count; i += 2)
			race->lost_slots += object == race->victims[i];
		chain_push(&race->survivors, unhide(object));
	}
	for (unsigned int i = 1; i < race->count; i += 2)
		race->lost_slabs += !ironheap_is_closed_alias(unhide(race->victims[i]));
}

/* While nothing moves, any @scan finds all the pointers. It also sets the dealers' pace. */
static struct race *start_race(struct kunit *test, void (*scan)(void))
{
	struct race *race;
	ktime_t start;

	require_layer(test);
	move_to_cpu(test, cpumask_first(cpu_online_mask));
	race = kunit_kzalloc(test, struct_size(race, movers, 2 * nr_cpu_ids), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, race);
	race->slots = test_cache(test, "victim", SIZE, SLAB_NOLEAKTRACE);
	race->survivors = (struct chain)CHAIN(SIZE);
	find_spots(test, race);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, end_race, race), 0);
	make_victims(test, race);

	start = ktime_get();
	scan();
	race->nap_us = max_t(s64, ktime_us_delta(ktime_get(), start) / DEALS_IN_A_SCAN, 50);
	count_losses(test, race);
	KUNIT_ASSERT_EQ_MSG(test, race->lost_slots + race->lost_slabs, 0, "while nothing moved");
	start_movers(test, race);
	return race;
}

static void moving_pointers_are_found(struct kunit *test)
{
	struct race *race = start_race(test, temporal_scan);

	for (unsigned int i = 0; i < racing_scans; i++) {
		temporal_scan();
		count_losses(test, race);
	}
	stop_movers(race);
	KUNIT_EXPECT_EQ(test, race->lost_slots, 0);
	KUNIT_EXPECT_EQ(test, race->lost_slabs, 0);
	for_each_mover(mover, race) {
		if (mover->is_dealer)
			KUNIT_EXPECT_GT(test, mover->turns, racing_scans);
	}
}

/* The control. One scan is expected to lose a third of them. */
static void moving_pointers_are_lost_without_tracking(struct kunit *test)
{
	struct race *race = start_race(test, temporal_scan_untracked);

	for (int tries = 0; tries < 4 && !(race->lost_slots && race->lost_slabs); tries++) {
		temporal_scan_untracked();
		count_losses(test, race);
	}
	kunit_info(test, "of %u, it lost %u slots and %u slabs\n", race->count, race->lost_slots,
		   race->lost_slabs);
	KUNIT_EXPECT_GT(test, race->lost_slots, 0);
	KUNIT_EXPECT_GT(test, race->lost_slabs, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(moving_pointers_are_found),
	KUNIT_CASE_SLOW(moving_pointers_are_lost_without_tracking),
	{}
};

IRONHEAP_SUITE(temporal_races, cases);
