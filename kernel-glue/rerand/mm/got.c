// SPDX-License-Identifier: GPL-2.0
/*
 * What code reads to find its way: the constant that leads wrappers to the current
 * generation, and the GOT. The loader fills that, and makes both read-only.
 */

#include <linux/uaccess.h>
#include <asm/ibt.h>
#include <asm/text-patching.h>

#include "glue.h"

void rerand_write_constant(void *place, unsigned long word)
{
	text_poke_copy(place, &word, sizeof(word));
}

/* Static calls' trampolines, for one, have no ENDBR. is_endbr() would take a sealed one. */
bool rerand_may_branch_to(unsigned long address)
{
#if HAS_KERNEL_IBT
	u32 first;

	if (cpu_feature_enabled(X86_FEATURE_IBT))
		return !get_kernel_nofault(first, (u32 *)address) && first == gen_endbr();
#endif
	return true;
}
