// SPDX-License-Identifier: GPL-2.0
/* Signal handlers, and threads that are hard to reach. */

#include <setjmp.h>
#include <sys/syscall.h>

#include "harness.h"

static char *pages;
static atomic_int stage;

static void use_the_group(int number)
{
	int at_first = access_to(pages);

	/* Without the helper, a handler has no key open until it calls the library. */
	CHECK(at_first == (has_helper() ? R : NONE));
	CHECK(access_to(pages) == R);
	OK(mpk_begin(1, RW));
	CHECK(access_to(pages) == RW);
	OK(mpk_end(1));
	CHECK(access_to(pages) == R);
}

TEST(a_handler_does_not_share_its_threads_begin)
{
	start();
	pages = new_group(1, PAGE);
	OK(mpk_mprotect(1, R));
	signal(SIGUSR1, use_the_group);
	OK(mpk_begin(1, RW));
	raise(SIGUSR1);
	CHECK(access_to(pages) == RW);
	OK(mpk_end(1));
	CHECK(access_to(pages) == R);
}

static void open_and_close(int number)
{
	OK(mpk_begin(1, RW));
	CHECK(access_to(pages) == RW);
	OK(mpk_end(1));
	CHECK(access_to(pages) == NONE);
}

/* The thread's hints promise a hit, but without the helper a handler cannot read the tags. */
TEST(a_handlers_first_call_may_be_a_hit)
{
	start_with(-1, 1);
	pages = new_group(1, PAGE);
	open_and_close(0);
	signal(SIGUSR1, open_and_close);
	raise(SIGUSR1);
	/* It has left no pin on the only key. */
	cycle_keys(2, 1);
}

static void close_to_all(int number)
{
	OK(mpk_mprotect(1, NONE));
}

TEST(mprotect_in_a_handler_outlasts_it)
{
	start();
	pages = new_group(1, PAGE);
	OK(mpk_mprotect(1, RW));
	signal(SIGUSR1, close_to_all);
	raise(SIGUSR1);
	CHECK(key_of(pages) && access_to(pages) == NONE);
}

static void linger(int number)
{
	stage = 1;
	await(&stage, 2);
}

static void nest(int number)
{
	/* A call to the library must not hide that this is a handler. */
	mpk_query(MPK_QUERY_KEYS);
	raise(SIGUSR2);
}

static void *sit_in_handlers(void *unused)
{
	raise(SIGUSR1);
	return (void *)(long)access_to(pages);
}

/* Starts a thread, changes something while it is two handlers deep, and asks it afterwards. */
static long access_after_handlers(void (*change)(void))
{
	void *access;

	signal(SIGUSR1, nest);
	signal(SIGUSR2, linger);
	pthread_t thread = spawn(sit_in_handlers, NULL);

	await(&stage, 1);
	change();
	stage = 2;
	pthread_join(thread, &access);
	return (long)access;
}

static void make_read_only(void)
{
	OK(mpk_mprotect(1, R));
}

SIZED_TEST(mprotect_reaches_a_thread_in_a_handler)
{
	start();
	pages = new_group(1, size);
	OK(mpk_mprotect(1, RW));
	CHECK(access_after_handlers(make_read_only) == R);
	CHECK(!!key_of(pages) == (has_helper() || size == LARGE));
}

static void open_the_second(void)
{
	OK(mpk_begin(2, RW));
}

TEST(a_reused_key_is_closed_in_a_thread_in_a_handler)
{
	start_with(-1, 1);
	new_group(1, PAGE);
	pages = new_group(2, PAGE);
	OK(mpk_mprotect(1, RW));
	CHECK(access_after_handlers(open_the_second) == NONE);
}

static sigjmp_buf escape;

static void jump_out(int number)
{
	siglongjmp(escape, 1);
}

static void leave_a_handler_by_a_jump(void *unused)
{
	signal(SIGUSR1, jump_out);
	if (!sigsetjmp(escape, 1))
		raise(SIGUSR1);
}

TEST(threads_that_jumped_out_of_handlers_are_reached)
{
	start_with(-1, 1);
	struct worker *other = new_worker();

	pages = new_group(1, LARGE);
	run_on(other, leave_a_handler_by_a_jump, NULL);
	leave_a_handler_by_a_jump(NULL);
	cycle_keys(10, 3);
	OK(mpk_mprotect(1, R));
	CHECK(key_of(pages) && access_to(pages) == R && access_on(other, pages) == R);
}

static void block_through_glibc(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	OK(pthread_sigmask(SIG_SETMASK, &all, NULL));
}

TEST(a_thread_that_blocks_signals_is_reached)
{
	start_with(-1, 1);
	new_group(1, PAGE);
	pages = new_group(2, PAGE);
	OK(mpk_mprotect(1, RW));
	struct worker *other = new_worker();

	run_on(other, block_through_glibc, NULL);
	OK(mpk_begin(2, RW));
	CHECK(access_on(other, pages) == NONE);
}

static void set_raw_mask(void *mask)
{
	OK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask)));
}

TEST(a_thread_that_cannot_be_signalled_gains_nothing)
{
	start_with(-1, 1);
	char *second = new_group(2, PAGE);

	pages = new_group(1, LARGE);
	OK(mpk_mprotect(1, RW));
	struct worker *other = new_worker();

	run_on(other, set_raw_mask, (void *)~(1UL << (SIGSEGV - 1)));
	OK(mpk_mprotect(1, R));
	CHECK(access_on(other, pages) == R);
	if (!has_helper()) {
		FAILS(mpk_begin(2, RW), ETIMEDOUT);
		CHECK(access_on(other, second) == NONE);
		run_on(other, set_raw_mask, NULL);
	}
	OK(mpk_begin(2, RW));
	CHECK(access_on(other, second) == NONE && access_on(other, pages) == R);
}

TEST(setuid_still_reaches_all_threads)
{
	start();
	new_worker();
	cycle_keys(0, 2);
	/* It waits for each thread's handler of the signal that the library shares. */
	OK(setuid(getuid()));
	cycle_keys(2, 2);
}

static void call_from_within(int number)
{
	int saved = errno;

	if (mpk_query(MPK_QUERY_KEYS) < 0) {
		CHECK(errno == EDEADLK);
		stage = 1;
	}
	errno = saved;
}

TEST(a_handler_that_interrupts_the_library_does_not_hang)
{
	start();
	new_group(1, PAGE);
	signal(SIGALRM, call_from_within);
	ualarm(2000, 2000);
	for (long i = 0; !stage; i++)
		CHECK(i < 100000000 && !mpk_mprotect(1, R));
}
