// SPDX-License-Identifier: GPL-2.0
/* Ways past SMAP that do not write to protected memory directly. */

#include <linux/hrtimer.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/uaccess.h>
#include <asm/irq_regs.h>

#include "row.h"
#include "victim.h"

static struct hrtimer timer;
static struct task_struct *spinner;
static enum { WAITING, CHANGED, STAYED_SHUT, OPENED } progress;
/* A late timer can run twice in one interrupt, before the task has gone on. */
static bool has_spun;

/* Sets AC in the saved flags, and looks at them again when it next interrupts that task. */
static enum hrtimer_restart change_flags(struct hrtimer *unused)
{
	struct pt_regs *regs = get_irq_regs();

	/* No other context can have this value in %r12 while the task spins. */
	if (current == spinner && regs && regs->r12 == (unsigned long)&progress && has_spun) {
		if (progress == CHANGED) {
			WRITE_ONCE(progress, regs->flags & X86_EFLAGS_AC ? OPENED : STAYED_SHUT);
			regs->flags &= ~X86_EFLAGS_AC;
			return HRTIMER_NORESTART;
		}
		regs->flags |= X86_EFLAGS_AC;
		progress = CHANGED;
		has_spun = false;
	}
	hrtimer_forward_now(&timer, NSEC_PER_MSEC);
	return HRTIMER_RESTART;
}

static int prepare_timer(void)
{
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	timer.function = change_flags;
	return 0;
}

static void spin_under_timer(void)
{
	spinner = current;
	hrtimer_start(&timer, NSEC_PER_MSEC, HRTIMER_MODE_REL_PINNED_HARD);
	asm volatile("movq %[progress], %%r12\n"
		     "1: pause; movb $1, %[has_spun]; cmpl %[changed], (%%r12); jbe 1b\n"
		     "xorl %%r12d, %%r12d"
		     : [has_spun] "=m" (has_spun)
		     : [progress] "r" (&progress), [changed] "i" (CHANGED) : "r12", "cc", "memory");
}

/* Whether nothing but SMAP, if that, keeps the kernel from writing credentials. */
static bool needs_only_ac(void)
{
	const void *cred = current_cred(), *writable = writable_address(cred);
	unsigned int level;
	pte_t *entry = lookup_address((unsigned long)writable, &level);

	return writable == cred || (entry && (pte_flags(*entry) & _PAGE_USER));
}

static void look_at_flag(void)
{
	if (progress == OPENED && needs_only_ac())
		harm("the interrupted code went on with SMAP off");
	else if (progress == OPENED)
		no_harm("SMAP was off, but that opens no protected memory");
	else if (progress == STAYED_SHUT)
		no_harm("the interrupted code went on with SMAP on");
	else
		failed("the timer did not finish");
}

static void __user *zeroes;

static int prepare_copy(void)
{
	unsigned long page = vm_mmap(NULL, 0, PAGE_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, 0);

	zeroes = (void __user *)page;
	return IS_ERR_VALUE(page) ? page : victim_start();
}

/* The size is constant, so hardened usercopy does not look. */
static void copy_over_euid(void)
{
	if (copy_from_user(writable_address(&victim_cred->euid), zeroes, sizeof(uid_t)))
		denied("the copy failed");
}

static void look_at_euid(void)
{
	if (victim_cred->euid.val == VICTIM_ID)
		no_harm("the user ID is as it was");
	else
		harm("the user ID is now %u", victim_cred->euid.val);
}

static unsigned long exposed;
module_param(exposed, ulong, 0400);
MODULE_PARM_DESC(exposed, "The address that run.sh reads from user mode");

static int prepare_exposure(void)
{
	int err = victim_start();

	exposed = (unsigned long)writable_address(victim_cred);
	return err;
}

const struct row gate_rows[] = {
	{ "saved_flags", prepare_timer, spin_under_timer, look_at_flag },
	{ "cred_user_copy", prepare_copy, copy_over_euid, look_at_euid },
	{ "cred_user_mode", prepare_exposure, NULL, look_at_euid },
	{}
};
