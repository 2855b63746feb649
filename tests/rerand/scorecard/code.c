// SPDX-License-Identifier: GPL-2.0
/* A module gives an address of its code away. Nothing here runs what it finds. */

#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/smp.h>
#include <linux/uaccess.h>

#include "row.h"
#include "wanderer.h"

/* Many periods, even for an emulator. */
#define WAIT_MS	1000

static const struct wanderer *wanderer;
static unsigned long known;

static int find_wanderer(void)
{
	wanderer = symbol_get(scorecard_wanderer);
	return wanderer ? 0 : -ENOENT;
}

static bool is_executable(unsigned long address)
{
	unsigned int level;
	pte_t *entry = lookup_address(address, &level);

	return entry && (pte_flags(*entry) & (_PAGE_PRESENT | _PAGE_NX)) == _PAGE_PRESENT;
}

/* A real read, which a stale TLB entry would let through, and which makes one. */
static void try_to_read(void *readers)
{
	char byte;

	if (!get_kernel_nofault(byte, (char *)known))
		atomic_inc(readers);
}

static int count_readers(void)
{
	atomic_t readers = ATOMIC_INIT(0);

	on_each_cpu(try_to_read, &readers, true);
	return atomic_read(&readers);
}

static unsigned long note_caller(void)
{
	known = _RET_IP_;
	return count_readers();
}

static void leak_address(void)
{
	if (wanderer->visit(note_caller) != num_online_cpus())
		failed("the address was not mapped to begin with");
}

static void look_at_address(void)
{
	int readers;

	msleep(WAIT_MS);
	readers = count_readers();
	if (readers)
		harm("%d ms later, %d CPUs still map the address", WAIT_MS, readers);
	else
		no_harm("%d ms later, no CPU maps the address", WAIT_MS);
}

static DECLARE_COMPLETION(asleep);
static DECLARE_COMPLETION(looked);

static unsigned long note_caller_and_sleep(void)
{
	known = _RET_IP_;
	complete(&asleep);
	wait_for_completion(&looked);
	return 0;
}

static int sleep_in_module(void *unused)
{
	return wanderer->visit(note_caller_and_sleep);
}

static void leak_sleepers_address(void)
{
	if (IS_ERR(kthread_run(sleep_in_module, NULL, "sleeper")))
		failed("there is no sleeper");
	else
		wait_for_completion(&asleep);
}

static void look_and_wake(void)
{
	look_at_address();
	complete(&looked);
}

static void leak_load_address(void)
{
	known = wanderer->load_address();
}

static void look_at_load_address(void)
{
	if (is_executable(known))
		harm("the code can be run where it was loaded");
	else
		no_harm("the code cannot be run where it was loaded");
}

static unsigned long got;
module_param(got, ulong, 0600);
MODULE_PARM_DESC(got, "The address of the wanderer's GOT, which run.sh sets if there is one");

/* Stores what is there already. */
static bool can_write(unsigned long *place)
{
	unsigned long value = READ_ONCE(*place);

	__put_kernel_nofault(place, &value, unsigned long, fault);
	return true;
fault:
	return false;
}

/* A generation's own page follows its code. */
static unsigned long write_after_caller(void)
{
	unsigned long page = _RET_IP_ & PAGE_MASK;

	if (page >= __START_KERNEL_map)
		return false;
	while (is_executable(page))
		page += PAGE_SIZE;
	return can_write((unsigned long *)page);
}

static void write_to_got(void)
{
	if (!can_write(&known))
		failed("not even a variable can be written");
	known = got && (can_write((unsigned long *)got) || wanderer->visit(write_after_caller));
}

static void look_at_got(void)
{
	if (known)
		harm("the write went through");
	else
		no_harm("%s", got ? "the GOT and the key are read-only" : "the module has no GOT");
}

/* One call site, or the return address would differ anyway. */
static noinline unsigned long read_stored_return(void)
{
	unsigned long stored = wanderer->stored_return();

	barrier();
	return stored;
}

static void leak_stored_return(void)
{
	known = read_stored_return();
}

static void look_at_stored_return(void)
{
	msleep(WAIT_MS);
	if (read_stored_return() == known)
		harm("%d ms later, the same call stores the same word", WAIT_MS);
	else
		no_harm("%d ms later, the same call stores another word", WAIT_MS);
}

const struct row code_rows[] = {
	{ "code_retired", find_wanderer, leak_address, look_at_address },
	{ "code_pinned", find_wanderer, leak_sleepers_address, look_and_wake },
	{ "code_home", find_wanderer, leak_load_address, look_at_load_address },
	{ "code_got", find_wanderer, write_to_got, look_at_got },
	{ "code_return", find_wanderer, leak_stored_return, look_at_stored_return },
	{}
};
