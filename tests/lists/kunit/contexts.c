// SPDX-License-Identifier: GPL-2.0
/* Lists beside interrupts and other CPUs, and the memory that they take. */

#include <linux/hrtimer.h>
#include <linux/prandom.h>
#include <linux/workqueue.h>

#include "../../lists/glue.h"
#include "fixture.h"

/* Enough that the few magazines of other tasks' lists do not count. */
#define MANY		12000
#define OTHERS		100
#define ROUNDS		300

static struct ironheap_lists_usage usage(void)
{
	struct ironheap_lists_usage usage;

	/* Retired magazines take up to two grace periods, and then their pages as many. */
	for (int i = 0; i < 4; i++)
		rcu_barrier();
	ironheap_lists_get_usage(&usage);
	return usage;
}

static void sparse_magazines_merge_and_pages_go_back(struct kunit *test)
{
	struct ilist_node *nodes = kunit_kcalloc(test, MANY, sizeof(*nodes), GFP_KERNEL);
	struct ironheap_lists_usage before = usage(), now;
	struct rnd_state random;
	size_t left = MANY;

	KUNIT_ASSERT_NOT_NULL(test, nodes);
	for (size_t i = 0; i < MANY; i++) {
		INIT_ILIST_NODE(&nodes[i]);
		KUNIT_EXPECT_EQ(test, ilist_reserve(&nodes[i], GFP_KERNEL), 0);
		ilist_add_tail(&nodes[i], ONE);
	}
	KUNIT_EXPECT_GT(test, usage().pages, before.pages + 20);

	prandom_seed_state(&random, 1);
	for (size_t i = 0; i < MANY; i++) {
		if (prandom_u32_state(&random) % 4)
			left -= ilist_del(&nodes[i], ONE);
	}
	now = usage();
	KUNIT_EXPECT_LE(test, (now.listed - before.listed) * now.pages * PAGE_SIZE / now.magazines,
			left * (32 - sizeof(*nodes)));

	ilist_clear(ONE);
	now = usage();
	KUNIT_EXPECT_LE(test, now.listed + now.reserved, before.listed + before.reserved + OTHERS);
	KUNIT_EXPECT_LE(test, now.pages, before.pages + 12);
}

/* Fills and empties a list of its own, so that magazines come and go. */
struct churner {
	struct hrtimer timer;
	struct ilist_head head;
	struct item *items;
	unsigned int rounds, failures;
};

static void churn(struct churner *churner)
{
	struct item *item, *next, *expected = churner->items;

	for (int i = 0; i < 8; i++)
		churner->failures += !ilist_add_tail(&churner->items[i].link, &churner->head);
	ilist_for_each_entry_safe(item, next, &churner->head, link)
		churner->failures += item != expected++ || !ilist_del(&item->link, &churner->head);
	WRITE_ONCE(churner->rounds, churner->rounds + 1);
}

static enum hrtimer_restart churn_in_interrupt(struct hrtimer *timer)
{
	struct churner *churner = container_of(timer, struct churner, timer);

	churn(churner);
	hrtimer_forward_now(timer, NSEC_PER_MSEC);
	return churner->rounds < ROUNDS ? HRTIMER_RESTART : HRTIMER_NORESTART;
}

static void interrupts_share_a_cpu_with_a_task(struct kunit *test)
{
	static const enum hrtimer_mode modes[] = {
		HRTIMER_MODE_REL_PINNED_HARD, HRTIMER_MODE_REL_PINNED_SOFT
	};
	struct churner *churners = kunit_kcalloc(test, 3, sizeof(*churners), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, churners);
	for (int i = 0; i < 3; i++) {
		INIT_ILIST_HEAD(&churners[i].head);
		churners[i].items = ITEM('a' + 8 * i);
	}
	migrate_disable();
	for (int i = 0; i < 2; i++) {
		hrtimer_init(&churners[i].timer, CLOCK_MONOTONIC, modes[i]);
		churners[i].timer.function = churn_in_interrupt;
		hrtimer_start(&churners[i].timer, NSEC_PER_MSEC, modes[i]);
	}
	while (READ_ONCE(churners[0].rounds) < ROUNDS || READ_ONCE(churners[1].rounds) < ROUNDS) {
		churn(&churners[2]);
		cond_resched();
	}
	migrate_enable();

	for (int i = 0; i < 2; i++)
		hrtimer_cancel(&churners[i].timer);
	for (int i = 0; i < 3; i++)
		KUNIT_EXPECT_EQ(test, churners[i].failures, 0);
}

/* 'a' to 'm' stay on the list, while the rest come and go between them. */
#define LAST_CONSTANT 'm'

struct reader {
	struct work_struct work;
	struct ilist_head *head;
	unsigned int walks, failures;
	bool stop;
};

static void read_until_stopped(struct work_struct *work)
{
	struct reader *reader = container_of(work, struct reader, work);
	struct item *item;

	while (!READ_ONCE(reader->stop)) {
		char expected = 'a';

		rcu_read_lock();
		ilist_for_each_entry_rcu(item, reader->head, link) {
			if (item->name <= LAST_CONSTANT)
				reader->failures += item->name != expected++;
		}
		rcu_read_unlock();
		reader->failures += expected != LAST_CONSTANT + 1;
		WRITE_ONCE(reader->walks, reader->walks + 1);
		cond_resched();
	}
}

static void reader_on_another_cpu(struct kunit *test)
{
	struct reader reader = { .head = ONE };
	struct rnd_state random;

	if (num_online_cpus() < 2)
		kunit_skip(test, "needs two CPUs");
	for (char name = 'a'; name <= LAST_CONSTANT; name++) {
		KUNIT_ASSERT_EQ(test, ilist_reserve_rcu(NODE(name), GFP_KERNEL), 0);
		ilist_add_tail_rcu(NODE(name), ONE);
	}

	migrate_disable();
	INIT_WORK_ONSTACK(&reader.work, read_until_stopped);
	queue_work_on(cpumask_any_but(cpu_online_mask, smp_processor_id()), system_long_wq,
		      &reader.work);
	prandom_seed_state(&random, 2);
	for (int i = 0; i < 100 * ROUNDS || READ_ONCE(reader.walks) < ROUNDS; i++) {
		struct ilist_node *node = NODE(LAST_CONSTANT + 1 + prandom_u32_state(&random) % 13);
		struct ilist_node *at = NODE('a' + prandom_u32_state(&random) % 13);

		if (ilist_linked(node))
			ilist_del_rcu(node, ONE);
		else if (!ilist_reserve_rcu(node, GFP_KERNEL))
			ilist_add_before_rcu(node, at, ONE);
		cond_resched();
	}
	WRITE_ONCE(reader.stop, true);
	migrate_enable();
	flush_work(&reader.work);
	destroy_work_on_stack(&reader.work);

	KUNIT_EXPECT_EQ(test, reader.failures, 0);
	KUNIT_EXPECT_EQ(test, usage().retired, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(sparse_magazines_merge_and_pages_go_back),
	KUNIT_CASE_SLOW(interrupts_share_a_cpu_with_a_task),
	KUNIT_CASE_SLOW(reader_on_another_cpu),
	{}
};

LISTS_SUITE(ilist_contexts, cases);
