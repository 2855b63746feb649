/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a module's wrappers jump to. logic/generation.rs and logic/pools.rs have
 * the protocols. They take no lock and work in any context.
 *
 * %r10: where the module keeps its current generation
 * %r11: the offset of the function's landing in the alias
 *
 * The arguments, and the result in %rax and %rdx, pass through untouched.
 */

#include <linux/export.h>
#include <linux/linkage.h>
#include <asm/asm.h>
#include <asm/asm-offsets.h>
#include <asm/nospec-branch.h>
#include <asm/percpu.h>

#include "glue.h"

#define CURRENT_TASK	PER_CPU_VAR(pcpu_hot + X86_current_task)
#define SAVED_REGISTERS	(2 * 8)
#define FIRST_ARGUMENT	(2 * 8)
/* A borrowed stack starts so far down, or a nested wrapper would read its guard page. */
#define MOST_FORWARDED	(16 * 8)

/* Leaves the generation's counters in %rbx, and the landing in %r11. */
.macro ENTER_GENERATION again, changed
\again:
	movq	(%r10), %rax
	movq	RERAND_GENERATION_COUNTERS(%rax), %rbx
	incq	%gs:RERAND_COUNTER_ENTERED(%rbx)
	cmpq	(%r10), %rax
	jne	\changed
	addq	RERAND_GENERATION_BASE(%rax), %r11
.endm

/* Leaves the stack's record in %r12. If the task migrates, it only uses another pool. */
.macro TRY_SLOT slot
	movq	PER_CPU_VAR(rerand_pool + 8 * (\slot)), %r12
	lock btsq $RERAND_STACK_BUSY_BIT, RERAND_STACK_STATE(%r12)
.endm

.macro NO_SWITCH reason, call
	incq	PER_CPU_VAR(rerand_no_switches + 8 * \reason)
	xorl	%r12d, %r12d
	jmp	\call
.endm

/*
 * There may be fewer arguments than are forwarded, and nothing above them but the
 * guard page of the interrupt stack. Then the read faults, and a zero stands in.
 */
.macro FORWARD_WORD words, index
.if \index < \words
.Lread_\words\()_\index:
	pushq	FIRST_ARGUMENT + 8 * \index(%rbp)
.Lnext_\words\()_\index:
.endif
.endm

.macro FORWARD_ZERO words, index
.if \index < \words
.Lzero_\words\()_\index:
	pushq	$0
	jmp	.Lnext_\words\()_\index
	_ASM_EXTABLE(.Lread_\words\()_\index, .Lzero_\words\()_\index)
.endif
.endm

.macro FOR_EACH_WORD action, words
.irp index, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0
	\action \words, \index
.endr
.endm

.macro WRAPPED_CALL words
SYM_FUNC_START(ironheap_call_\words)
	/* The unwinder follows %rbp back to the stack that the call came from. */
	pushq	%rbp
	movq	%rsp, %rbp
	pushq	%rbx
	pushq	%r12
	ENTER_GENERATION .Lagain_\@, .Lchanged_\@

	xorl	%r12d, %r12d
	cmpb	$0, rerand_switches_stacks(%rip)
	je	.Lcall_\@
	testl	$RERAND_in_interrupt, PER_CPU_VAR(pcpu_hot + X86_preempt_count)
	jnz	.Lin_interrupt_\@
	movq	CURRENT_TASK, %r10
	cmpq	$0, TASK_rerand_stack(%r10)
	jne	.Lnested_\@
	TRY_SLOT 0
	jc	.Lother_slots_\@
.Lswitch_\@:
	movq	RERAND_STACK_TOP(%r12), %rax
	movq	%rsp, (%rax)
	movq	%rax, TASK_rerand_stack(%r10)
#ifdef CONFIG_RANDOMIZE_KSTACK_OFFSET
	movl	%esp, %r10d
	andl	$0x3f8, %r10d
	subq	%r10, %rax
#endif
	leaq	-MOST_FORWARDED(%rax), %rsp

.Lcall_\@:
	FOR_EACH_WORD FORWARD_WORD, \words
	CALL_NOSPEC r11
	leaq	-SAVED_REGISTERS(%rbp), %rsp

	testq	%r12, %r12
	jz	.Lleave_\@
	movq	CURRENT_TASK, %r10
	movq	$0, TASK_rerand_stack(%r10)
	movq	$RERAND_STACK_USED, RERAND_STACK_STATE(%r12)
.Lleave_\@:
	incq	%gs:RERAND_COUNTER_LEFT(%rbx)
	popq	%r12
	popq	%rbx
	popq	%rbp
	RET

.Lchanged_\@:
	incq	%gs:RERAND_COUNTER_LEFT(%rbx)
	jmp	.Lagain_\@
.Lin_interrupt_\@:
	NO_SWITCH RERAND_NO_SWITCH_IN_INTERRUPT, .Lcall_\@
.Lnested_\@:
	NO_SWITCH RERAND_NO_SWITCH_NESTED, .Lcall_\@
.Lother_slots_\@:
	.set	.Lslot, 1
	.rept	RERAND_STACKS_PER_CPU - 1
	TRY_SLOT .Lslot
	jnc	.Lswitch_\@
	.set	.Lslot, .Lslot + 1
	.endr
	NO_SWITCH RERAND_NO_SWITCH_POOL_EMPTY, .Lcall_\@
	FOR_EACH_WORD FORWARD_ZERO, \words
SYM_FUNC_END(ironheap_call_\words)
.endm

	.text

/* One for each of FORWARDED_WORDS in logic/plan.rs. */
WRAPPED_CALL 0
EXPORT_SYMBOL(ironheap_call_0)
WRAPPED_CALL 2
EXPORT_SYMBOL(ironheap_call_2)
WRAPPED_CALL 8
EXPORT_SYMBOL(ironheap_call_8)
WRAPPED_CALL 16
EXPORT_SYMBOL(ironheap_call_16)

/* A module that was placed once keeps its one generation, so nobody need be counted. */
SYM_FUNC_START(ironheap_call_placed)
	movq	(%r10), %r10
	addq	RERAND_GENERATION_BASE(%r10), %r11
	JMP_NOSPEC r11
SYM_FUNC_END(ironheap_call_placed)
EXPORT_SYMBOL(ironheap_call_placed)
