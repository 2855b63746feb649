/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For an access through the gate that faulted because the user's PKRU denies
 * key 0. Both keep every register but the flags. The user's value lies in a
 * word that the caller has pushed. A context switch in between carries PKRU
 * along.
 */

#include <linux/linkage.h>

#define KEY_0_DENIED	3
#define SAVED_RIGHTS	4*8(%rsp)

.macro SAVE_SCRATCH
	pushq	%rax
	pushq	%rcx
	pushq	%rdx
	xorl	%ecx, %ecx
	xorl	%edx, %edx
.endm

.macro WRITE_RIGHTS_AND_RETURN
	wrpkru
	popq	%rdx
	popq	%rcx
	popq	%rax
	RET
.endm

	.section .noinstr.text, "ax"

SYM_FUNC_START(ironheap_open_key)
	SAVE_SCRATCH
	rdpkru
	movl	%eax, SAVED_RIGHTS
	andl	$~KEY_0_DENIED, %eax
	WRITE_RIGHTS_AND_RETURN
SYM_FUNC_END(ironheap_open_key)

SYM_FUNC_START(ironheap_restore_key)
	SAVE_SCRATCH
	/* Key 0 alone: an interrupt may have changed the others for libmpk. */
	rdpkru
	xorl	SAVED_RIGHTS, %eax
	andl	$~KEY_0_DENIED, %eax
	xorl	SAVED_RIGHTS, %eax
	WRITE_RIGHTS_AND_RETURN
SYM_FUNC_END(ironheap_restore_key)
