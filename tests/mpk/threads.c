// SPDX-License-Identifier: GPL-2.0
/* Threads and fork(). */

#include <sys/syscall.h>

#include "harness.h"

static char *pages;
static atomic_int stop, turn, seen;

static void open_group(void *id)
{
	OK(mpk_begin((intptr_t)id, RW));
}

static void close_group(void *id)
{
	OK(mpk_end((intptr_t)id));
}

TEST(begin_is_for_one_thread)
{
	need_keys();
	struct worker *older = new_worker();

	start();
	pages = new_group(1, PAGE);
	OK(mpk_mprotect(1, R));
	OK(mpk_begin(1, RW));
	CHECK(access_to(pages) == RW && access_on(older, pages) == R);
	OK(mpk_end(1));
	run_on(older, open_group, (void *)1);
	CHECK(access_to(pages) == R && access_on(older, pages) == RW);
}

SIZED_TEST(mprotect_reaches_sleeping_threads)
{
	static const int steps[] = { RW, NONE, R, RW, R, NONE };

	start();
	struct worker *other = new_worker();

	pages = new_group(1, size);
	for (int i = 0; i < 6; i++) {
		run_on(other, open_group, (void *)1);
		OK(mpk_mprotect(1, steps[i]));
		CHECK(access_on(other, pages) == steps[i]);
		CHECK(!!key_of(pages) == (has_helper() || size == LARGE));
		run_on(other, close_group, (void *)1);
		CHECK(access_on(other, pages) == steps[i]);
	}
}

/* It never enters the kernel of its own accord, except to fault. */
static void *spin(void *unused)
{
	for (int last = 0; !stop; ) {
		if (turn != last) {
			last = turn;
			CHECK(access_to(pages) == (last % 2 ? RW : NONE));
			seen = last;
		}
		/* Each of these reads PKRU and writes it back. */
		pkey_set(0, 0);
		if (!mpk_begin(2, R))
			mpk_end(2);
	}
	return NULL;
}

SIZED_TEST(mprotect_reaches_a_thread_that_is_writing_pkru)
{
	start();
	pages = new_group(1, size);
	new_group(2, PAGE);
	pthread_t thread = spawn(spin, NULL);

	for (int round = 1; round <= 150; round++) {
		OK(mpk_mprotect(1, round % 2 ? RW : NONE));
		turn = round;
		await(&seen, round);
	}
	stop = 1;
	pthread_join(thread, NULL);
}

static int channel[2];

static void *read_into_group(void *unused)
{
	return (void *)read(channel[0], pages, 1);
}

SIZED_TEST(mprotect_reaches_a_system_call_under_way)
{
	start();
	pages = new_group(1, size);
	OK(pipe(channel));
	for (int allowed = 1; allowed >= 0; allowed--) {
		pthread_t thread = spawn(read_into_group, NULL);
		void *result;

		usleep(50000);
		OK(mpk_mprotect(1, allowed ? RW : R));
		CHECK(write(channel[1], "x", 1) == 1);
		pthread_join(thread, &result);
		CHECK((long)result == (allowed ? 1 : -1));
	}
}

static void *nap(void *unused)
{
	seen = 1;
	return (void *)(long)usleep(200000);
}

TEST(mprotect_of_a_small_group_interrupts_no_sleep)
{
	void *result;

	start();
	new_group(1, PAGE);
	pthread_t thread = spawn(nap, NULL);

	await(&seen, 1);
	for (int i = 0; i < 20; i++, usleep(2000))
		OK(mpk_mprotect(1, i % 2 ? R : RW));
	pthread_join(thread, &result);
	CHECK(!result);
}

/* Each starts the next, so that some thread is always being born. */
static void *relay(void *unused)
{
	int round = turn;

	pthread_detach(pthread_self());
	if (round != seen) {
		CHECK(access_to(pages) == (round % 2 ? RW : NONE));
		seen = round;
	}
	spawn(relay, NULL);
	return NULL;
}

TEST(mprotect_reaches_threads_that_start_meanwhile)
{
	start();
	pages = new_group(1, LARGE);
	spawn(relay, NULL);
	for (int round = 1; round <= 40; round++) {
		OK(mpk_mprotect(1, round % 2 ? RW : NONE));
		turn = round;
		await(&seen, round);
	}
}

TEST(an_inherited_key_is_closed_before_reuse)
{
	start_with(-1, 1);
	new_group(1, PAGE);
	pages = new_group(2, PAGE);
	OK(mpk_begin(1, RW));
	struct worker *heir = new_worker();

	OK(mpk_end(1));
	OK(mpk_begin(2, RW));
	CHECK(access_on(heir, pages) == NONE);
}

TEST(a_key_that_its_last_user_left_open_is_closed)
{
	int count = 0, keys[16];

	need_keys();
	while ((keys[count] = pkey_alloc(0, 0)) > 0)
		count++;
	struct worker *heir = new_worker();

	while (count--)
		OK(pkey_free(keys[count]));
	start();
	pages = new_group(1, PAGE);
	OK(mpk_begin(1, RW));
	CHECK(access_on(heir, pages) == NONE);
}

TEST(a_thread_pins_its_key_until_it_ends_or_exits)
{
	start_with(-1, 1);
	struct worker *other = new_worker();

	new_group(1, PAGE);
	new_group(2, PAGE);
	run_on(other, open_group, (void *)1);
	OK(mpk_munmap(1));
	FAILS(mpk_begin(2, R), EBUSY);
	run_on(other, close_group, (void *)1);
	new_group(1, PAGE);
	run_on(other, open_group, (void *)1);
	FAILS(mpk_begin(2, R), EBUSY);
	end_worker(other);
	OK(mpk_begin(2, R));
}

static void wipe_and_close(void *unused)
{
	CHECK(access_to(pages) == RW);
	OK(mpk_end(1));
	seen = 1;
}

static void open_until_exit(void *unused)
{
	pthread_key_t later_than_the_librarys;

	OK(pthread_key_create(&later_than_the_librarys, wipe_and_close));
	OK(pthread_setspecific(later_than_the_librarys, pages));
	OK(mpk_begin(1, RW));
}

TEST(a_threads_destructors_keep_its_access)
{
	start();
	struct worker *other = new_worker();

	pages = new_group(1, PAGE);
	run_on(other, open_until_exit, NULL);
	end_worker(other);
	CHECK(seen);
}

static void *outlive_main(void *unused)
{
	usleep(50000);
	cycle_keys(0, 3);
	_exit(0);
}

TEST(an_exited_main_thread_holds_nothing_up)
{
	start();
	spawn(outlive_main, NULL);
	pthread_exit(NULL);
}

TEST(a_child_of_fork_goes_its_own_way)
{
	start_with(-1, 2);
	struct worker *other = new_worker();
	char *theirs = new_group(2, PAGE);

	pages = new_group(1, LARGE);
	run_on(other, open_group, (void *)2);
	OK(mpk_begin(1, RW));
	pid_t child = fork();

	if (!child) {
		CHECK(access_to(pages) == RW && access_to(theirs) == NONE);
		/* The other thread's key is free here. */
		cycle_keys(10, 3);
		other = new_worker();
		OK(mpk_mprotect(1, R));
		CHECK(access_on(other, pages) == R && access_to(pages) == R);
		OK(mpk_munmap(2));
		_exit(0);
	}
	expect_clean_exit(child);
	CHECK(access_to(pages) == RW && access_on(other, theirs) == RW);
	OK(mpk_end(1));
	CHECK(access_to(pages) == NONE && mpk_query(MPK_QUERY_GROUPS) == 2);
}

TEST(a_raw_fork_shares_no_metadata)
{
	start();
	pages = new_group(1, PAGE);
	OK(mpk_mprotect(1, R));
	pid_t child = syscall(SYS_fork);

	if (!child) {
		OK(mpk_mprotect(1, RW));
		CHECK(access_to(pages) == RW);
		_exit(0);
	}
	expect_clean_exit(child);
	OK(mpk_begin(1, NONE));
	OK(mpk_end(1));
	CHECK(access_to(pages) == R);
}

static void *miss_for_ever(void *unused)
{
	for (int id = 0; ; id = (id + 1) % 3)
		OK(mpk_begin(id, R) | mpk_end(id));
	return NULL;
}

TEST(fork_finds_the_library_whole)
{
	start_with(-1, 2);
	cycle_keys(0, 3);
	spawn(miss_for_ever, NULL);
	for (int i = 0; i < 10; i++) {
		pid_t child = fork();

		if (!child) {
			OK(mpk_begin(0, R) | mpk_begin(1, R));
			_exit(0);
		}
		expect_clean_exit(child);
	}
}
