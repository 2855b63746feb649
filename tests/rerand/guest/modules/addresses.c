// SPDX-License-Identifier: GPL-2.0
/* Where code and stacks are, and what becomes of their old addresses. */

#include <linux/delay.h>
#include <linux/jiffies.h>
#include <linux/mm.h>
#include <linux/sched/task_stack.h>
#include <linux/smp.h>
#include <linux/uaccess.h>

#include "cases.h"
#include "subject.h"

/* Many periods, even for an emulator. */
#define PATIENCE	(3 * HZ)
#define SAMPLES		200

#define soon(condition)						\
({								\
	unsigned long deadline = jiffies + PATIENCE;		\
	bool holds;						\
								\
	while (!(holds = (condition)) && time_before(jiffies, deadline))	\
		usleep_range(500, 1000);			\
	holds;							\
})

static unsigned long tell_caller(void *unused)
{
	return _RET_IP_;
}

static unsigned long tell_stack(void *unused)
{
	return current_stack_pointer;
}

static unsigned long running_address(void)
{
	return subject_visit(tell_caller, NULL);
}

static bool is_far(unsigned long address)
{
	return address < __START_KERNEL_map;
}

static bool is_executable(unsigned long address)
{
	unsigned int level;
	pte_t *entry = lookup_address(address, &level);

	return entry && (pte_flags(*entry) & (_PAGE_PRESENT | _PAGE_NX)) == _PAGE_PRESENT;
}

struct reading {
	unsigned long address;
	atomic_t readers;
};

/* A real read, which a stale TLB entry would let through, and which makes one. */
static void try_to_read(void *data)
{
	struct reading *reading = data;
	char byte;

	if (!get_kernel_nofault(byte, (char *)reading->address))
		atomic_inc(&reading->readers);
}

static bool any_cpu_reads(unsigned long address)
{
	struct reading reading = { address };

	on_each_cpu(try_to_read, &reading, true);
	return atomic_read(&reading.readers);
}

static long runs_far(void)
{
	return is_far(running_address());
}

static long load_address_is_nx(void)
{
	return !is_executable(subject_load_address());
}

static unsigned long check_rights(void *unused)
{
	unsigned int level;

	return is_executable(_RET_IP_) && !(pte_flags(*lookup_address(_RET_IP_, &level)) & _PAGE_RW);
}

static long code_is_read_only(void)
{
	return subject_visit(check_rights, NULL);
}

static unsigned long warm_every_tlb(void *unused)
{
	return any_cpu_reads(_RET_IP_) ? _RET_IP_ : 0;
}

static long old_address_goes(void)
{
	unsigned long old = subject_visit(warm_every_tlb, NULL);

	return old && soon(!any_cpu_reads(old));
}

/* A later generation comes and goes while the caller's stays. */
static unsigned long outlast_a_generation(void *unused)
{
	unsigned long ours = _RET_IP_, later = ours;

	return soon((later = running_address()) != ours) && soon(!any_cpu_reads(later)) &&
	       is_executable(ours) ? ours : 0;
}

static long sleeper_pins_only_its_own(void)
{
	unsigned long pinned = subject_visit(outlast_a_generation, NULL);

	return pinned && soon(!any_cpu_reads(pinned));
}

/* One call site, or the return address would differ anyway. */
static noinline unsigned long stored_return(void)
{
	unsigned long stored = subject_stored_return();

	barrier();
	return stored;
}

static long stored_return_changes(void)
{
	unsigned long first = stored_return();

	return soon(stored_return() != first);
}

static long stack_moves(void)
{
	unsigned long stack = subject_visit(tell_stack, NULL);

	return stack - (unsigned long)task_stack_page(current) >= THREAD_SIZE &&
	       soon(!any_cpu_reads(stack));
}

static long settler_stays_far(void)
{
	unsigned long first = settler_visit(tell_caller, NULL);

	return is_far(first) && !soon(settler_visit(tell_caller, NULL) != first);
}

/*
 * The bits of the page number that were set in about half of the generations seen.
 * Offsets from the lowest address, as the region need not be aligned to its size.
 */
static long random_bits(void)
{
	static unsigned long seen[SAMPLES];
	unsigned long lowest = ULONG_MAX, last = 0;
	long bits = 0;

	for (int i = 0; i < SAMPLES; i++) {
		if (!soon(running_address() != last))
			return 0;
		last = running_address();
		seen[i] = last;
		lowest = min(lowest, last);
	}
	for (int bit = PAGE_SHIFT; bit < BITS_PER_LONG; bit++) {
		int set = 0;

		for (int i = 0; i < SAMPLES; i++)
			set += ((seen[i] - lowest) >> bit) & 1;
		bits += abs(set - SAMPLES / 2) < SAMPLES / 5;
	}
	return bits;
}

const struct observation address_observations[] = {
	{ "runs_far", runs_far },
	{ "load_address_is_nx", load_address_is_nx },
	{ "code_is_read_only", code_is_read_only },
	{ "old_address_goes", old_address_goes },
	{ "sleeper_pins_only_its_own", sleeper_pins_only_its_own },
	{ "stored_return_changes", stored_return_changes },
	{ "stack_moves", stack_moves },
	{ "settler_stays_far", settler_stays_far },
	{ "random_bits", random_bits },
	{}
};
