// SPDX-License-Identifier: GPL-2.0
/* Accesses to protected memory that did not go through the gate. */

#include <linux/export.h>
#include <linux/mm.h>
#include <linux/stacktrace.h>
#include <asm/trap_pf.h>

#include "../core/fixups.h"
#include "internal.h"

/* Where the kernel reads the byte at @address, or 0 if that is not protected. */
static unsigned long read_only_of(unsigned long address)
{
	if (ksmap_contains((void *)address) || ksmap_is_rare((void *)address))
		return address;
	if (ksmap_in_map((void *)address, KSMAP_WRITE_MAP))
		return address - TO_WRITABLE;
	return ksmap_read_only_of_direct(address);
}

/* Whether the fault is in protected memory. The caller then goes on to a fixup, or oopses. */
bool ksmap_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address)
{
	bool open = regs->flags & X86_EFLAGS_AC, write = error & X86_PF_WRITE;
	enum ironheap_ksmap_access access = write ? IRONHEAP_KSMAP_WRITE : IRONHEAP_KSMAP_READ;
	unsigned long read_only;
	int fixup;

	if (!ksmap_enabled() || user_mode(regs))
		return false;
	read_only = read_only_of(address);
	if (!read_only)
		return false;
	/* A wild offset of the task's record faults, and would again in the oops. */
	if (read_only - (unsigned long)ksmap_record_at(&current->ksmap_record) < KSMAP_RECORD_SIZE &&
	    !write)
		ksmap_cred_mismatch(current, KSMAP_ROLE_cred);
	/* SMAP's gate tries again with the user's key open. A probe only wants to know. */
	fixup = ironheap_fixup_at(regs);
	if (fixup && (open ? ksmap_uses_smap() && (error & X86_PF_PK) :
			     !write || ironheap_is_probe(regs, fixup, write)))
		return true;
	if (open)
		access = IRONHEAP_KSMAP_USER_COPY;
	ironheap_ksmap_report_blocked(address, read_only, access, regs->ip, !fixup);
	return true;
}

void ksmap_report_user_copy(const void *kernel_side)
{
	unsigned long address = (unsigned long)kernel_side;

	ironheap_ksmap_report_blocked(address, address - TO_WRITABLE, IRONHEAP_KSMAP_USER_COPY,
				      _RET_IP_, true);
}
EXPORT_SYMBOL(ksmap_report_user_copy);

/* Who called the allocator, for a report from a path that does not pass that along. */
unsigned long ironheap_ksmap_outside_caller(void)
{
	unsigned long frame = _RET_IP_;

#ifdef CONFIG_STACKTRACE
	stack_trace_save(&frame, 1, 3);
#endif
	return frame;
}

void ironheap_ksmap_oops(void)
{
	/* Not BUG(), after which objtool would have to be told that this never returns. */
	BUG_ON(ksmap_enabled());
}
