// SPDX-License-Identifier: GPL-2.0
/* The keys that are left for Linux and for the rest of the program. */

#include <sys/syscall.h>

#include "harness.h"

enum { SPARE_KEYS = 3, GROUPS = 20 };

/* As glibc's pkey_alloc(), which a program calls if it loads the library late. */
static int count_free_keys(void)
{
	int keys[16], count = 0;

	while ((keys[count] = syscall(SYS_pkey_alloc, 0, PKEY_DISABLE_ACCESS)) > 0)
		count++;
	for (int i = 0; i < count; i++)
		OK(pkey_free(keys[i]));
	return count;
}

static int open_all_that_can_be(void)
{
	int open = 0;

	while (!mpk_begin(open, RW))
		open++;
	CHECK(errno == EBUSY);
	return open;
}

TEST(later_execute_only_memory_cannot_be_read)
{
	start();
	char *code = mmap(NULL, PAGE, RW, ANONYMOUS, -1, 0);

	cycle_keys(0, GROUPS);
	open_all_that_can_be();
	OK(mprotect(code, PAGE, PROT_EXEC));
	CHECK(access_to(code) == NONE);
}

TEST(idle_groups_leave_spare_keys)
{
	start();
	cycle_keys(0, GROUPS);
	for (int id = 0; id < GROUPS; id++)
		OK(mpk_mprotect(id, R));
	CHECK(count_free_keys() == SPARE_KEYS);
}

TEST(open_groups_borrow_the_spare_keys)
{
	start();
	cycle_keys(0, GROUPS);
	long cached = mpk_query(MPK_QUERY_KEYS);
	int open = open_all_that_can_be();
	struct worker *heir = new_worker();

	CHECK(open == cached + SPARE_KEYS);
	while (open--)
		OK(open % 2 ? mpk_end(open) : mpk_munmap(open));
	/* The helper cannot let go of a key. */
	CHECK(count_free_keys() == (has_helper() ? 0 : SPARE_KEYS));

	/* Their next owner's pages are closed in a thread that had inherited them. */
	for (int key; (key = syscall(SYS_pkey_alloc, 0, 0)) > 0; ) {
		char *theirs = mmap(NULL, PAGE, RW, ANONYMOUS, -1, 0);

		OK(pkey_mprotect(theirs, PAGE, RW, key));
		CHECK(access_to(theirs) == RW && access_on(heir, theirs) == NONE);
	}
}

TEST(pkey_alloc_takes_keys_from_idle_groups)
{
	char *pages[GROUPS];
	int count = 0;

	need_keys();
	OK(mpk_init_with(-1, 0, MPK_NO_HELPER));
	for (int id = 0; id < GROUPS; id++) {
		pages[id] = new_group(id, PAGE);
		OK(mpk_begin(id, RW) | mpk_end(id));
	}
	long cached = mpk_query(MPK_QUERY_KEYS);

	while (pkey_alloc(0, 0) > 0)
		count++;
	CHECK(errno == ENOSPC && count == SPARE_KEYS + cached - 1);
	for (int id = 0; id < GROUPS; id++)
		CHECK(access_to(pages[id]) == NONE);
	OK(mpk_begin(0, RW));
	CHECK(access_to(pages[0]) == RW);
}
