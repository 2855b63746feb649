// SPDX-License-Identifier: GPL-2.0
/* Each case fills one of the kernel's lists, and checks what comes out of it. */

#include "calls.h"

static void messages(void)
{
	new_msg_queue();
	start_counting();
	for (int type = 1; type <= MANY; type++)
		CHECK(put(type, 8));
	expect_listed(MANY);
	for (int type = 2; type <= MANY; type += 2)
		CHECK(get(type) && received.type == type);
	for (int type = 1; type < MANY / 2; type += 2)
		CHECK(get(0) && received.type == type);
	remove_msg_queue();
}

static void segments(void)
{
	for (int i = 0; i < LARGE; i++)
		sent.text[i] = i % 251;
	new_msg_queue();
	start_counting();
	CHECK(put(1, LARGE) && put(1, LARGE));
	/* One magazine for the queue, and one for each message's segments. */
	expect_listed(3 * SLOTS);
	CHECK(msgrcv(queue, &received, PAGE + 9, 0, MSG_NOERROR) == PAGE + 9);
	CHECK(!memcmp(sent.text, received.text, PAGE + 9));
	CHECK(get(0) && !memcmp(sent.text, received.text, LARGE));
	CHECK(put(1, LARGE));
	remove_msg_queue();
}

static bool get_until_removed(int type)
{
	return type % 2 ? get(type) && received.type == type : !get(type) && errno == EIDRM;
}

static void receivers(void)
{
	struct msqid_ds settings;

	new_msg_queue();
	for (int type = 1; type <= 14; type++)
		start_sleeper(get_until_removed, type);
	/* It wakes them all, and each goes back to sleep. */
	CHECK(msgctl(queue, IPC_STAT, &settings) == 0 && msgctl(queue, IPC_SET, &settings) == 0);
	usleep(200000);
	for (int type = 13; type > 0; type -= 2)
		CHECK(put(type, 8));
	reap(7);
	remove_msg_queue();
	reap(7);
}

static bool put_until_removed(int size)
{
	return size < LARGE ? put(2, size) : !put(2, size) && errno == EIDRM;
}

/* Senders that still do not fit are moved behind those that do. */
static void senders(void)
{
	new_msg_queue();
	CHECK(put(1, 100) && put(1, LARGE) && put(1, LARGE - 100));
	for (int i = 0; i < 14; i++)
		start_sleeper(put_until_removed, i % 2 ? 8 : LARGE);
	CHECK(get(1));
	reap(7);
	remove_msg_queue();
	reap(7);
}

static void mq_messages(void)
{
	new_mq(MANY);
	start_counting();
	for (int number = 0; number < MANY; number++)
		CHECK(mq_put(number));
	expect_listed(MANY);
	for (int number = 1; number < MANY; number += 2)
		CHECK(mq_gives(number));
	CHECK(mq_gives(0) && close(queue) == 0);
}

static void mq_waiters(void)
{
	new_mq(1);
	for (int number = 0; number < 9; number++)
		start_sleeper(mq_gives, number);
	for (int number = 0; number <= 9; number++)
		CHECK(mq_put(number));
	for (int number = 10; number < 19; number++)
		start_sleeper(mq_put, number);
	for (int number = 9; number < 19; number++)
		CHECK(mq_gives(number));
	reap(18);
	CHECK(close(queue) == 0);
}

static void ready_list(void)
{
	int epoll = epoll_create1(0), counters[MANY];
	struct epoll_event events[7];

	start_counting();
	for (int i = 0; i < MANY; i++) {
		struct epoll_event event = { .events = EPOLLIN, .data.u32 = i };

		counters[i] = eventfd(0, 0);
		CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, counters[i], &event) == 0);
		CHECK(eventfd_write(counters[i], 1) == 0);
	}
	expect_listed(MANY);

	/* An event that cannot be delivered stays first, and then all take turns. */
	CHECK(epoll_wait(epoll, (void *)PAGE, 7, 0) < 0 && errno == EFAULT);
	for (unsigned int turn = 0; turn < 3 * MANY;) {
		CHECK(epoll_wait(epoll, events, 7, 0) == 7);
		for (int i = 0; i < 7; i++)
			CHECK(events[i].data.u32 == turn++ % MANY);
	}
	for (int i = 0; i < MANY; i++)
		CHECK(close(counters[i]) == 0 && (i != MANY / 2 || close(epoll) == 0));
}

/* Each generation makes the chains of its areas longer. */
static void anon_vma_chains(void)
{
	char *area = map_pages(MANY);
	int generation;

	start_counting();
	*area = 1;
	for (int page = 1; page < MANY; page += 2)
		CHECK(mprotect(area + page * PAGE, PAGE, PROT_READ) == 0);
	expect_listed(MANY * SLOTS);
	for (generation = 0; generation < 9 && fork() == 0; generation++)
		++*area;
	reap(generation < 9);
	CHECK(*area == 1 + generation);
	if (generation)
		_exit(0);
	CHECK(munmap(area, MANY * PAGE) == 0);
}

static void keyring_names(void)
{
	long parent = new_keyring(-1, KEY_SPEC_SESSION_KEYRING), keyring;

	start_counting();
	for (int number = 0; number < MANY; number++) {
		keyring = new_keyring(number, parent);
		CHECK(syscall(SYS_keyctl, KEYCTL_SETPERM, keyring, 0x3f3f0000) == 0);
	}
	expect_listed(MANY);
	if (fork() == 0) {
		/* These outlive the namespace whose list they are on. */
		if (fork() == 0)
			_exit(unshare(CLONE_NEWUSER) || new_keyring(MANY, parent) < 0 ||
			      new_keyring(MANY + 1, parent) < 0);
		reap(1);
		_exit(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, "lists-39") != keyring);
	}
	reap(1);
	usleep(500000);
	CHECK(syscall(SYS_keyctl, KEYCTL_UNLINK, parent, KEY_SPEC_SESSION_KEYRING) == 0);
}

static void cancel_list(void)
{
	struct timespec now;
	int timers[MANY];
	uint64_t ticks;

	start_counting();
	for (int i = 0; i < MANY; i++) {
		timers[i] = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK);
		CHECK(set_timer(timers[i], TFD_TIMER_CANCEL_ON_SET));
	}
	expect_listed(MANY);
	for (int i = 0; i < MANY; i++)
		CHECK(set_timer(timers[i], i % 3 ? 0 : TFD_TIMER_CANCEL_ON_SET));
	CHECK(!clock_gettime(CLOCK_REALTIME, &now) && !clock_settime(CLOCK_REALTIME, &now));
	for (int i = 0; i < MANY; i++) {
		CHECK(read(timers[i], &ticks, sizeof(ticks)) < 0);
		CHECK(errno == (i % 3 ? EAGAIN : ECANCELED) && close(timers[i]) == 0);
	}
}

/* Prints what an entry costs as random messages leave a long queue. */
static void bytes_an_entry(void)
{
	enum { LENGTH = 3000, ROUNDS = 4 };
	static bool gone[LENGTH + 1];
	int left = LENGTH;

	new_msg_queue();
	start_counting();
	for (int type = 1; type <= LENGTH; type++)
		CHECK(put(type, 0));
	for (int round = 0; round < ROUNDS; round++) {
		double magazine = (double)PAGE * usage("pages") / usage("magazines");
		double bytes = sizeof(long) + magazine * newly_listed() / left;

		printf("# %d entries: %.1f bytes each\n", left, bytes);
		CHECK(bytes <= 32);
		for (int type = 1; type <= LENGTH; type++) {
			if (gone[type] || rand() % 2)
				continue;
			CHECK(get(type));
			gone[type] = true;
			left--;
		}
	}
	remove_msg_queue();
}

const struct test_case order_cases[] = {
	CASE(messages),
	CASE(segments),
	CASE(receivers),
	CASE(senders),
	CASE(mq_messages),
	CASE(mq_waiters),
	CASE(ready_list),
	CASE(anon_vma_chains),
	CASE(keyring_names),
	CASE(cancel_list),
	CASE(bytes_an_entry),
	{}
};
