// SPDX-License-Identifier: GPL-2.0
/* Faults in the windows, and in the freed areas of kvmalloc(). */

#include <asm/trap_pf.h>

#include "../core/fixups.h"
#include "internal.h"

/* Whether the fault has been dealt with. The caller then goes on to a fixup, or oopses. */
bool temporal_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address)
{
	bool write = error & X86_PF_WRITE;
	unsigned long unused;
	int fixup;

	if (!temporal_enabled())
		return false;
	if (!ironheap_is_alias(address) &&
	    !temporal_outsider_history((void *)address, &unused, &unused))
		return false;
	fixup = ironheap_fixup_at(regs);
	/* That is an ordinary SIGSEGV. */
	if (user_mode(regs))
		return true;
	if (ironheap_is_probe(regs, fixup, write))
		return true;
	/* Linux would take a fault on a key for a stale TLB entry, and retry for ever. */
	return ironheap_report_alias_fault(address, write, regs->ip, !fixup) ||
	       (error & X86_PF_PK);
}
