/* SPDX-License-Identifier: GPL-2.0 */
/* The entry code's half of <linux/ironheap_pkru.h>. */

/*
 * These need the kernel's GS and CR3, and clobber %rax, %rcx, %rdx and the flags.
 * A paranoid entry may have interrupted either state, so it keeps PKRU in %r13.
 */
.macro IRONHEAP_PKRU_READ otherwise:req
	/* The pku method forces PTI, so a machine without that pays for one jump. */
	ALTERNATIVE "jmp \otherwise", "", X86_FEATURE_PTI
	cmpl	$0, PER_CPU_VAR(ironheap_kernel_rights)
	je	\otherwise
	xorl	%ecx, %ecx
	rdpkru
.endm

.macro IRONHEAP_PKRU_ENTER paranoid
#ifdef CONFIG_IRONHEAP_TEMPORAL_PKU
	IRONHEAP_PKRU_READ .Lno_pku_\@
.ifnb \paranoid
	movl	%eax, %r13d
.else
	movl	%eax, PER_CPU_VAR(ironheap_user_rights)
.endif
	andl	$IRONHEAP_PKRU_USER_BITS, %eax
	orl	PER_CPU_VAR(ironheap_kernel_rights), %eax
	wrpkru
.Lno_pku_\@:
#endif
.endm

.macro IRONHEAP_PKRU_EXIT paranoid
#ifdef CONFIG_IRONHEAP_TEMPORAL_PKU
	IRONHEAP_PKRU_READ .Lno_pku_\@
.ifnb \paranoid
	movl	%r13d, %eax
.else
	/* The user's keys as they are now, and the rest as it left them. */
	xorl	PER_CPU_VAR(ironheap_user_rights), %eax
	andl	$IRONHEAP_PKRU_USER_BITS, %eax
	xorl	PER_CPU_VAR(ironheap_user_rights), %eax
.endif
	wrpkru
.Lno_pku_\@:
#endif
.endm
