// SPDX-License-Identifier: GPL-2.0
/*
 * Real accesses that survive their faults. The handler returns, since a jump
 * out of it would lose the thread's PKRU.
 */

#include <ucontext.h>

#include "harness.h"
#include "probe.h"

asm(".text\n"
"probe_load:	.cfi_startproc\n"
"		movb (%rdi), %al\n"
"		jmp probe_passed\n"
"probe_store:	lock orb $0, (%rdi)\n"
"probe_passed:	movl $1, %eax\n"
"		ret\n"
"probe_call:	movl $1, %eax\n"
"		jmp *%rdi\n"
"probe_failed:	xorl %eax, %eax\n"
"		ret\n"
"		.cfi_endproc\n");

static void on_fault(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	greg_t ip = registers[REG_RIP];

	if (ip == (greg_t)probe_load || ip == (greg_t)probe_store ||
	    (ip == registers[REG_RDI] && ip == (greg_t)info->si_addr))
		registers[REG_RIP] = (greg_t)probe_failed;
	else
		signal(number, SIG_DFL);
}

void install_probes(void)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	sigfillset(&action.sa_mask);
	OK(sigaction(SIGSEGV, &action, NULL));
}

int access_to(const void *address)
{
	if (!probe_load(address))
		return NONE;
	return probe_store(address) ? RW : R;
}

/* The code is a lone `ret`. */
bool can_execute(const void *code)
{
	return probe_call(code);
}
