// SPDX-License-Identifier: GPL-2.0
/* The calls on one thread, and their errors. */

#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <math.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "harness.h"

#define RET 0xc3

TEST(begin_opens_and_end_closes)
{
	start();
	char *pages = new_group(INT_MAX, 3 * PAGE - 1);

	CHECK(access_to(pages) == NONE);
	OK(mpk_begin(INT_MAX, PROT_WRITE));
	memcpy(pages, "secret", 7);
	CHECK(access_to(pages + 3 * PAGE - 1) == RW);
	OK(mpk_end(INT_MAX));
	CHECK(access_to(pages) == NONE);
	OK(mpk_begin(INT_MAX, R));
	CHECK(access_to(pages) == R && !strcmp(pages, "secret"));
	OK(mpk_munmap(INT_MAX));
	FAILS(msync(pages, PAGE, MS_ASYNC), ENOMEM);
	FAILS(mpk_end(INT_MAX), ENOENT);
}

TEST(a_hit_makes_no_system_call)
{
	start();
	char *pages = new_group(1, PAGE);
	int failures = 0;

	OK(mpk_begin(1, RW));
	OK(mpk_end(1));
	/* From here on, all but read, write and exit is fatal. */
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
		skip("seccomp's strict mode is not available");
	for (int i = 0; i < 100; i++) {
		failures |= mpk_begin(1, R) | mpk_begin(1, RW);
		pages[i] = 1;
		failures |= mpk_end(1) | mpk_end(1);
	}
	syscall(SYS_exit, !!failures);
}

TEST(each_end_restores_the_enclosing_rights)
{
	static const int levels[] = { RW, R, NONE };

	start();
	char *pages = new_group(1, PAGE);

	OK(mpk_mprotect(1, R));
	for (int depth = 0; depth < 17; depth++)
		OK(mpk_begin(1, levels[depth % 3]));
	FAILS(mpk_begin(1, RW), EOVERFLOW);
	for (int depth = 17; depth < 65535; depth++)
		OK(mpk_begin(1, R));
	FAILS(mpk_begin(1, R), EOVERFLOW);
	for (int depth = 17; depth < 65535; depth++)
		OK(mpk_end(1));
	for (int depth = 16; depth >= 0; depth--) {
		CHECK(access_to(pages) == levels[depth % 3]);
		OK(mpk_end(1));
	}
	CHECK(access_to(pages) == R);
	FAILS(mpk_end(1), EPERM);
}

TEST(mprotect_cancels_open_begins)
{
	start();
	char *pages = new_group(1, PAGE);

	OK(mpk_begin(1, RW));
	OK(mpk_begin(1, RW));
	OK(mpk_mprotect(1, NONE));
	CHECK(access_to(pages) == NONE);
	OK(mpk_begin(1, R));
	for (int depth = 3; depth; depth--) {
		OK(mpk_end(1));
		CHECK(access_to(pages) == NONE);
	}
}

TEST(execution_follows_mprotect)
{
	start();
	char *code = new_group(1, PAGE);

	OK(mpk_mprotect(1, RW));
	*code = RET;
	CHECK(!can_execute(code));
	FAILS(mpk_begin(1, RW | PROT_EXEC), EACCES);
	OK(mpk_mprotect(1, R | PROT_EXEC));
	CHECK(can_execute(code) && access_to(code) == R);
	OK(mpk_mprotect(1, R));
	CHECK(!can_execute(code));
}

TEST(execute_only_groups_share_a_key_that_stays)
{
	char *code[20];

	start();
	for (int id = 0; id < 20; id++) {
		code[id] = mpk_mmap(id, NULL, PAGE, RW | PROT_EXEC, ANONYMOUS, -1, 0);
		OK(mpk_begin(id, RW));
		*code[id] = RET;
		OK(mpk_end(id));
	}
	cycle_keys(100, 30);
	for (int id = 0; id < 20; id++)
		CHECK(can_execute(code[id]) && access_to(code[id]) == NONE);
	CHECK(key_of(code[0]) && key_of(code[0]) == key_of(code[19]));

	OK(mpk_begin(0, R));
	CHECK(access_to(code[0]) == R && access_to(code[1]) == NONE);
	OK(mpk_mprotect(2, RW));
	CHECK(access_to(code[2]) == RW && access_to(code[1]) == NONE);
}

TEST(the_last_execute_only_group_returns_its_key)
{
	start_with(-1, 1);
	char *code = new_group(1, PAGE);

	new_group(2, PAGE);
	OK(mpk_begin(2, R));
	FAILS(mpk_mprotect(1, PROT_EXEC), EBUSY);
	OK(mpk_end(2));
	OK(mpk_mprotect(1, PROT_EXEC));
	FAILS(mpk_begin(2, R), EBUSY);
	OK(mpk_mprotect(1, NONE));
	OK(mpk_begin(2, RW));
	CHECK(access_to(code) == NONE);
}

TEST(a_group_can_be_a_file)
{
	int file = open("/proc/self/exe", O_RDONLY);

	start();
	FAILS(mpk_mmap(1, NULL, PAGE, RW, MAP_SHARED, file, 0), EACCES);
	char *elf = mpk_mmap(1, NULL, PAGE, R, MAP_SHARED, file, 0);

	CHECK(elf != MAP_FAILED && access_to(elf) == NONE);
	FAILS(mpk_begin(1, RW), EACCES);
	OK(mpk_begin(1, R));
	FAILS(mpk_mprotect(1, RW), EACCES);
	CHECK(!memcmp(elf, "\177ELF", 4));
}

TEST(nothing_works_before_init)
{
	FAILS(mpk_init(1.5), EINVAL);
	FAILS(mpk_init(NAN), EINVAL);
	FAILS(mpk_init_with(1, 16, 0), EINVAL);
	FAILS(mpk_init_with(1, 0, 64), EINVAL);
	FAILS(mpk_mmap(1, NULL, PAGE, RW, ANONYMOUS, -1, 0), EINVAL);
	FAILS(mpk_begin(1, R), EINVAL);
	FAILS(mpk_end(1), EINVAL);
	FAILS(mpk_mprotect(1, R), EINVAL);
	CHECK(!mpk_malloc(1, 1) && strstr(mpk_last_error(), "not been initialised"));
}

TEST(bad_arguments_change_nothing)
{
	static const int bad_ids[] = { -1, INT_MIN, 0, 2, INT_MAX };

	start();
	char *pages = new_group(1, PAGE);

	OK(mpk_begin(1, R));
	for (int i = 0; i < 5; i++) {
		int id = bad_ids[i], error = id < 0 ? EINVAL : ENOENT;

		FAILS(mpk_begin(id, RW), error);
		FAILS(mpk_end(id), error);
		FAILS(mpk_mprotect(id, RW), error);
		FAILS(mpk_munmap(id), error);
		CHECK(!mpk_malloc(id, 1) && errno == error);
	}
	FAILS(mpk_begin(1, RW | 64), EINVAL);
	FAILS(mpk_mprotect(1, -1), EINVAL);
	FAILS(mpk_query(99), EINVAL);
	FAILS(mpk_mmap(1, NULL, PAGE, RW, ANONYMOUS, -1, 0), EEXIST);
	FAILS(mpk_mmap(-1, NULL, PAGE, RW, ANONYMOUS, -1, 0), EINVAL);
	FAILS(mpk_mmap(2, NULL, 0, RW, ANONYMOUS, -1, 0), EINVAL);
	FAILS(mpk_mmap(2, NULL, SIZE_MAX, RW, ANONYMOUS, -1, 0), ENOMEM);
	FAILS(mpk_mmap(2, NULL, PAGE, PROT_EXEC, MAP_PRIVATE, -1, 0), EBADF);
	FAILS(mpk_mmap(2, pages, PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0), EINVAL);
	FAILS(mpk_mmap(2, pages, PAGE, RW, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
	CHECK(access_to(pages) == R && mpk_query(MPK_QUERY_GROUPS) == 1);
	OK(mpk_end(1));
	CHECK(access_to(pages) == NONE);
}
