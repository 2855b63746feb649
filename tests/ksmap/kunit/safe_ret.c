// SPDX-License-Identifier: GPL-2.0
/* NMIs that land in Safe RET during a user access, where Linux itself changes the registers. */

#include <linux/delay.h>
#include <linux/mman.h>
#include <asm/apic.h>
#include <asm/nmi.h>

#include "protected.h"

#define WANTED		20
#define PATIENCE	(60 * HZ)

static unsigned int landed;
static bool is_over;

static int on_nmi(unsigned int kind, struct pt_regs *regs)
{
	/* The frame that the NMI returns through lies just above, and Linux leaves it alone. */
	unsigned long interrupted = *(unsigned long *)(regs + 1);

	if ((regs->flags & X86_EFLAGS_AC) && interrupted != regs->ip)
		WRITE_ONCE(landed, landed + 1);
	return NMI_HANDLED;
}

static void send_nmis(struct work_struct *work)
{
	unsigned long deadline = jiffies + PATIENCE;

	while (READ_ONCE(landed) < WANTED && time_before(jiffies, deadline)) {
		apic->send_IPI_mask(cpumask_of(0), NMI_VECTOR);
		usleep_range(200, 400);
	}
	WRITE_ONCE(is_over, true);
}

static void an_nmi_in_safe_ret_is_no_violation(struct kunit *test)
{
	static DECLARE_WORK(sender, send_nmis);
	unsigned long before = violation_count(test, "changed_registers");
	unsigned int other = second_cpu(test);
	unsigned long user, failures = 0;

	need_smap_gate(test);
	if (!boot_cpu_has(X86_FEATURE_SRSO) && !boot_cpu_has(X86_FEATURE_SRSO_ALIAS))
		kunit_skip(test, "needs Safe RET");
	if (boot_cpu_has(X86_FEATURE_FSRS))
		kunit_skip(test, "needs a CPU on which clear_user() makes a call");
	user = kunit_vm_mmap(test, NULL, 0, PAGE_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, 0);
	KUNIT_ASSERT_TRUE(test, user && user < TASK_SIZE);
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(0)), 0);
	KUNIT_ASSERT_EQ(test, register_nmi_handler(NMI_LOCAL, on_nmi, NMI_FLAG_FIRST, "ksmap"), 0);

	landed = 0;
	is_over = false;
	schedule_work_on(other, &sender);
	while (!READ_ONCE(is_over)) {
		failures += clear_user((void __user *)user, 1);
		cond_resched();
	}
	flush_work(&sender);
	msleep(20);
	unregister_nmi_handler(NMI_LOCAL, "ksmap");

	KUNIT_EXPECT_GE(test, landed, WANTED);
	KUNIT_EXPECT_EQ(test, failures, 0);
	KUNIT_EXPECT_EQ(test, violation_count(test, "changed_registers"), before);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(an_nmi_in_safe_ret_is_no_violation),
	{}
};

/* It makes no mistake, and so runs under any response. */
static struct kunit_suite suite = {
	.name = "safe_ret",
	.test_cases = cases,
};

kunit_test_suite(suite);
