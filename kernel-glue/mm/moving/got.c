// SPDX-License-Identifier: GPL-2.0
/*
 * What code in an alias reads to find its way: the page of each generation, and the
 * module's GOT. The loader fills that, and makes it read-only with other constants.
 */

#include <linux/mm.h>
#include <linux/uaccess.h>
#include <asm/ibt.h>

#include "moving.h"

/* Aliases map the page read-only, and none maps it now. */
void ironheap_write_key(unsigned long pfn, u64 key)
{
	WRITE_ONCE(*(u64 *)pfn_to_kaddr(pfn), key);
}

/* Static calls' trampolines, for one, have no ENDBR. is_endbr() would take a sealed one. */
bool ironheap_may_branch_to(unsigned long address)
{
#if HAS_KERNEL_IBT
	u32 first;

	if (cpu_feature_enabled(X86_FEATURE_IBT))
		return !get_kernel_nofault(first, (u32 *)address) && first == gen_endbr();
#endif
	return true;
}
