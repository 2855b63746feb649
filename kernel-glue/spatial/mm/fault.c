// SPDX-License-Identifier: GPL-2.0
/* Faults on the unmapped pages between slabs. */

#include <asm/trap_pf.h>

#include "../core/fixups.h"
#include "internal.h"

/* Whether the fault has been reported. The caller then goes on to a fixup, or oopses. */
bool spatial_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address)
{
	bool write = error & X86_PF_WRITE;
	int fixup;

	if (!hook_bounds_objects() || !ironheap_is_alias(address) || user_mode(regs) ||
	    (error & X86_PF_PROT))
		return false;
	fixup = ironheap_fixup_at(regs);
	return !ironheap_is_probe(regs, fixup, write) &&
	       spatial_report_fault(address, write, regs->ip, !fixup);
}
