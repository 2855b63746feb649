// SPDX-License-Identifier: GPL-2.0
/* Checks that data survives as transparent huge pages are copied on write, split and collapsed. */

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/mman.h>

#define PAGE 4096
#define HUGE (2 << 20)
#define SIZE (64 * HUGE)
#define WORDS (SIZE / sizeof(*words))

static uint64_t *words;

static void fill(uint64_t seed)
{
	for (size_t i = 0; i < WORDS; i++)
		words[i] = seed * i;
}

static long huge_bytes(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	char line[128];
	long kib = -1;

	if (!file)
		err(1, "smaps_rollup");
	while (fgets(line, sizeof(line), file))
		sscanf(line, "AnonHugePages: %ld", &kib);
	fclose(file);
	return kib * 1024;
}

static void expect(const char *when, uint64_t seed, long huge)
{
	if (huge_bytes() != huge)
		errx(1, "%s, %ld bytes are in huge pages, not %ld", when, huge_bytes(), huge);
	for (size_t i = 0; i < WORDS; i++)
		if (words[i] != seed * i)
			errx(1, "%s, word %zu is wrong", when, i);
}

static void advise(void *start, size_t size, int advice)
{
	if (madvise(start, size, advice))
		err(1, "madvise %d", advice);
}

int main(void)
{
	int status;

	words = aligned_alloc(HUGE, SIZE);
	if (!words)
		err(1, "aligned_alloc");
	advise(words, SIZE, MADV_HUGEPAGE);
	fill(3);
	expect("at first", 3, SIZE);

	if (!fork()) {
		fill(5);
		expect("in the child", 5, 0);
		return 0;
	}
	if (wait(&status) < 0 || status)
		errx(1, "the child failed");
	expect("after the child's writes", 3, SIZE);

	/* Advice for a part of a huge page splits it. */
	for (size_t at = 0; at < SIZE; at += HUGE)
		advise((char *)words + at, PAGE, MADV_COLD);
	expect("after the split", 3, 0);

	/* The fork has left them read-only, and such pages are not collapsed. */
	fill(7);
	advise(words, SIZE, MADV_COLLAPSE);
	expect("after the collapse", 7, SIZE);
	return 0;
}
