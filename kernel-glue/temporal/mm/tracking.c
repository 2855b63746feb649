// SPDX-License-Identifier: GPL-2.0
/* The kernel's page tables, as logic/harvest.rs needs them, and the writes that they miss. */

#include <linux/cpu.h>
#include <linux/ironheap_scan.h>
#include <linux/mm.h>
#include <linux/uaccess.h>

#include "internal.h"

static_assert(ilog2(_PAGE_WAS_ACCESSED) == 11);

/* It comes after the CPU hot-plug lock, which memory hot-remove holds. */
static DEFINE_MUTEX(tables_lock);

bool temporal_is_tracking __read_mostly;

void ironheap_set_tracking(bool is_on)
{
	if (is_on)
		temporal_split_known_mappings();
	WRITE_ONCE(temporal_is_tracking, is_on);
	if (!is_on)
		temporal_join_mappings();
}

void __temporal_note_written(unsigned long pfn, unsigned long pages)
{
	ironheap_note_written(pfn, pages);
}

void ironheap_describe_tables(struct ironheap_kernel_tables *tables)
{
	*tables = (struct ironheap_kernel_tables){
		.top = hook_whole_tables(),
		.levels = pgtable_l5_enabled() ? 5 : 4,
		/* The CPU wants the buffers of PEBS dirty. No stack here is in use in a pause. */
		.untracked_start = CPU_ENTRY_AREA_BASE,
		.untracked_end = CPU_ENTRY_AREA_BASE + P4D_SIZE,
	};
}

/* A dump holds this lock for writing, and is no RCU reader. */
bool ironheap_tables_are_being_dumped(void)
{
	return IS_ENABLED(CONFIG_PTDUMP_CORE) && rwsem_is_locked(&init_mm.mmap_lock);
}

void temporal_lock_tables(void)
{
	mutex_lock(&tables_lock);
}

void temporal_unlock_tables(void)
{
	mutex_unlock(&tables_lock);
}

void ironheap_lock_tables(void)
{
	cpus_read_lock();
	temporal_lock_tables();
}

void ironheap_unlock_tables(void)
{
	temporal_unlock_tables();
	cpus_read_unlock();
}

unsigned long ironheap_hold_interrupts(void)
{
	unsigned long flags;

	local_irq_save(flags);
	return flags;
}

void ironheap_allow_interrupts(unsigned long flags)
{
	local_irq_restore(flags);
}

/* So that no layer takes a fault in ironheap_sift() for a mistake. */
void ironheap_begin_reading(void)
{
	pagefault_disable();
}

void ironheap_end_reading(void)
{
	pagefault_enable();
}
