/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The windows of the temporal layer, in which slabs are mapped. Each is an
 * alias of physical memory from address 0. Nearly every file includes this one.
 */
#ifndef _LINUX_IRONHEAP_WINDOWS_H
#define _LINUX_IRONHEAP_WINDOWS_H

#include <linux/compiler.h>
#include <linux/types.h>

#define IRONHEAP_WINDOWS_TB	16

struct ironheap_windows {
	/* Of the first window, and of them all. The size is 0 while the layer is off. */
	unsigned long start;
	unsigned long size;
	/* The size of one, less 1. */
	unsigned long mask;
	/* Where the IRONHEAP_WINDOWS_TB that they lie in begin. */
	unsigned long region;
};

extern struct ironheap_windows ironheap_windows;

static __always_inline bool ironheap_is_alias(unsigned long address)
{
	return IS_ENABLED(CONFIG_IRONHEAP_TEMPORAL) &&
	       address - ironheap_windows.start < ironheap_windows.size;
}

static __always_inline unsigned long ironheap_alias_to_phys(unsigned long address)
{
	return (address - ironheap_windows.start) & ironheap_windows.mask;
}

#endif /* _LINUX_IRONHEAP_WINDOWS_H */
