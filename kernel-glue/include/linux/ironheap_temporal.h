/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where Linux calls into the temporal layer. Each call stands behind
 * ironheap_is_alias() or IS_ENABLED(), so none of these needs a stub.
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

bool temporal_needs_pti(void);
void temporal_setup_cpu(void);
bool temporal_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address);

#endif /* _LINUX_IRONHEAP_TEMPORAL_H */
