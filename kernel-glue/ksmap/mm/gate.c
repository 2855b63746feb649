// SPDX-License-Identifier: GPL-2.0
/*
 * The PKS gate and the private one. Each stays open for a window, in which interrupts are off.
 * SMAP's gate is in linux/arch.rs.
 *
 * Whoever opens a window shuts it, by what it keeps on its stack. So a stray write to @is_open
 * can make the next access fault, but cannot leave the gate open. @outer_cr3 counts only during
 * a window, and is no safer than that stack or any mm's pointer to its tables.
 */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/kprobes.h>
#include <linux/percpu.h>
#include <linux/sched/mm.h>
#include <asm/msr.h>
#include <asm/pgalloc.h>
#include <asm/tlbflush.h>

#include "internal.h"

/* temporal has the lowest keys. Each has two bits in PKRS, which deny access and writes. */
#define GATE_KEY	15
#define GATE_KEY_DENIED	(3U << (2 * GATE_KEY))

/* Linux numbers its own from 1, and those of user mode under isolation from 2049. */
#define GATE_PCID	2047

static enum ironheap_ksmap_gate gate __ro_after_init;
u32 ksmap_shut_rights __ro_after_init;

/* Both are zero until the writable mapping has left init_mm. */
pgd_t *ksmap_private_tables __ro_after_init;
static unsigned long private_cr3 __ro_after_init;

struct window {
	bool is_open;
	unsigned long outer_cr3;
	unsigned long count;
};

static DEFINE_PER_CPU(struct window, window);

static __always_inline void load_rights(u32 own)
{
	native_wrmsrl(MSR_PKRS, own | hook_pks_rights());
}

/*
 * Linux's flushes know nothing of the gate's PCID, so that is flushed on the way in. The
 * kernel's global pages stay, and so do the entries of the address space that is left.
 */
static __always_inline void enter_private_tables(void)
{
	unsigned long outer = __native_read_cr3();

	if (outer != private_cr3)
		__this_cpu_write(window.outer_cr3, outer);
	native_write_cr3(private_cr3);
}

static __always_inline void open(void)
{
	__this_cpu_write(window.is_open, true);
	__this_cpu_inc(window.count);
	barrier();
	if (gate == IRONHEAP_KSMAP_PKS)
		load_rights(0);
	else if (private_cr3)
		enter_private_tables();
}

static __always_inline void shut(void)
{
	if (gate == IRONHEAP_KSMAP_PKS)
		load_rights(GATE_KEY_DENIED);
	else if (private_cr3)
		native_write_cr3(__this_cpu_read(window.outer_cr3) |
				 (private_cr3 & CR3_PCID_MASK ? CR3_NOFLUSH : 0));
	barrier();
	__this_cpu_write(window.is_open, false);
}

notrace unsigned long ksmap_begin_batch(void)
{
	unsigned long flags;

	/* A task that can be moved finds no window open on any CPU that it runs on. */
	if (gate == IRONHEAP_KSMAP_SMAP || this_cpu_read(window.is_open))
		return 0;
	local_irq_save(flags);
	open();
	/* One bit of the flags is always set. */
	return flags;
}
EXPORT_SYMBOL(ksmap_begin_batch);
NOKPROBE_SYMBOL(ksmap_begin_batch);

notrace void ksmap_end_batch(unsigned long flags)
{
	shut();
	local_irq_restore(flags);
}
EXPORT_SYMBOL(ksmap_end_batch);
NOKPROBE_SYMBOL(ksmap_end_batch);

notrace bool ksmap_suspend_window(void)
{
	if (!this_cpu_read(window.is_open))
		return false;
	/* The flag alone must not make ksmap_resume_window() open the gate for good. */
	if (gate == IRONHEAP_KSMAP_PKS ? native_read_msr(MSR_PKRS) & GATE_KEY_DENIED :
					 !private_cr3 || __native_read_cr3() != private_cr3)
		return false;
	shut();
	return true;
}
NOKPROBE_SYMBOL(ksmap_suspend_window);

notrace void ksmap_resume_window(void)
{
	open();
}
NOKPROBE_SYMBOL(ksmap_resume_window);

/* For a task that oopses, and so never returns to the code that opened its window. */
void ksmap_abandon_window(void)
{
	guard(irqsave)();
	if (gate == IRONHEAP_KSMAP_PKS || (private_cr3 && __native_read_cr3() == private_cr3))
		shut();
	__this_cpu_write(window.is_open, false);
}

bool ksmap_is_in_window(void)
{
	return private_cr3 && this_cpu_read(window.is_open);
}

unsigned long ksmap_windows_here(void)
{
	return this_cpu_read(window.count);
}
EXPORT_SYMBOL_IF_KUNIT(ksmap_windows_here);

pteval_t ksmap_writable_bits(void)
{
	if (gate == IRONHEAP_KSMAP_SMAP)
		return _PAGE_USER;
	return gate == IRONHEAP_KSMAP_PKS ? (pteval_t)GATE_KEY << _PAGE_BIT_PKEY_BIT0 : 0;
}

void ksmap_setup_cpu(void)
{
	if (gate != IRONHEAP_KSMAP_PKS)
		return;
	guard(irqsave)();
	load_rights(GATE_KEY_DENIED);
	cr4_set_bits(CR4_PKS);
}

void __init ksmap_start_gate(enum ironheap_ksmap_gate chosen)
{
	gate = chosen;
	if (gate == IRONHEAP_KSMAP_PKS)
		ksmap_shut_rights = GATE_KEY_DENIED;
}

/*
 * The private tables are those of an mm, so that Linux keeps their top level up to date. No
 * layer adds to the level below after the first fork.
 */
void __init ksmap_finish_gate(void)
{
	struct mm_struct *mm;
	p4d_t *copy = NULL;
	pgd_t *top;

	if (gate != IRONHEAP_KSMAP_PRIVATE)
		return;
	mm = mm_alloc();
	if (pgtable_l5_enabled())
		copy = (p4d_t *)__get_free_page(GFP_KERNEL);
	if (!mm || (pgtable_l5_enabled() && !copy))
		panic("Ironheap has no memory for the gate's address space\n");

	guard(irqsave)();
	top = pgd_offset(mm, KSMAP_READ_MAP);
	if (copy) {
		copy_page(copy, (void *)pgd_page_vaddr(*top));
		WRITE_ONCE(top->pgd, __pa(copy) | _KERNPG_TABLE);
	}
	WRITE_ONCE(*(unsigned long *)p4d_offset(top, KSMAP_READ_MAP),
		   __pa(ksmap_hide_writable()) | _KERNPG_TABLE);
	ksmap_private_tables = mm->pgd;
	private_cr3 = __sme_pa(mm->pgd) | (cpu_feature_enabled(X86_FEATURE_PCID) ? GATE_PCID : 0);
	__flush_tlb_all();
}
