// SPDX-License-Identifier: GPL-2.0
/* A process that can open no more files. */

#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "harness.h"

enum { LIMIT = 16 };

static void limit_descriptors(rlim_t limit)
{
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit, limit }));
	while (dup(STDOUT_FILENO) >= 0)
		;
	CHECK(errno == EMFILE);
}

/* Each heir is born with the only key open. */
static void expect_reuse_to_close_the_key(void)
{
	new_worker();
	start_with(-1, 1);
	new_group(0, PAGE);
	OK(mpk_begin(0, RW));
	for (int id = 1; id <= 3; id++) {
		struct worker *heir = new_worker();
		char *pages = new_group(id, PAGE);

		OK(mpk_end(id - 1));
		OK(mpk_begin(id, RW));
		CHECK(access_to(pages) == RW && access_on(heir, pages) == NONE);
		if (id == 2)
			end_worker(heir);
	}
}

TEST(a_full_table_of_descriptors_holds_nothing_up)
{
	limit_descriptors(LIMIT);
	expect_reuse_to_close_the_key();
	for (int descriptor = 0; descriptor < LIMIT; descriptor++)
		CHECK(fcntl(descriptor, F_GETFD) >= 0);
}

TEST(a_limit_of_no_descriptors_holds_nothing_up)
{
	limit_descriptors(0);
	expect_reuse_to_close_the_key();
}

static void *outlive(void *main_thread)
{
	OK(pthread_join((pthread_t)main_thread, NULL));
	expect_reuse_to_close_the_key();
	_exit(0);
}

static void leave_it_to_another_thread(void)
{
	spawn(outlive, (void *)pthread_self());
	/* pthread_exit() would open the unwinder's library. */
	syscall(SYS_exit, 0);
}

TEST(an_exited_main_thread_is_known_with_one_descriptor)
{
	limit_descriptors(LIMIT);
	OK(close(LIMIT - 1));
	leave_it_to_another_thread();
}

TEST(an_exited_main_thread_is_known_with_no_descriptor)
{
	limit_descriptors(0);
	leave_it_to_another_thread();
}

TEST(a_thread_of_io_uring_is_known_with_a_full_table)
{
	struct io_uring_params polled = { .flags = IORING_SETUP_SQPOLL };

	need_keys();
	if (syscall(SYS_io_uring_setup, 1, &polled) < 0)
		skip("io_uring is not available");
	limit_descriptors(LIMIT);
	expect_reuse_to_close_the_key();
}
