// SPDX-License-Identifier: GPL-2.0
/* Accesses to the domain that did not go through the gate. */

#include <linux/export.h>
#include <linux/mm.h>
#include <linux/stacktrace.h>
#include <asm/trap_pf.h>

#include "../fixups.h"
#include "domain.h"

static bool is_in_init_cred(unsigned long address)
{
	return address - (unsigned long)&init_cred < sizeof(init_cred) ||
	       address - (unsigned long)lm_alias(&init_cred) < sizeof(init_cred);
}

/* Where the domain's own pointer to @address leads, or 0 if it is not the domain's. */
static unsigned long view_of(unsigned long address)
{
	if (ksmap_contains((void *)address) || is_in_init_cred(address))
		return address;
	if (ksmap_in_map((void *)address, KSMAP_WRITE_MAP))
		return address - TO_ALIAS;
	return ksmap_view_of_direct(address);
}

/* Whether the fault is the domain's. The caller then goes on to a fixup, or oopses. */
bool ksmap_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address)
{
	bool open = regs->flags & X86_EFLAGS_AC, write = error & X86_PF_WRITE;
	unsigned long view = user_mode(regs) ? 0 : view_of(address);
	int fixup;

	if (!view)
		return false;
	/* A wild offset of the task's record faults, and would again in the oops. */
	if (view - (unsigned long)ksmap_binding_of(current) < sizeof(struct ksmap_binding))
		ksmap_cred_mismatch(current, KSMAP_ROLE_cred);
	/* The gate tries again with the user's key open. A probe only wants to know. */
	fixup = ironheap_fixup_at(regs);
	if (fixup && (open ? error & X86_PF_PK : !write || ironheap_is_probe(regs, fixup, write)))
		return true;
	ironheap_report_blocked(address, view,
				open ? IRONHEAP_USER_COPY : write ? IRONHEAP_WRITE : IRONHEAP_READ,
				regs->ip, !fixup);
	return true;
}

void ksmap_report_user_copy(const void *kernel_side)
{
	unsigned long address = (unsigned long)kernel_side;

	ironheap_report_blocked(address, address - TO_ALIAS, IRONHEAP_USER_COPY, _RET_IP_, true);
}
EXPORT_SYMBOL(ksmap_report_user_copy);

/* Who called the allocator, for a report from a path that does not pass that along. */
unsigned long ironheap_outside_caller(void)
{
	unsigned long frame = _RET_IP_;

#ifdef CONFIG_STACKTRACE
	stack_trace_save(&frame, 1, 3);
#endif
	return frame;
}

void ironheap_oops(void)
{
	/* Not BUG(), after which objtool would have to be told that this never returns. */
	BUG_ON(ksmap_enabled());
}
