/* SPDX-License-Identifier: GPL-2.0 */
/*
 * PKRU, as user mode and the temporal layer's pku method share it.
 *
 * Each CPU has two words. ironheap_kernel_rights is what the method's keys must
 * allow in the kernel, or 0 if the CPU does not use them. ironheap_user_rights is
 * what user mode has written for those keys, which means nothing but must come back.
 */
#ifndef _LINUX_IRONHEAP_PKRU_H
#define _LINUX_IRONHEAP_PKRU_H

#define IRONHEAP_PKRU_USER_KEYS	12
#define IRONHEAP_PKRU_USER_BITS	0x00ffffff

#ifdef __ASSEMBLY__

#include "ironheap_pkru.inc"

#else /* __ASSEMBLY__ */

#include <linux/jump_label.h>

DECLARE_STATIC_KEY_FALSE(ironheap_pkru_key);

u32 ironheap_rdpkru(void);
void ironheap_wrpkru(u32 pkru);

static __always_inline bool ironheap_shares_pkru(void)
{
#ifdef CONFIG_IRONHEAP_TEMPORAL_PKU
	return static_branch_unlikely(&ironheap_pkru_key);
#else
	return false;
#endif
}

static inline int ironheap_user_keys(void)
{
	return ironheap_shares_pkru() ? IRONHEAP_PKRU_USER_KEYS : 16;
}

#endif /* __ASSEMBLY__ */
#endif /* _LINUX_IRONHEAP_PKRU_H */
