/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where protected memory lies. Nearly every file includes this one.
 *
 * It is mapped twice, in a hole of x86-64's memory map. All pointers lead to the
 * read-only mapping. The writable one can be reached only while the gate is open.
 */
#ifndef _LINUX_KSMAP_MAP_H
#define _LINUX_KSMAP_MAP_H

#include <linux/bug.h>
#include <linux/compiler.h>
#include <linux/jump_label.h>
#include <linux/types.h>

#ifdef CONFIG_IRONHEAP_KSMAP

#define KSMAP_MAP_SHIFT		37
#define KSMAP_READ_MAP		0xfffffe8000000000UL
#define KSMAP_WRITE_MAP		(KSMAP_READ_MAP + (2UL << KSMAP_MAP_SHIFT))

DECLARE_STATIC_KEY_FALSE(ksmap_key);
DECLARE_STATIC_KEY_FALSE(ksmap_smap_key);

/* Whether the layer is on. It is settled before the first allocation. */
static __always_inline bool ksmap_enabled(void)
{
	return static_branch_likely(&ksmap_key);
}

/* Whether it is on and its gate is SMAP, which any code that sets AC opens. */
static __always_inline bool ksmap_uses_smap(void)
{
	return static_branch_unlikely(&ksmap_smap_key);
}

static __always_inline bool ksmap_in_map(const void *address, unsigned long map)
{
	return (long)address >> KSMAP_MAP_SHIFT == (long)map >> KSMAP_MAP_SHIFT;
}

static __always_inline bool ksmap_contains(const void *address)
{
	return ksmap_in_map(address, KSMAP_READ_MAP);
}

/* For the CPU's set-up, as it starts or wakes. */
void ksmap_setup_cpu(void);

/* For NMIs: whether CR3 may hold the gate's private tables. */
bool ksmap_is_in_window(void);

void __cold ksmap_report_user_copy(const void *kernel_side);

/*
 * A user copy runs with SMAP open. Its start is all that needs checking,
 * as nothing is mapped for a long way before the writable mapping.
 */
static __always_inline void ksmap_check_user_copy(const void *kernel_side)
{
	if (ksmap_uses_smap() && unlikely(ksmap_in_map(kernel_side, KSMAP_WRITE_MAP))) {
		ksmap_report_user_copy(kernel_side);
		BUG();
	}
}

#else

static inline bool ksmap_enabled(void) { return false; }
static inline bool ksmap_uses_smap(void) { return false; }
static inline bool ksmap_contains(const void *address) { return false; }
static inline void ksmap_setup_cpu(void) { }
static inline bool ksmap_is_in_window(void) { return false; }
static __always_inline void ksmap_check_user_copy(const void *kernel_side) { }

#endif /* CONFIG_IRONHEAP_KSMAP */
#endif /* _LINUX_KSMAP_MAP_H */
