/* SPDX-License-Identifier: GPL-2.0 */
/* What Linux has promised the instruction that faulted in a layer's memory. */
#ifndef MM_IRONHEAP_CORE_FIXUPS_H
#define MM_IRONHEAP_CORE_FIXUPS_H

#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/uaccess.h>
#include <asm/extable.h>
#include <asm/trapnr.h>

/* The type of its exception fixup, or EX_TYPE_NONE. */
static inline int ironheap_fixup_at(struct pt_regs *regs)
{
	/* Under a kprobe it was a copy that faulted. This points back at the original. */
	kprobe_page_fault(regs, X86_TRAP_PF);
	return ex_get_fixup_type(regs->ip);
}

/* Its fixup is that of a user copy, and without SMAP its flags are too. */
static inline bool ironheap_is_probing_write(unsigned long ip)
{
	unsigned long size, offset;

	return kallsyms_lookup_size_offset(ip, &size, &offset) &&
	       ip - offset == (unsigned long)copy_to_kernel_nofault;
}

/* Whether the access may be to any address, and only wants to know if it works. */
static inline bool ironheap_is_probe(struct pt_regs *regs, int fixup, bool write)
{
	/* BPF follows pointers that Linux leaves stale. A load by words may overshoot. */
	if (fixup == EX_TYPE_BPF || fixup == EX_TYPE_ZEROPAD)
		return !write;
	if (!fixup || !pagefault_disabled())
		return false;
	/* A user copy is no probe of its kernel side. */
	return write ? ironheap_is_probing_write(regs->ip) : !(regs->flags & X86_EFLAGS_AC);
}

#endif /* MM_IRONHEAP_CORE_FIXUPS_H */
