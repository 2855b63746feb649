// SPDX-License-Identifier: GPL-2.0
/* Credentials. Each case runs in a kernel thread of its own, which it may change. */

#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>

#include "protected.h"

#define NOBODY KUIDT_INIT(65534)

static struct cred *nobody(struct kunit *test)
{
	struct cred *cred = prepare_creds();

	KUNIT_ASSERT_NOT_NULL(test, cred);
	cred_set(cred, euid, NOBODY);
	cred_set(cred, cap_effective, CAP_EMPTY_SET);
	return cred;
}

static noinline const struct cred *blamed_read(bool real)
{
	const struct cred *cred = real ? current_real_cred() : current_cred();

	prevent_tail_call_optimization();
	return cred;
}

static noinline void blamed_put(const struct cred *cred)
{
	put_cred(cred);
	prevent_tail_call_optimization();
}

static void drafts_and_groups_are_protected_too(struct kunit *test)
{
	struct group_info *groups;
	struct cred *draft;

	need_ksmap(test);
	groups = groups_alloc(NGROUPS_MAX);
	KUNIT_ASSERT_NOT_NULL(test, groups);
	for (int i = 0; i < NGROUPS_MAX; i++)
		groups->gid[i] = KGIDT_INIT(i + 1);
	draft = nobody(test);
	set_groups(draft, groups);
	groups->gid[0] = GLOBAL_ROOT_GID;
	put_group_info(groups);

	expect_blocked_write(test, "cache cred", &draft->euid);
	expect_blocked_write(test, "cache cred", &draft->usage);
	expect_blocked_write(test, "cache groups-512k", draft->group_info->gid);
	/* It is read-only data, which Linux protects only after built-in suites have run. */
	if (system_state == SYSTEM_RUNNING) {
		expect_blocked_write(test, "no cache", &init_cred.euid);
		expect_blocked_write(test, "no cache", lm_alias(&init_cred.euid));
	}
	expect_blocked_write(test, "cache groups-32", &init_cred.group_info->ngroups);
	KUNIT_EXPECT_EQ(test, draft->group_info->ngroups, NGROUPS_MAX);
	KUNIT_EXPECT_EQ(test, draft->group_info->gid[0].val, 1);
	KUNIT_EXPECT_EQ(test, draft->group_info->gid[NGROUPS_MAX - 1].val, NGROUPS_MAX);
	abort_creds(draft);
}

static void a_replaced_pointer_is_put_right(struct kunit *test)
{
	const struct cred *own;

	need_ksmap(test);
	commit_creds(nobody(test));
	own = current_cred();

	RCU_INIT_POINTER(current->cred, &init_cred);
	KUNIT_EXPECT_PTR_EQ(test, blamed_read(false), own);
	expect_report(test, "forged credentials in no cache: the task's cred was replaced",
		      &init_cred, "blamed_read");
	RCU_INIT_POINTER(current->real_cred, &init_cred);
	KUNIT_EXPECT_PTR_EQ(test, blamed_read(true), own);
	expect_report(test, "forged credentials in no cache: the task's real_cred was replaced",
		      &init_cred, "blamed_read");
	KUNIT_EXPECT_FALSE(test, capable(CAP_SYS_ADMIN));
}

static void a_borrowed_record_grants_nothing(struct kunit *test)
{
	need_ksmap(test);
	commit_creds(nobody(test));

	current->ksmap_record = init_task.ksmap_record;
	RCU_INIT_POINTER(current->cred, &init_cred);
	KUNIT_EXPECT_FALSE(test, capable(CAP_SYS_ADMIN));
	KUNIT_EXPECT_EQ(test, claim_reports(), 2);
}

static void an_extra_put_frees_nothing_that_a_task_has(struct kunit *test)
{
	const struct cred *own;

	need_ksmap(test);
	commit_creds(nobody(test));
	own = current_cred();
	/* A task has two references, and nfsd drops one of them on purpose. */
	put_cred(own);
	blamed_put(own);
	expect_report(test, "bad reference count in cache cred", own, "blamed_put");
	get_cred(own);
	blamed_put((void *)own + 8);
	expect_report(test, "forged credentials in cache cred: they are not live",
		      (void *)own + 8, "blamed_put");
	KUNIT_EXPECT_TRUE(test, uid_eq(own->euid, NOBODY));
	put_cred(get_cred(own));
}

static void an_overwritten_count_frees_nothing(struct kunit *test)
{
	struct cred *cred;
	unsigned long *count, right;

	need_ksmap(test);
	cred = nobody(test);
	get_cred(cred);
	count = &container_of(cred, struct ksmap_cred, cred)->count->coded;
	right = *count;
	for (unsigned long wrong = 0; wrong < 3; wrong++) {
		WRITE_ONCE(*count, wrong);
		blamed_put(cred);
		expect_report(test, "bad reference count in cache cred", cred, "blamed_put");
	}
	WRITE_ONCE(*count, right);
	rcu_barrier();
	KUNIT_EXPECT_PTR_EQ(test, get_cred_rcu(cred), cred);
	put_cred_many(cred, 3);
}

static void a_seal_fits_one_holder_and_one_life(struct kunit *test)
{
	unsigned long seal;
	struct cred *cred;
	int holders[2];

	need_ksmap(test);
	cred = nobody(test);
	cred_set(cred, non_rcu, 1);
	seal = ksmap_cred_seal(&holders[0], cred);
	KUNIT_EXPECT_TRUE(test, ksmap_cred_seal_fits(&holders[0], cred, seal));
	KUNIT_EXPECT_FALSE(test, ksmap_cred_seal_fits(&holders[1], cred, seal));
	KUNIT_EXPECT_FALSE(test, ksmap_cred_seal_fits(&holders[0], current_cred(), seal));

	abort_creds(cred);
	KUNIT_EXPECT_FALSE(test, ksmap_cred_seal_fits(&holders[0], cred, seal));
	/* Unless temporal keeps it, this has the same slot. */
	cred = nobody(test);
	KUNIT_EXPECT_FALSE(test, ksmap_cred_seal_fits(&holders[0], cred, seal));
	abort_creds(cred);
	KUNIT_EXPECT_EQ(test, claim_reports(), 4);
}

static void groups_that_credentials_have_are_not_freed(struct kunit *test)
{
	struct group_info *groups = groups_alloc(1), *copy;
	struct cred *cred;

	need_ksmap(test);
	KUNIT_ASSERT_NOT_NULL(test, groups);
	cred = nobody(test);
	groups->gid[0] = KGIDT_INIT(7);
	set_groups(cred, groups);
	put_group_info(groups);
	copy = cred->group_info;

	put_group_info(copy);
	put_group_info(copy);
	KUNIT_EXPECT_EQ(test, claim_reports(), 1);
	get_group_info(copy);
	KUNIT_EXPECT_EQ(test, claim_reports(), 0);
	abort_creds(cred);
}

/* Credentials let go of their keys when they are released. */
static void credentials_outlast_rcu_readers(struct kunit *test)
{
	struct cred *cred = nobody(test);
	struct key *key;

	key = keyring_alloc("ksmap", NOBODY, GLOBAL_ROOT_GID, cred, 0, KEY_ALLOC_NOT_IN_QUOTA,
			    NULL, NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, key);
	cred_set(cred, thread_keyring, key_get(key));

	rcu_read_lock();
	put_cred(cred);
	mdelay(50);
	KUNIT_EXPECT_NULL(test, get_cred_rcu(cred));
	KUNIT_EXPECT_EQ(test, refcount_read(&key->usage), 2);
	rcu_read_unlock();

	rcu_barrier();
	KUNIT_EXPECT_EQ(test, refcount_read(&key->usage), 1);
	key_put(key);
}

static int keep_changing(void *unused)
{
	while (!kthread_should_stop()) {
		struct cred *cred = prepare_creds();

		if (cred)
			commit_creds(cred);
		revert_creds(override_creds(kernel_cred()));
		cond_resched();
	}
	return 0;
}

/* The fixture fails the case if there is any report. */
static void a_task_that_is_changing_raises_no_alarm(struct kunit *test)
{
	struct task_struct *task = kthread_run(keep_changing, NULL, "ksmap-changing");
	unsigned long end = jiffies + HZ, changes = 0;
	const struct cred *last = NULL;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, task);
	while (time_before(jiffies, end) || changes < 2) {
		const struct cred *cred = get_task_cred(task);

		changes += cred != last;
		put_cred(last);
		last = cred;
		cond_resched();
	}
	put_cred(last);
	KUNIT_EXPECT_EQ(test, kthread_stop(task), 0);
}

static unsigned long interruptions;

static enum hrtimer_restart read_creds(struct hrtimer *timer)
{
	interruptions += current_cred() && current_real_cred();
	hrtimer_forward_now(timer, 50 * NSEC_PER_USEC);
	return HRTIMER_RESTART;
}

/* Tracers read the credentials of whatever they interrupt. */
static void nor_does_an_interrupted_override(struct kunit *test)
{
	struct cred *client = nobody(test);
	struct hrtimer timer;

	interruptions = 0;
	migrate_disable();
	hrtimer_init_on_stack(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	timer.function = read_creds;
	hrtimer_start(&timer, 0, HRTIMER_MODE_REL_PINNED_HARD);
	while (READ_ONCE(interruptions) < 2000) {
		const struct cred *own = override_creds(client);

		revert_creds(override_creds(kernel_cred()));
		revert_creds(own);
	}
	hrtimer_cancel(&timer);
	destroy_hrtimer_on_stack(&timer);
	migrate_enable();
	put_cred(client);
	KUNIT_EXPECT_PTR_EQ(test, current_cred(), current_real_cred());
}

static struct kunit_case cases[] = {
	KUNIT_CASE(drafts_and_groups_are_protected_too),
	KUNIT_CASE(a_replaced_pointer_is_put_right),
	KUNIT_CASE(a_borrowed_record_grants_nothing),
	KUNIT_CASE(an_extra_put_frees_nothing_that_a_task_has),
	KUNIT_CASE(an_overwritten_count_frees_nothing),
	KUNIT_CASE(a_seal_fits_one_holder_and_one_life),
	KUNIT_CASE(groups_that_credentials_have_are_not_freed),
	KUNIT_CASE(credentials_outlast_rcu_readers),
	KUNIT_CASE(a_task_that_is_changing_raises_no_alarm),
	KUNIT_CASE(nor_does_an_interrupted_override),
	{}
};

IRONHEAP_SUITE(ksmap_cred, cases);
