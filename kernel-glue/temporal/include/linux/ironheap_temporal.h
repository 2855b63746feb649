/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where Linux calls into the temporal layer. Each call of a function without a
 * stub stands behind IS_ENABLED().
 */
#ifndef _LINUX_IRONHEAP_TEMPORAL_H
#define _LINUX_IRONHEAP_TEMPORAL_H

#include <linux/ironheap_windows.h>

/* It is settled before the direct map is made, unless the layer meets a late obstacle. */
static __always_inline bool temporal_enabled(void)
{
	return IS_ENABLED(CONFIG_IRONHEAP_TEMPORAL) && ironheap_windows.are_scanned;
}

/* Each returns when it is over. They sleep, and take the CPU hot-plug lock. */
void temporal_rotate(void);
void temporal_scan(void);
void temporal_scan_untracked(void);

#ifdef CONFIG_IRONHEAP_TEMPORAL

/*
 * For a cache whose usercopy region holds only bytes from or for user space, and never
 * one of the kernel's pointers. The scan leaves that region out.
 */
#define SLAB_USER_DATA	__SLAB_FLAG_BIT(_SLAB_USER_DATA)

void temporal_setup_cpu(void);

#else

#define SLAB_USER_DATA	__SLAB_FLAG_UNUSED

static inline void temporal_setup_cpu(void) { }

#endif /* CONFIG_IRONHEAP_TEMPORAL */
#endif /* _LINUX_IRONHEAP_TEMPORAL_H */
