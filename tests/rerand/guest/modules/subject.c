// SPDX-License-Identifier: GPL-2.0
/* A moving module that does what drivers do. It knows nothing of moving. */

#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/jump_label.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/timer.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>

#include "subject.h"

static DEFINE_STATIC_KEY_FALSE(key);

/* The barriers prevent tail calls, so that both functions are in a backtrace. */
static noinline unsigned long subject_inner(visitor_t visitor, void *argument)
{
	unsigned long result = visitor(argument);

	barrier();
	return result;
}

unsigned long subject_visit(visitor_t visitor, void *argument)
{
	unsigned long result = subject_inner(visitor, argument);

	barrier();
	return result;
}
EXPORT_SYMBOL_GPL(subject_visit);

unsigned long subject_load_address(void)
{
	return _THIS_IP_;
}
EXPORT_SYMBOL_GPL(subject_load_address);

unsigned long subject_stored_return(void)
{
	return _RET_IP_;
}
EXPORT_SYMBOL_GPL(subject_stored_return);

struct halves subject_weigh(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
	return (struct halves){ a + b + c + d + e + f, 100 * g + 10 * h + i };
}
EXPORT_SYMBOL_GPL(subject_weigh);

bool subject_can_read(const long *address)
{
	long value;

	__get_kernel_nofault(&value, address, long, fault);
	return true;
fault:
	return false;
}
EXPORT_SYMBOL_GPL(subject_can_read);

bool subject_branch(void)
{
	return static_branch_unlikely(&key);
}
EXPORT_SYMBOL_GPL(subject_branch);

void subject_set_branch(bool is_taken)
{
	if (is_taken)
		static_branch_enable(&key);
	else
		static_branch_disable(&key);
}
EXPORT_SYMBOL_GPL(subject_set_branch);

static DEFINE_PER_CPU(int, counter);

/* How much the count has grown by its address, after an increment by its segment. */
int subject_count_on_cpu(void)
{
	int *place = get_cpu_ptr(&counter);
	int before = READ_ONCE(*place), after;

	this_cpu_inc(counter);
	barrier();
	after = READ_ONCE(*place);
	put_cpu_ptr(&counter);
	return after - before;
}
EXPORT_SYMBOL_GPL(subject_count_on_cpu);

static DECLARE_COMPLETION(called);

static enum hrtimer_restart in_hard_interrupt(struct hrtimer *timer)
{
	complete(&called);
	return HRTIMER_NORESTART;
}

static void in_soft_interrupt(struct timer_list *timer)
{
	complete(&called);
}

static void in_worker(struct work_struct *work)
{
	complete(&called);
}

static int in_thread(void *unused)
{
	complete(&called);
	while (!kthread_should_stop())
		msleep(20);
	return 0;
}

/* Returns how many of the four ran. They lie on the stack, which debug objects check. */
int subject_run_callbacks(void)
{
	struct task_struct *thread = kthread_run(in_thread, NULL, "subject");
	struct timer_list timer;
	struct work_struct work;
	struct hrtimer hrtimer;
	int calls = 0;

	hrtimer_init_on_stack(&hrtimer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	hrtimer.function = in_hard_interrupt;
	hrtimer_start(&hrtimer, 30 * NSEC_PER_MSEC, HRTIMER_MODE_REL_HARD);
	timer_setup_on_stack(&timer, in_soft_interrupt, 0);
	mod_timer(&timer, jiffies + HZ / 20);
	INIT_WORK_ONSTACK(&work, in_worker);
	schedule_work(&work);

	while (calls < 4 && wait_for_completion_timeout(&called, 10 * HZ))
		calls++;

	hrtimer_cancel(&hrtimer);
	destroy_hrtimer_on_stack(&hrtimer);
	timer_shutdown_sync(&timer);
	destroy_timer_on_stack(&timer);
	cancel_work_sync(&work);
	destroy_work_on_stack(&work);
	if (!IS_ERR(thread))
		kthread_stop(thread);
	return calls;
}
EXPORT_SYMBOL_GPL(subject_run_callbacks);

/* Hardened usercopy sees an object on the caller's stack, and one on ours. */
int subject_copy_out(void __user *to, const void *from, size_t size)
{
	char ours[16] = {};

	if (size > sizeof(ours) || copy_to_user(to, from, size) || copy_from_user(ours, to, size))
		return -EFAULT;
	return memcmp(ours, from, size) ? -EIO : 0;
}
EXPORT_SYMBOL_GPL(subject_copy_out);

static int warnings;

int subject_warn(void)
{
	WARN_ON(READ_ONCE(warnings) >= 0);
	return ++warnings;
}
EXPORT_SYMBOL_GPL(subject_warn);

static int *nowhere;

void subject_oops(void)
{
	WRITE_ONCE(*READ_ONCE(nowhere), 1);
}
EXPORT_SYMBOL_GPL(subject_oops);

MODULE_DESCRIPTION("Does what drivers do, from a moving alias");
MODULE_LICENSE("GPL");
