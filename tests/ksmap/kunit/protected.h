/* SPDX-License-Identifier: GPL-2.0 */
/* What the suites of the ksmap layer share. */
#ifndef MM_IRONHEAP_TESTS_KSMAP_PROTECTED_H
#define MM_IRONHEAP_TESTS_KSMAP_PROTECTED_H

#include <linux/ksmap.h>
#include <linux/uaccess.h>

#include "../../ksmap/glue.h"
#include "../core/fixture.h"

static inline void *writable_of(const void *address)
{
	return (void *)address + (KSMAP_WRITE_MAP - KSMAP_READ_MAP);
}

static inline void need_ksmap(struct kunit *test)
{
	if (!ksmap_enabled())
		kunit_skip(test, "ksmap is off");
}

static inline void need_smap_gate(struct kunit *test)
{
	if (!ksmap_uses_smap())
		kunit_skip(test, "ksmap does not use SMAP");
}

/* Plain accesses that survive their fault. */
bool stray_read(const void *address);
bool stray_write(const void *address, u8 value);
void expect_blocked_write(struct kunit *test, const char *cache, const void *address);

#endif /* MM_IRONHEAP_TESTS_KSMAP_PROTECTED_H */
