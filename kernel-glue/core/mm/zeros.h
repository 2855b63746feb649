/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MM_IRONHEAP_CORE_ZEROS_H
#define MM_IRONHEAP_CORE_ZEROS_H

#include <linux/string.h>

/* @half is a constant, and at least half of @size. */
static __always_inline void zero_both_ends(void *object, size_t size, size_t half)
{
	memset(object, 0, half);
	memset(object + size - half, 0, half);
}

/* A few stores clear a small object in less time than memset() takes to start. */
static __always_inline void zero(void *object, size_t size)
{
	if (size < 8 || size > 128)
		memset(object, 0, size);
	else if (size > 64)
		zero_both_ends(object, size, 64);
	else if (size > 32)
		zero_both_ends(object, size, 32);
	else if (size > 16)
		zero_both_ends(object, size, 16);
	else
		zero_both_ends(object, size, 8);
}

#endif /* MM_IRONHEAP_CORE_ZEROS_H */
