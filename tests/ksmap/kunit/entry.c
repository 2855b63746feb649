// SPDX-License-Identifier: GPL-2.0
/* Saved registers that a handler, or anyone else, changes while their context is interrupted. */

#include <linux/anon_inodes.h>
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/hrtimer.h>
#include <linux/mman.h>
#include <asm/apic.h>
#include <asm/irq_regs.h>
#include <asm/nmi.h>
#include <asm/unwind.h>

#include "protected.h"

#define MARK	0x1234UL

/* What the handlers do to the context that spin() runs in. */
static struct meddling {
	struct task_struct *task;
	struct hrtimer timer;
	bool spinning, done;
	/* Send an NMI from the timer, in a user access of its own. */
	bool nested;
	bool nmi_expected;
	unsigned long inner;
} meddling;

/* Returns what has become of %r12, which held MARK, and of the flags. */
static __always_inline unsigned long spin(bool *running, bool *until, unsigned long *flags)
{
	register unsigned long mark asm("r12") = MARK;

	asm volatile("movb $1, %[running]\n"
		     "1: pause; cmpb $0, %[until]; je 1b\n"
		     "movb $0, %[running]\n"
		     "pushfq; popq %[flags]"
		     : "+r" (mark), [running] "=m" (*running), [flags] "=&r" (*flags),
		       ASM_CALL_CONSTRAINT
		     : [until] "m" (*until) : "cc", "memory");
	return mark;
}

static noinline unsigned long spin_open(bool *running, bool *until)
{
	unsigned long mark, flags;

	stac();
	mark = spin(running, until, &flags);
	clac();
	return mark;
}

static noinline unsigned long spin_shut(bool *running, bool *until)
{
	unsigned long flags;

	spin(running, until, &flags);
	return flags;
}

static void meddle(struct pt_regs *regs)
{
	if (regs->flags & X86_EFLAGS_AC)
		regs->r12++;
	else
		regs->flags |= X86_EFLAGS_AC;
}

static bool is_spinning(struct pt_regs *regs)
{
	return current == meddling.task && meddling.spinning && regs && regs->r12 == MARK;
}

static bool inner_spinning, inner_done;

static int on_nmi(unsigned int kind, struct pt_regs *regs)
{
	if (!meddling.nmi_expected)
		return NMI_DONE;
	if (meddling.nested ? inner_spinning && regs->r12 == MARK : is_spinning(regs)) {
		meddle(regs);
		WRITE_ONCE(*(meddling.nested ? &inner_done : &meddling.done), true);
	}
	return NMI_HANDLED;
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct pt_regs *regs = get_irq_regs();

	if (!is_spinning(regs)) {
		hrtimer_forward_now(timer, NSEC_PER_MSEC);
		return HRTIMER_RESTART;
	}
	if (meddling.nested)
		meddling.inner = spin_open(&inner_spinning, &inner_done);
	meddle(regs);
	WRITE_ONCE(meddling.done, true);
	return HRTIMER_NORESTART;
}

static void send_nmis(struct work_struct *work)
{
	while (!READ_ONCE(meddling.done) && !READ_ONCE(inner_done)) {
		if (READ_ONCE(*(meddling.nested ? &inner_spinning : &meddling.spinning)))
			apic->send_IPI_mask(cpumask_of(0), NMI_VECTOR);
		msleep(20);
	}
}

/* Spins on CPU 0 until a timer, an NMI or both have meddled. Returns what the spin did. */
static unsigned long interrupted(struct kunit *test, bool open, bool timer, bool nmi)
{
	static DECLARE_WORK(sender, send_nmis);
	unsigned int other = second_cpu(test);
	unsigned long result;

	need_smap_gate(test);
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(0)), 0);
	meddling = (struct meddling){ .task = current, .nested = timer && nmi, .nmi_expected = nmi };
	inner_done = false;
	KUNIT_ASSERT_EQ(test, register_nmi_handler(NMI_LOCAL, on_nmi, NMI_FLAG_FIRST, "ksmap"), 0);
	hrtimer_init(&meddling.timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	meddling.timer.function = on_timer;
	if (timer)
		hrtimer_start(&meddling.timer, NSEC_PER_MSEC, HRTIMER_MODE_REL_PINNED_HARD);
	if (nmi)
		schedule_work_on(other, &sender);

	result = (open ? spin_open : spin_shut)(&meddling.spinning, &meddling.done);

	hrtimer_cancel(&meddling.timer);
	flush_work(&sender);
	msleep(20);
	unregister_nmi_handler(NMI_LOCAL, "ksmap");
	return result;
}

static void expect_changes(struct kunit *test, unsigned int count, unsigned long before)
{
	KUNIT_EXPECT_EQ(test, claim_reports(), count);
	KUNIT_EXPECT_EQ(test, violation_count(test, "changed_registers") - before, count);
}

static const struct context {
	const char *name;
	bool open, timer, nmi;
} contexts[] = {
	{ "a timer cannot set AC", .timer = true },
	{ "an NMI cannot set AC", .nmi = true },
	{ "a timer cannot change a user access", .open = true, .timer = true },
	{ "an NMI cannot change a user access", .open = true, .nmi = true },
	{ "nor one in a timer in another", .open = true, .timer = true, .nmi = true },
};

KUNIT_ARRAY_PARAM_DESC(context, contexts, name);

static void interrupts(struct kunit *test)
{
	unsigned long before = violation_count(test, "changed_registers");
	const struct context *context = test->param_value;
	unsigned long result = interrupted(test, context->open, context->timer, context->nmi);

	if (context->open)
		KUNIT_EXPECT_EQ(test, result, MARK);
	else
		KUNIT_EXPECT_FALSE(test, result & X86_EFLAGS_AC);
	if (meddling.nested)
		KUNIT_EXPECT_EQ(test, meddling.inner, MARK);
	expect_changes(test, context->timer + context->nmi, before);
}

/* The innermost interrupted kernel context of @task that had AC set. */
static struct pt_regs *open_context_of(struct task_struct *task)
{
	struct unwind_state state;

	for (unwind_start(&state, task, NULL, NULL); !unwind_done(&state);
	     unwind_next_frame(&state)) {
		struct pt_regs *regs = unwind_get_entry_regs(&state, NULL);

		if (regs && !user_mode(regs) && (regs->flags & X86_EFLAGS_AC))
			return regs;
	}
	return NULL;
}

static u64 decoy[8];
static bool fault_fails;

/* Aims the copy that faulted at the decoy, and sleeps. */
static vm_fault_t redirect_copy(struct vm_fault *fault)
{
	struct pt_regs *regs = open_context_of(current);

	if (regs)
		regs->di = (unsigned long)decoy;
	msleep(20);
	fault->page = fault_fails ? NULL : alloc_page(GFP_KERNEL);
	if (!fault->page)
		return VM_FAULT_SIGBUS;
	memset(page_address(fault->page), 0xab, PAGE_SIZE);
	return 0;
}

static int map_slow_file(struct file *file, struct vm_area_struct *vma)
{
	static const struct vm_operations_struct operations = { .fault = redirect_copy };

	vma->vm_ops = &operations;
	return 0;
}

static void copy_with_fault(struct kunit *test, bool fails)
{
	static const struct file_operations operations = { .mmap = map_slow_file };
	unsigned long before = violation_count(test, "changed_registers"), user;
	u64 wanted[ARRAY_SIZE(decoy)] = {};
	struct file *file;

	need_smap_gate(test);
	file = anon_inode_getfile("ksmap", &operations, NULL, O_RDONLY);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, file);
	user = kunit_vm_mmap(test, file, 0, PAGE_SIZE, PROT_READ, MAP_PRIVATE, 0);
	fput(file);
	KUNIT_ASSERT_TRUE(test, user && user < TASK_SIZE);

	fault_fails = fails;
	KUNIT_EXPECT_EQ(test, copy_from_user(wanted, (void __user *)user, sizeof(wanted)),
			fails ? sizeof(wanted) : 0);
	KUNIT_EXPECT_NULL(test, memchr_inv(wanted, fails ? 0 : 0xab, sizeof(wanted)));
	KUNIT_EXPECT_NULL(test, memchr_inv(decoy, 0, sizeof(decoy)));
	/* After a fault, the copy may try again byte by byte. */
	KUNIT_EXPECT_GE(test, violation_count(test, "changed_registers") - before, 1);
	KUNIT_EXPECT_GE(test, claim_reports(), 1);
}

static void a_copy_asleep_in_its_page_fault_cannot_be_redirected(struct kunit *test)
{
	copy_with_fault(test, false);
}

static void nor_can_one_that_goes_on_to_its_fixup(struct kunit *test)
{
	copy_with_fault(test, true);
}

static void change_preempted(struct work_struct *work)
{
	struct pt_regs *regs;

	do {
		msleep(20);
		regs = READ_ONCE(meddling.spinning) ? open_context_of(meddling.task) : NULL;
	} while (!regs);
	meddle(regs);
	WRITE_ONCE(meddling.done, true);
}

static void a_preempted_user_access_cannot_be_changed(struct kunit *test)
{
	unsigned long before = violation_count(test, "changed_registers");
	static DECLARE_WORK(changer, change_preempted);

	need_smap_gate(test);
	if (!preempt_model_preemptible())
		kunit_skip(test, "needs preempt=full");
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(0)), 0);
	meddling = (struct meddling){ .task = current };
	schedule_work_on(0, &changer);
	KUNIT_EXPECT_EQ(test, spin_open(&meddling.spinning, &meddling.done), MARK);
	flush_work(&changer);
	expect_changes(test, 1, before);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(interrupts, context_gen_params),
	KUNIT_CASE(a_copy_asleep_in_its_page_fault_cannot_be_redirected),
	KUNIT_CASE(nor_can_one_that_goes_on_to_its_fixup),
	KUNIT_CASE(a_preempted_user_access_cannot_be_changed),
	{}
};

IRONHEAP_SUITE(ksmap_entry, cases);
