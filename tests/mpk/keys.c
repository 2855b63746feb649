// SPDX-License-Identifier: GPL-2.0
/* The cache of hardware keys. */

#include "harness.h"

TEST(the_least_recently_used_group_is_evicted)
{
	char *pages[4];

	start_with(-1, 3);
	for (int id = 0; id < 4; id++)
		pages[id] = new_group(id, PAGE);
	for (int id = 0; id < 3; id++)
		OK(mpk_mprotect(id, R));
	OK(mpk_begin(0, RW));
	OK(mpk_end(0));
	int oldest = key_of(pages[1]);

	OK(mpk_begin(3, RW));
	CHECK(oldest && key_of(pages[3]) == oldest && !key_of(pages[1]));
	CHECK(access_to(pages[1]) == R);
}

TEST(the_rate_limits_evictions_by_mprotect_alone)
{
	start_with(0.25, 2);
	cycle_keys(1000, 2);
	for (int id = 0; id < 100; id++) {
		char *pages = new_group(id, PAGE);

		OK(mpk_mprotect(id, id % 2 ? R : RW));
		CHECK(access_to(pages) == (id % 2 ? R : RW));
	}
	CHECK(mpk_query(MPK_QUERY_EVICTIONS) == 25);
	OK(mpk_init(0));
	OK(mpk_mprotect(1000, R));
	CHECK(mpk_query(MPK_QUERY_EVICTIONS) == 25);
	cycle_keys(2000, 10);
	CHECK(mpk_query(MPK_QUERY_EVICTIONS) == 35);
}

TEST(open_groups_keep_their_keys)
{
	char *pages[17];
	int open = 0;

	start();
	for (int id = 0; id < 17; id++)
		pages[id] = new_group(id, PAGE);
	while (!mpk_begin(open, RW))
		open++;
	CHECK(errno == EBUSY && open == mpk_query(MPK_QUERY_KEYS));
	FAILS(pkey_alloc(0, 0), ENOSPC);
	OK(mpk_mprotect(16, R));
	CHECK(access_to(pages[16]) == R && access_to(pages[open]) == NONE);
	for (int id = 0; id < open; id++)
		CHECK(access_to(pages[id]) == RW);
	OK(mpk_end(0));
	OK(mpk_begin(open, RW));
}

TEST(a_reused_key_does_not_open_its_former_pages)
{
	start_with(-1, 1);
	char *former = new_group(1, PAGE), *next = new_group(2, PAGE);

	OK(mpk_begin(1, RW));
	int key = key_of(former);

	OK(mpk_end(1));
	OK(mpk_begin(2, RW));
	CHECK(key_of(next) == key && access_to(former) == NONE);
}

TEST(other_users_keep_their_keys)
{
	int keys[16], count = 0;

	need_keys();
	/* Linux is one of them. */
	CHECK(mmap(NULL, PAGE, PROT_EXEC, ANONYMOUS, -1, 0) != MAP_FAILED);
	while ((keys[count] = pkey_alloc(0, PKEY_DISABLE_WRITE)) > 0)
		count++;
	OK(pkey_free(keys[--count]));
	OK(pkey_free(keys[--count]));
	start();
	cycle_keys(0, 20);
	OK(mpk_mprotect(0, RW));
	for (int i = 0; i < count; i++)
		CHECK(pkey_get(keys[i]) == PKEY_DISABLE_WRITE);

	/* A key that they free is taken when it is needed. */
	int id = 0;

	while (!mpk_begin(id, R))
		id++;
	CHECK(id == (has_helper() ? 2 : 1));
	OK(pkey_free(keys[0]));
	OK(mpk_begin(id, R));
}

TEST(linux_keeps_its_own_execute_only_key)
{
	start();
	char *code = mmap(NULL, PAGE, PROT_EXEC, ANONYMOUS, -1, 0);

	cycle_keys(0, 20);
	for (int id = 0; !mpk_begin(id, RW); id++)
		CHECK(access_to(code) == NONE);
	CHECK(errno == EBUSY);
}

/* MPK_STRIDE=N opens only every Nth, for an emulator. */
TEST(a_hundred_thousand_groups)
{
	enum { GROUPS = 100000 };
	static int *pages[GROUPS];
	int stride = atoi(getenv("MPK_STRIDE") ?: "1");

	start();
	for (int id = 0; id < GROUPS; id++)
		pages[id] = (int *)new_group(id * 7, PAGE);
	CHECK(mpk_query(MPK_QUERY_METADATA_BYTES) <= 64L * GROUPS);
	for (int id = 0; id < GROUPS; id += stride) {
		OK(mpk_begin(id * 7, RW));
		*pages[id] = id;
		OK(mpk_end(id * 7));
	}
	for (int id = 0; id < GROUPS; id += 997) {
		CHECK(access_to(pages[id]) == NONE);
		OK(mpk_begin(id * 7, R));
		CHECK(*pages[id] == id);
		OK(mpk_end(id * 7));
	}
}

TEST(the_table_survives_removals)
{
	start();
	for (int id = 0; id < 760; id++)
		new_group(id * id, PAGE);
	for (int id = 0; id < 760; id += 2)
		OK(mpk_munmap(id * id));
	for (int id = 0; id < 760; id++)
		CHECK(mpk_munmap(id * id) == (id % 2 ? 0 : -1));
	CHECK(mpk_query(MPK_QUERY_GROUPS) == 0);
}

/* The guest's tests lower the limit. */
static size_t map_limit(void)
{
	FILE *setting = fopen("/proc/sys/vm/max_map_count", "r");
	char text[32];

	CHECK(setting && fgets(text, sizeof(text), setting));
	fclose(setting);
	if (atol(text) > 1 << 21)
		skip("vm.max_map_count is too high to reach");
	return atol(text);
}

/* Groups 1 to 3 of two pages, which the kernel merges, so that opening one needs new mappings. */
static char *new_neighbours(void)
{
	char *row = mmap(NULL, 6 * PAGE, NONE, ANONYMOUS, -1, 0);

	munmap(row, 6 * PAGE);
	for (int id = 1; id <= 3; id++, row += 2 * PAGE)
		CHECK(mpk_mmap(id, row, 2 * PAGE, RW, ANONYMOUS, -1, 0) == row);
	return row - 4 * PAGE;
}

static void at_the_map_limit(void (*job)(void))
{
	size_t size = (map_limit() + 2) * PAGE, page = 1;
	char *filler = mmap(NULL, size, NONE, ANONYMOUS, -1, 0);

	while (!mprotect(filler + page * PAGE, PAGE, R))
		page += 2;
	job();
	OK(munmap(filler, size));
}

static void fail_to_open(void)
{
	FAILS(mpk_begin(2, RW), ENOMEM);
	CHECK(strstr(mpk_last_error(), "vm.max_map_count"));
}

static void fail_to_unmap(void)
{
	FAILS(mpk_munmap(2), ENOMEM);
	CHECK(strstr(mpk_last_error(), "vm.max_map_count"));
}

TEST(the_map_limit_is_named)
{
	start();
	new_group(0, PAGE);
	OK(mpk_begin(0, R));
	char *second = new_neighbours();

	at_the_map_limit(fail_to_open);
	at_the_map_limit(fail_to_unmap);
	CHECK(access_to(second) == NONE);
	OK(mpk_begin(2, RW));
	CHECK(access_to(second) == RW);
}

static void fail_to_protect(void)
{
	FAILS(mpk_mprotect(2, RW), ENOMEM);
	FAILS(mpk_mprotect(2, PROT_EXEC), ENOMEM);
}

/* Linux changes the first of the group's two mappings before it fails on the second. */
TEST(a_change_that_fails_halfway_leaves_no_page_under_the_key)
{
	static void (*const failures[])(void) = { fail_to_open, fail_to_protect };

	start_with(-1, 1);
	cycle_keys(0, 1);
	OK(mpk_munmap(0));
	char *second = new_neighbours();

	OK(madvise(second, PAGE, MADV_DONTDUMP));
	for (int i = 0; i < 2; i++) {
		at_the_map_limit(failures[i]);
		new_group(0, PAGE);
		OK(mpk_begin(0, RW));
		CHECK(access_to(second) == NONE && !key_of(second));
		OK(mpk_munmap(0));
	}
}
