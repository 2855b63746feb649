/* SPDX-License-Identifier: GPL-2.0 */
/*
 * PKRU, as user mode and the temporal layer's pku gate share it.
 *
 * Each CPU has two words. ironheap_gate_rights is what the gate's keys must
 * allow in the kernel, or 0 if the CPU has no gate. ironheap_user_rights is what
 * user mode has written for those keys, which means nothing but must come back.
 */
#ifndef _LINUX_IRONHEAP_PKRU_H
#define _LINUX_IRONHEAP_PKRU_H

#define IRONHEAP_PKRU_USER_KEYS	12
#define IRONHEAP_PKRU_USER_BITS	0x00ffffff

#ifdef __ASSEMBLY__

/*
 * These need the kernel's GS and CR3, and clobber %rax, %rcx, %rdx and the flags.
 * A paranoid entry may have interrupted either state, so it keeps PKRU in %r13.
 */
.macro IRONHEAP_PKRU_READ otherwise:req
	/* The gate forces PTI, so a machine without that pays for one jump. */
	ALTERNATIVE "jmp \otherwise", "", X86_FEATURE_PTI
	cmpl	$0, PER_CPU_VAR(ironheap_gate_rights)
	je	\otherwise
	xorl	%ecx, %ecx
	rdpkru
.endm

.macro IRONHEAP_PKRU_ENTER paranoid
#ifdef CONFIG_IRONHEAP_TEMPORAL_PKU
	IRONHEAP_PKRU_READ .Lno_gate_\@
.ifnb \paranoid
	movl	%eax, %r13d
.else
	movl	%eax, PER_CPU_VAR(ironheap_user_rights)
.endif
	andl	$IRONHEAP_PKRU_USER_BITS, %eax
	orl	PER_CPU_VAR(ironheap_gate_rights), %eax
	wrpkru
.Lno_gate_\@:
#endif
.endm

.macro IRONHEAP_PKRU_EXIT paranoid
#ifdef CONFIG_IRONHEAP_TEMPORAL_PKU
	IRONHEAP_PKRU_READ .Lno_gate_\@
.ifnb \paranoid
	movl	%r13d, %eax
.else
	/* The user's keys as they are now, and the rest as it left them. */
	xorl	PER_CPU_VAR(ironheap_user_rights), %eax
	andl	$IRONHEAP_PKRU_USER_BITS, %eax
	xorl	PER_CPU_VAR(ironheap_user_rights), %eax
.endif
	wrpkru
.Lno_gate_\@:
#endif
.endm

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
