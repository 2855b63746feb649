/* SPDX-License-Identifier: GPL-2.0 */
/* The innermost loop of a scan. Its page may be unmapped at any time. */

#include <linux/linkage.h>
#include <asm/asm.h>

/* Without a branch: the word is stored anyway, and %rax moves on unless it is below %rdx. */
.macro SIFT_WORD offset:req
.Lload\@:
	movq	\offset(%rdi), %r8
	_ASM_EXTABLE(.Lload\@, .Lunmapped)
	movq	%r8, (%rcx, %rax, 8)
	cmpq	%rdx, %r8
	sbbq	$-1, %rax
.endm

/* size_t ironheap_sift(from, count, lowest, to) */
SYM_FUNC_START(ironheap_sift)
	xorl	%eax, %eax
	subq	$16, %rsi
	jb	.Lrest
.Lsixteen:
	.irp index, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	SIFT_WORD 8*\index
	.endr
	subq	$-128, %rdi
	subq	$16, %rsi
	jae	.Lsixteen
.Lrest:
	addq	$16, %rsi
	jz	.Ldone
.Lone:
	SIFT_WORD 0
	addq	$8, %rdi
	decq	%rsi
	jnz	.Lone
.Ldone:
	RET
.Lunmapped:
	xorl	%eax, %eax
	RET
SYM_FUNC_END(ironheap_sift)
