// SPDX-License-Identifier: GPL-2.0
/* Wiping objects or their slack for Rust, and checking that they have stayed so. */

#include "internal.h"
#include "zeros.h"

#define LINE_WORDS	(L1_CACHE_BYTES / sizeof(long))

void ironheap_wipe(void *start, size_t bytes)
{
	zero(start, bytes);
}

/* memchr_inv() takes four times as many instructions. @start is aligned to a word. */
bool ironheap_is_zero(const void *start, size_t bytes)
{
	const unsigned long *word = start, *end = word + bytes / sizeof(long);
	unsigned long any = 0;

	for (; end - word >= 2 * LINE_WORDS; word += 2 * LINE_WORDS) {
		for (unsigned int i = 0; i < 2 * LINE_WORDS; i++)
			any |= word[i];
	}
	while (word < end)
		any |= *word++;
	return !any && !(bytes % sizeof(long) && memchr_inv(end, 0, bytes % sizeof(long)));
}
