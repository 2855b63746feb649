/* SPDX-License-Identifier: GPL-2.0 */
/* Accesses that survive their fault. Unlike a probe such as can_read(), they are reported. */
#ifndef MM_IRONHEAP_TESTS_SPATIAL_STRAYS_H
#define MM_IRONHEAP_TESTS_SPATIAL_STRAYS_H

#include "../core/fixture.h"

static noinline bool stray_access(void *address, bool is_write)
{
	u8 byte = 0;

	if (is_write)
		__put_kernel_nofault(address, &byte, u8, blocked);
	else
		__get_kernel_nofault(&byte, address, u8, blocked);
	return true;
blocked:
	return false;
}

static inline void expect_fault(struct kunit *test, void *address, bool is_write)
{
	/* Without a guard, the write would harm what is not the case's own. */
	KUNIT_ASSERT_FALSE(test, can_read(address));
	KUNIT_EXPECT_FALSE(test, stray_access(address, is_write));
}

#endif /* MM_IRONHEAP_TESTS_SPATIAL_STRAYS_H */
