// SPDX-License-Identifier: GPL-2.0
/* Each case makes the reservations of one system call fail, one after another. */

#include "calls.h"

#include <signal.h>
#include <sys/time.h>

#define FAIL_NTH "/proc/thread-self/fail-nth"

/*
 * Repeats @call until no reservation is left to fail. At least @fatal of the
 * failures must give ENOMEM, and @absorbed must be got over.
 */
static void fail_in_turn(bool (*call)(void), int fatal, int absorbed)
{
	for (int nth = 1;; nth++) {
		bool succeeded, injected;
		int error;

		write_number(FAIL_NTH, nth);
		succeeded = call();
		error = errno;
		injected = atoi(read_file(FAIL_NTH)) == 0;
		write_number(FAIL_NTH, 0);

		CHECK(succeeded || (injected && error == ENOMEM));
		if (!injected)
			break;
		fatal -= !succeeded;
		absorbed -= succeeded;
	}
	CHECK(fatal <= 0 && absorbed <= 0);
}

/* A waiter tries twice to reserve, so to fail it takes two failures in a row. */
static void fail_waiter(bool (*call)(void))
{
	fail_in_turn(call, 0, 1);
	write_number("/sys/kernel/debug/fail_ilist/task-filter", 1);
	write_number("/sys/kernel/debug/fail_ilist/times", -1);
	write_number("/sys/kernel/debug/fail_ilist/probability", 100);
	write_number("/proc/thread-self/make-it-fail", 1);
	CHECK(!call() && errno == ENOMEM);
	write_number("/proc/thread-self/make-it-fail", 0);
	write_number("/sys/kernel/debug/fail_ilist/probability", 0);
}

static void ignore(int signal)
{
	(void)signal;
}

/* While on, a call that sleeps soon fails with EINTR. */
static void interrupt_sleeps(bool on)
{
	struct timeval period = { .tv_usec = on ? 100000 : 0 };

	CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL) == 0);
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL) == 0);
}

static bool pass_large_message(void)
{
	return put(1, LARGE) && get(0);
}

static bool wait_to_get(void)
{
	return !get(0) && errno == EINTR;
}

static bool wait_to_put(void)
{
	return !put(1, 8) && errno == EINTR;
}

static void failing_msg(void)
{
	new_msg_queue();
	fail_in_turn(pass_large_message, 3, 0);
	interrupt_sleeps(true);
	fail_waiter(wait_to_get);
	CHECK(put(1, LARGE) && put(1, LARGE));
	fail_in_turn(wait_to_put, 1, 1);
	interrupt_sleeps(false);
	remove_msg_queue();
}

static bool mq_wait_to_get(void)
{
	return !mq_gives(0) && errno == EINTR;
}

static bool mq_wait_to_put(void)
{
	return !mq_put(0) && errno == EINTR;
}

static void failing_mq(void)
{
	new_mq(1);
	interrupt_sleeps(true);
	fail_waiter(mq_wait_to_get);
	CHECK(mq_put(0));
	fail_in_turn(mq_wait_to_put, 1, 1);
	interrupt_sleeps(false);
	CHECK(mq_gives(0) && close(queue) == 0);
}

static bool watch_counter(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0), counter = eventfd(1, 0);
	bool added = epoll_ctl(epoll, EPOLL_CTL_ADD, counter, &event) == 0;

	CHECK(epoll_wait(epoll, &event, 1, 0) == added);
	CHECK(close(epoll) == 0 && close(counter) == 0);
	return added;
}

static void failing_epoll(void)
{
	fail_in_turn(watch_counter, 1, 0);
}

static bool populate_and_split(void)
{
	char *area = map_pages(3);
	bool done = !madvise(area, PAGE, MADV_POPULATE_WRITE) &&
		    !mprotect(area + PAGE, PAGE, PROT_READ);

	CHECK(munmap(area, 3 * PAGE) == 0);
	return done;
}

static bool fork_and_reap(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	reap(child > 0);
	return child > 0;
}

static void failing_anon_vma(void)
{
	fail_in_turn(populate_and_split, 1, 2);
	fail_in_turn(fork_and_reap, 3, 3);
}

static bool name_keyring(void)
{
	long keyring = new_keyring(0, KEY_SPEC_SESSION_KEYRING);

	return keyring > 0 &&
	       !syscall(SYS_keyctl, KEYCTL_UNLINK, keyring, KEY_SPEC_SESSION_KEYRING);
}

static void failing_keyring(void)
{
	fail_in_turn(name_keyring, 1, 0);
}

static bool list_timer(void)
{
	int timer = timerfd_create(CLOCK_REALTIME, 0);
	bool set = set_timer(timer, TFD_TIMER_CANCEL_ON_SET);

	CHECK(close(timer) == 0);
	return set;
}

static void failing_timerfd(void)
{
	fail_in_turn(list_timer, 1, 0);
}

const struct test_case failure_cases[] = {
	CASE(failing_msg),
	CASE(failing_mq),
	CASE(failing_epoll),
	CASE(failing_anon_vma),
	CASE(failing_keyring),
	CASE(failing_timerfd),
	{}
};
