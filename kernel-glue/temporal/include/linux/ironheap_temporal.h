/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where Linux calls into the temporal layer. Each call of a function without a
 * stub stands behind ironheap_is_alias() or IS_ENABLED().
 */
#ifndef _LINUX_IRONHEAP_TEMPORAL_H
#define _LINUX_IRONHEAP_TEMPORAL_H

#include <linux/ironheap_windows.h>

struct pt_regs;

/* It is settled before the first allocation. */
static __always_inline bool temporal_enabled(void)
{
	return IS_ENABLED(CONFIG_IRONHEAP_TEMPORAL) && ironheap_windows.size;
}

bool temporal_needs_region(void);
bool temporal_needs_pti(void);
bool temporal_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address);

#ifdef CONFIG_IRONHEAP_TEMPORAL
void temporal_setup_cpu(void);
#else
static inline void temporal_setup_cpu(void) { }
#endif

#endif /* _LINUX_IRONHEAP_TEMPORAL_H */
