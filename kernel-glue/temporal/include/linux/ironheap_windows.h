/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The addresses at which the temporal layer maps slabs. Nearly every file includes
 * this one.
 */
#ifndef _LINUX_IRONHEAP_WINDOWS_H
#define _LINUX_IRONHEAP_WINDOWS_H

#include <linux/compiler.h>
#include <linux/types.h>

struct ironheap_windows {
	unsigned long start;
	/* A power of two, or 0 while the layer is off. */
	unsigned long size;
};

extern struct ironheap_windows ironheap_windows;

static __always_inline bool ironheap_is_alias(unsigned long address)
{
	return IS_ENABLED(CONFIG_IRONHEAP_TEMPORAL) &&
	       address - ironheap_windows.start < ironheap_windows.size;
}

/* If no slab is mapped there, the result is not in RAM. */
unsigned long __pure ironheap_alias_to_phys(unsigned long address);

#endif /* _LINUX_IRONHEAP_WINDOWS_H */
