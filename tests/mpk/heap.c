// SPDX-License-Identifier: GPL-2.0
/* mpk_malloc() and mpk_free(). */

#include "harness.h"

TEST(the_heap_uses_every_byte_of_a_closed_group)
{
	char *blocks[PAGE / 16];

	start();
	char *pages = new_group(1, PAGE);

	for (size_t i = 0; i < PAGE / 16; i++) {
		blocks[i] = mpk_malloc(1, 16);
		CHECK(blocks[i] >= pages && blocks[i] < pages + PAGE);
	}
	CHECK(!mpk_malloc(1, 1) && errno == ENOMEM && access_to(pages) == NONE);
	for (size_t i = 0; i < PAGE / 16; i++)
		OK(mpk_free(blocks[i]));
	CHECK(mpk_malloc(1, PAGE) == pages);
}

TEST(bad_frees_and_sizes_are_refused)
{
	start();
	char *pages = new_group(1, PAGE), *block = mpk_malloc(1, 100);

	CHECK(!mpk_malloc(1, 0) && errno == EINVAL);
	CHECK(!mpk_malloc(1, SIZE_MAX) && errno == ENOMEM);
	OK(mpk_free(NULL));
	FAILS(mpk_free(block + 1), EINVAL);
	FAILS(mpk_free(block + 16), EINVAL);
	FAILS(mpk_free(pages + PAGE - 16), EINVAL);
	FAILS(mpk_free(pages + PAGE), EINVAL);
	FAILS(mpk_free(malloc(16)), EINVAL);
	OK(mpk_free(block));
	FAILS(mpk_free(block), EINVAL);
	block = mpk_malloc(1, 100);
	OK(mpk_munmap(1));
	FAILS(mpk_free(block), EINVAL);
}

TEST(blocks_never_overlap_whatever_is_written_to_them)
{
	enum { SIZE = 1 << 20, BLOCKS = 100 };
	struct { char *start; size_t size; } blocks[BLOCKS] = {};
	unsigned int seed = 1;

	start();
	char *pages = new_group(1, SIZE);

	OK(mpk_begin(1, RW));
	for (int step = 0; step < 2000; step++) {
		int i = rand_r(&seed) % BLOCKS;
		size_t size = 1 + rand_r(&seed) % (step % 50 ? 300 : 40000);

		OK(mpk_free(blocks[i].start));
		blocks[i].size = 0;
		char *block = mpk_malloc(1, size);

		CHECK(block >= pages && block + size <= pages + SIZE && !((uintptr_t)block % 16));
		for (int j = 0; j < BLOCKS; j++)
			CHECK(!blocks[j].size || block + size <= blocks[j].start ||
			      blocks[j].start + blocks[j].size <= block);
		blocks[i].start = block;
		blocks[i].size = size;
		if (step % 200 == 0)
			memset(pages, 0xff - step, SIZE);
	}
	for (int i = 0; i < BLOCKS; i++)
		OK(mpk_free(blocks[i].start));
	CHECK(mpk_malloc(1, SIZE) == pages);
}

TEST(each_group_has_its_own_heap)
{
	enum { GROUPS = 300 };
	char *pages[GROUPS];

	start();
	for (int id = 0; id < GROUPS; id++)
		pages[id] = new_group(id, PAGE);
	for (int i = 0; i < GROUPS; i++)
		CHECK(mpk_malloc(i * 7 % GROUPS, PAGE) == pages[i * 7 % GROUPS]);
	for (int id = 0; id < GROUPS; id += 3)
		OK(mpk_munmap(id));
	for (int id = 0; id < GROUPS; id++)
		CHECK(mpk_free(pages[id]) == (id % 3 ? 0 : -1));
}
