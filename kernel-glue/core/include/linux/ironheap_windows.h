/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The addresses outside the direct map at which a layer maps slabs. Nearly every file
 * includes this one.
 */
#ifndef _LINUX_IRONHEAP_WINDOWS_H
#define _LINUX_IRONHEAP_WINDOWS_H

#include <linux/compiler.h>
#include <linux/types.h>

struct ironheap_windows {
	unsigned long start;
	/* A power of two, or 0 if no layer uses them. */
	unsigned long size;
	/* How much of the top of its region vmalloc has given up for them. */
	unsigned long taken;
	/* Whether an address there is used again only after a scan. */
	bool are_scanned;
};

extern struct ironheap_windows ironheap_windows;

static __always_inline bool ironheap_is_alias(unsigned long address)
{
	return IS_ENABLED(CONFIG_IRONHEAP_WINDOWS) &&
	       address - ironheap_windows.start < ironheap_windows.size;
}

/* If no slab is mapped there, the result is not in RAM. */
unsigned long __pure ironheap_alias_to_phys(unsigned long address);

/* Once vmalloc's region has its place, and before the direct map is made. */
void ironheap_reserve_windows(void);

#endif /* _LINUX_IRONHEAP_WINDOWS_H */
