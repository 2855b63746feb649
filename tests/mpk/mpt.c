// SPDX-License-Identifier: GPL-2.0
/* The published library's calls. */

#include <mpt/mpt.h>

#include "harness.h"

static char *map(int expected_id, int prot)
{
	void *pages;

	CHECK(mpt_mmap(&pages, PAGE, prot, ANONYMOUS) == expected_id);
	return pages;
}

TEST(mpt_says_how_it_met_each_request)
{
	start_with(-1, 2);
	OK(mpt_init(2));
	for (int id = 0; id < 8; id++)
		map(id, RW);
	CHECK(mpt_mprotect(0, R) == 1 && mpt_mprotect(0, RW) == 2);
	CHECK(mpt_begin(1, R) == 1 && mpt_end(1) == 2 && mpt_begin(1, R) == 2);
	CHECK(mpt_mprotect(2, R) == 0 && mpt_mprotect(3, R) == 0 && mpt_mprotect(4, R) == 1);
	/* The rate does not bind it. */
	CHECK(mpt_begin(5, R) == 1);
	FAILS(mpt_begin(6, R), EBUSY);
}

TEST(mpt_memory_is_open_until_it_is_first_protected)
{
	need_keys();
	OK(mpt_init(0));
	char *first = map(0, RW), *second = map(1, RW);

	CHECK(access_to(first) == RW);
	CHECK(mpt_begin(0, R) > 0 && access_to(first) == R);
	CHECK(mpt_end(0) > 0 && access_to(first) == NONE);
	CHECK(mpt_end(1) > 0 && access_to(second) == NONE);
}

TEST(mpt_changes_execution)
{
	need_keys();
	OK(mpt_init(0));
	char *code = map(0, RW);

	*code = 0xc3;
	CHECK(!can_execute(code));
	CHECK(mpt_begin(0, RW | PROT_EXEC) > 0 && can_execute(code) && access_to(code) == RW);
	CHECK(mpt_end(0) > 0 && can_execute(code) && access_to(code) == NONE);
	CHECK(mpt_mprotect(0, R) >= 0 && !can_execute(code));
	CHECK(mpt_mprotect(0, PROT_EXEC) >= 0 && can_execute(code) && access_to(code) == NONE);
}

TEST(mpt_refuses_bad_ids_and_mappings)
{
	void *pages = NULL;

	need_keys();
	FAILS(mpt_init(-2), EINVAL);
	OK(mpt_init(0));
	FAILS(mpt_mmap(&pages, 0, RW, 0), EINVAL);
	FAILS(mpt_mmap(&pages, SIZE_MAX, RW, 0), ENOMEM);
	FAILS(mpt_mmap(NULL, PAGE, RW, 0), EINVAL);
	CHECK(!pages);
	map(0, RW);
	OK(mpt_destroy(0));
	map(1, RW);
	for (int id = -2; id <= 0; id++)
		CHECK(mpt_begin(id, R) == -1 && mpt_end(id) == -1 &&
		      mpt_mprotect(id, R) == -1 && mpt_destroy(id) == -1);
}
