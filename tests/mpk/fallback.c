// SPDX-License-Identifier: GPL-2.0
/* Without keys: on a machine that has none, or after other code has taken them. */

#include <mpt/mpt.h>

#include "harness.h"

static void take_all_keys(void)
{
	while (pkey_alloc(0, 0) > 0)
		;
}

TEST(fallback_is_never_silent)
{
	int error = has_keys() ? ENOSPC : ENOTSUP;

	take_all_keys();
	FAILS(mpk_init(-1), error);
	CHECK(strstr(mpk_last_error(), "protection keys"));
	FAILS(mpt_init(0), error);
	OK(mpk_init_with(-1, 0, MPK_ALLOW_FALLBACK));
	CHECK(mpk_query(MPK_QUERY_BACKEND) == MPK_BACKEND_MPROTECT);
	FAILS(mpk_init(-1), error);
	new_group(1, PAGE);
	FAILS(mpk_mprotect(1, PROT_EXEC), ENOTSUP);
}

static void open_for_reading(void *unused)
{
	OK(mpk_begin(1, R));
}

TEST(fallback_opens_a_group_to_all_until_the_last_end)
{
	take_all_keys();
	OK(mpk_init_with(-1, 0, MPK_ALLOW_FALLBACK));
	struct worker *other = new_worker();
	char *pages = new_group(1, PAGE);

	CHECK(access_to(pages) == NONE);
	OK(mpk_begin(1, RW));
	CHECK(access_on(other, pages) == RW);
	run_on(other, open_for_reading, NULL);
	CHECK(access_to(pages) == RW);
	OK(mpk_end(1));
	FAILS(mpk_end(1), EPERM);
	CHECK(access_to(pages) == R);
	end_worker(other);
	CHECK(access_to(pages) == NONE);

	OK(mpk_begin(1, RW));
	OK(mpk_mprotect(1, R));
	CHECK(access_to(pages) == R);
	OK(mpk_end(1));
	OK(mpk_free(mpk_malloc(1, 10)));
	OK(mpk_munmap(1));
}
