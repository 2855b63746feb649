// SPDX-License-Identifier: GPL-2.0
/* Faults in the windows. */

#include <linux/extable.h>
#include <linux/uaccess.h>
#include <asm/extable.h>
#include <asm/trap_pf.h>

#include "windows.h"

/* Whether the fault has been dealt with. The caller then goes on to a fixup, or oopses. */
bool temporal_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address)
{
	int fixup = ex_get_fixup_type(regs->ip);
	bool write = error & X86_PF_WRITE;

	/* That is an ordinary SIGSEGV. */
	if (user_mode(regs))
		return true;
	/* A probe only wants to know, and a load by words may overshoot a live object. */
	if (!write && (fixup == EX_TYPE_ZEROPAD || (fixup && pagefault_disabled())))
		return true;
	/* Linux would take a fault on a key for a stale TLB entry, and retry for ever. */
	return ironheap_report_alias_fault(address, write, regs->ip, !fixup) ||
	       (error & X86_PF_PK);
}
