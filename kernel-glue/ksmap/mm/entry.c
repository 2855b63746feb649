// SPDX-License-Identifier: GPL-2.0
/* The interrupt entry path, for contexts in the kernel that the SMAP gate is open to. */

#include <linux/entry-common.h>
#include <linux/panic.h>
#include <asm/extable_fixup_types.h>
#include <asm/nospec-branch.h>
#include <asm/ptrace.h>

#include "internal.h"

/* What logic/contexts.rs and linux/arch.rs take for granted. */
static_assert(sizeof(struct pt_regs) == 21 * sizeof(long));
static_assert(offsetof(struct pt_regs, orig_ax) == 15 * sizeof(long));
static_assert(offsetof(struct pt_regs, flags) == 18 * sizeof(long));
static_assert(EX_TYPE_DEFAULT == 1);

/* The words that IRET loads, which are the last of struct pt_regs. */
enum { IRET_IP, IRET_CS, IRET_FLAGS, IRET_SP, IRET_SS, IRET_WORDS };

/* The handler has left, so RCU may not be watching. */
static noinstr void report(struct pt_regs *regs, bool too_deep)
{
	irqentry_state_t state = irqentry_nmi_enter(regs);

	instrumentation_begin();
	if (too_deep)
		panic("Ironheap cannot save the registers of another interrupted user copy");
	ironheap_report_changed_registers(regs, regs->ip);
	instrumentation_end();
	irqentry_nmi_exit(regs, state);
}

/* AC was set. */
asmlinkage noinstr void ksmap_enter(struct pt_regs *regs, bool emulates)
{
	if (ksmap_uses_smap() && !user_mode(regs) &&
	    !ironheap_context_save(current, regs, emulates))
		report(regs, true);
}

asmlinkage noinstr void ksmap_leave(struct pt_regs *regs)
{
	if (ksmap_uses_smap() && ironheap_context_check(current, regs, true))
		report(regs, false);
}

#ifdef CONFIG_MITIGATION_SRSO
/* The sequence is a LEA of this many bytes, and a RET. */
#define SAFE_RET_LAST	5

static __always_inline bool is_in_safe_ret(unsigned long ip)
{
	if (cpu_feature_enabled(X86_FEATURE_SRSO_ALIAS))
		return ip - (unsigned long)srso_alias_safe_ret <= SAFE_RET_LAST;
	return cpu_feature_enabled(X86_FEATURE_SRSO) &&
	       ip - (unsigned long)srso_safe_ret <= SAFE_RET_LAST;
}
#else
static __always_inline bool is_in_safe_ret(unsigned long ip)
{
	return false;
}
#endif

/* On entry, Linux finishes an interrupted Safe RET in @regs, but not in an NMI's @copy. */
static __always_inline bool is_before_safe_ret(const unsigned long copy[IRET_WORDS],
					       const struct pt_regs *regs)
{
	return is_in_safe_ret(copy[IRET_IP]) && copy[IRET_CS] == regs->csx &&
	       copy[IRET_FLAGS] == regs->flags && regs->sp - copy[IRET_SP] <= 2 * sizeof(long) &&
	       copy[IRET_SS] == regs->ssx;
}

/*
 * An NMI returns through a copy of the last words of @regs, just above them. A
 * nested NMI may rewrite that copy at any time, but leaves AC clear in it.
 */
asmlinkage noinstr void ksmap_leave_nmi(struct pt_regs *regs)
{
	unsigned long *checked = &regs->ip, *used = (unsigned long *)(regs + 1);
	unsigned long seen[IRET_WORDS];
	bool differs = false;

	if (!ksmap_uses_smap())
		return;
	ksmap_leave(regs);
	for (unsigned int i = 0; i < IRET_WORDS; i++) {
		seen[i] = READ_ONCE(used[i]);
		differs |= seen[i] != checked[i];
	}
	/* If AC is still set now, no nested NMI came between those reads. */
	if (!differs || !(READ_ONCE(used[IRET_FLAGS]) & X86_EFLAGS_AC) ||
	    is_before_safe_ret(seen, regs))
		return;
	for (unsigned int i = 0; i < IRET_WORDS; i++)
		WRITE_ONCE(used[i], checked[i]);
	report(regs, false);
}

/* A page fault may have slept, so a change must start from the protected copy. */
void ksmap_before_change(struct pt_regs *regs)
{
	if (ksmap_uses_smap() && ironheap_context_check(current, regs, false))
		ironheap_report_changed_registers(regs, regs->ip);
}

void ksmap_after_change(struct pt_regs *regs)
{
	if (ksmap_uses_smap())
		ironheap_context_accept(current, regs);
}

void ksmap_abandon_contexts(void)
{
	ksmap_abandon_window();
	guard(irqsave)();
	if (ksmap_uses_smap())
		ironheap_contexts_abandon(current);
}
