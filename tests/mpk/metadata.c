// SPDX-License-Identifier: GPL-2.0
/* Stray writes to the library's state. These cases know its layout. */

#include "harness.h"

#define ID 0x12345677

typedef bool (*matcher)(const uint64_t *words);

static char *pages;

/* Looks through small anonymous mappings, but not the stack, at each word with one after it. */
static uint64_t *find(matcher matches)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	uint64_t *from, *to, *found = NULL;
	char line[512];

	while (!found && fgets(line, sizeof(line), maps)) {
		CHECK(sscanf(line, "%p-%p", (void **)&from, (void **)&to) == 2);
		if (strpbrk(line, "/[") || to - from > 1 << 17 || access_to(from) == NONE)
			continue;
		for (uint64_t *word = from; !found && word + 1 < to; word++)
			found = matches(word) ? word : NULL;
	}
	fclose(maps);
	CHECK(found);
	return found;
}

static bool is_table_entry(const uint64_t *words)
{
	return words[0] == (uintptr_t)pages && words[1] >> 32 == ID + 1;
}

static bool is_bitmap(const uint64_t *words)
{
	return words[0] == (1UL << 37) - 1 && words[1] == (1 | 1 << 21);
}

static bool is_tag(const uint64_t *words)
{
	return (uint32_t)*words == ID + 1 && *words >> 32 &&
	       (uintptr_t)words % PAGE / 8 == (size_t)key_of(pages);
}

static bool is_root(const uint64_t *words)
{
	/* Inverted, so that the search does not find this variable. */
	static uint64_t tags;

	if (!tags)
		tags = ~(uintptr_t)find(is_tag) | (PAGE - 1);
	return ~*words == tags;
}

TEST(metadata_cannot_be_written)
{
	static const matcher parts[] = { is_table_entry, is_bitmap, is_tag, is_root };

	start();
	struct worker *other = new_worker();

	pages = new_group(ID, PAGE);
	CHECK(mpk_malloc(ID, 21 * 16) && mpk_malloc(ID, 16 * 16));
	OK(mpk_begin(ID, RW));
	for (int i = 0; i < 4; i++) {
		uint64_t *part = find(parts[i]);

		CHECK(access_to(part) == R && access_on(other, part) != RW);
		CHECK(!has_helper() || !key_of(part));
	}
}

static bool is_threads_tag(const uint64_t *words)
{
	return (uint32_t)*words == ID + 1 && *words >> 32 && access_to(words) == RW;
}

/* A thread's holds lie 16 words before its copies of the tags. */
static uint64_t *find_hold(void)
{
	uint64_t *hold = find(is_threads_tag) - 16;

	CHECK(*hold & 0xffff);
	return hold;
}

static void open_group(void *unused)
{
	OK(mpk_begin(ID, RW));
}

TEST(an_overwritten_pin_grants_nothing)
{
	start_with(-1, 1);
	struct worker *other = new_worker();
	char *next = new_group(2, PAGE);

	pages = new_group(ID, PAGE);
	run_on(other, open_group, NULL);
	*find_hold() = 0;
	OK(mpk_begin(2, RW));
	CHECK(access_on(other, next) == NONE);
}

TEST(an_overwritten_depth_keeps_nothing_open)
{
	start();
	pages = new_group(ID, PAGE);
	OK(mpk_begin(ID, RW));
	/* Two levels, of which the outer could write. */
	*find_hold() = 2 | 2 << 16;
	OK(mpk_end(ID));
	CHECK(access_to(pages) == NONE);

	OK(mpk_begin(ID, RW));
	*find_hold() = 0;
	FAILS(mpk_end(ID), EPERM);
	CHECK(access_to(pages) == NONE);
}
