// SPDX-License-Identifier: GPL-2.0
/* The boot arguments, what stands in a gate's way, and the place of the windows. */

#include <linux/cc_platform.h>
#include <linux/cpufeature.h>
#include <linux/init.h>
#include <linux/ksmap_hooks.h>
#include <linux/log2.h>
#include <linux/memblock.h>
#include <linux/mm.h>
#include <linux/pci.h>
#include <asm/cmdline.h>
#include <asm/gart.h>
#include <asm/hypervisor.h>
#include <asm/pgalloc.h>
#include <asm/setup.h>

#include "../internal.h"

#define REGION_BYTES	((unsigned long)IRONHEAP_WINDOWS_TB << 40)
#define LARGEST_WINDOW	(REGION_BYTES / 16)
#define MOST_WINDOWS	4096

/* CPUID.7.0:ECX[31], which Linux reads but has no name for. */
#define FEATURE_PKS	(CPUID_7_ECX * 32 + 31)

static_assert(REGION_BYTES / P4D_SIZE < IRONHEAP_TOP_TABLES);

/* Without KASLR they lie where KASAN's shadow would. */
struct ironheap_windows ironheap_windows __ro_after_init = { .region = 0xffffec0000000000UL };
EXPORT_SYMBOL(ironheap_windows);

void *ironheap_top_tables[IRONHEAP_TOP_TABLES] __ro_after_init;

static char exempt[COMMAND_LINE_SIZE] __ro_after_init = CONFIG_IRONHEAP_TEMPORAL_EXEMPT_DEFAULT;
static unsigned long quarantine_limit __initdata;

static int __init set_gate(char *name)
{
	if (name && ironheap_ask_for_gate(name))
		return 0;
	return ironheap_ignore_argument("temporal", name, "off, auto, pku, pks or unmap");
}
early_param("ironheap.temporal", set_gate);

static int __init set_quarantine(char *size)
{
	char *rest;
	unsigned long bytes = memparse(size ?: "", &rest);

	if (bytes && !*rest) {
		quarantine_limit = bytes;
		return 0;
	}
	return ironheap_ignore_argument("temporal_quarantine", size, "a size, such as 16M");
}
early_param("ironheap.temporal_quarantine", set_quarantine);

/* The first replaces the default, and later ones add to it. */
static int __init add_exemptions(char *names)
{
	static bool replaced __initdata;

	if (!names)
		return ironheap_ignore_argument("temporal_exempt", names, "the names of caches");
	if (!replaced)
		*exempt = '\0';
	replaced = true;
	if (*exempt)
		strlcat(exempt, ",", sizeof(exempt));
	strlcat(exempt, names, sizeof(exempt));
	return 0;
}
early_param("ironheap.temporal_exempt", add_exemptions);

bool temporal_exempts(const char *cache)
{
	return cache && ironheap_is_listed(cache, exempt);
}

static const char *__init obstacle_to_windows(void)
{
	if (hypervisor_is_type(X86_HYPER_XEN_PV))
		return "Xen PV owns the page tables";
	/* Reading another vCPU's VMSA hangs an SEV-SNP guest, and nothing marks such pages. */
	if (cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT))
		return "the scan could read pages that a confidential guest must not touch";
	if (PFN_PHYS(max_pfn) > LARGEST_WINDOW)
		return "RAM reaches beyond 1 TiB";
	if (gart_iommu_aperture)
		return "the scan could read a GART aperture that lies over RAM";
	return NULL;
}

static const char *__init obstacle_to_pku(void)
{
	if (!IS_ENABLED(CONFIG_IRONHEAP_TEMPORAL_PKU))
		return "the pku gate needs keys and PTI, and a kernel without KVM or STACKLEAK";
	if (!cpu_feature_enabled(X86_FEATURE_PKU) ||
	    cmdline_find_option_bool(boot_command_line, "nopku") > 0)
		return "the CPU has no protection keys for user pages";
	if (IS_ENABLED(CONFIG_IRONHEAP_KSMAP) && ksmap_needs_pti())
		return "the pku gate gives up SMAP, which ksmap needs";
	if (cpu_feature_enabled(X86_FEATURE_FRED))
		return "the pku gate's entry code does not cover fred=on";
	return NULL;
}

static enum ironheap_gate __init choose_gate(const char **why_not)
{
	const struct ironheap_obstacles obstacles = {
		.to_windows = obstacle_to_windows(),
		.to_pku = obstacle_to_pku(),
		.to_pks = boot_cpu_has(FEATURE_PKS) ? NULL :
			  "the CPU has no protection keys for supervisor pages",
	};

	return ironheap_choose_gate(&obstacles, why_not);
}

/* KASLR asks before it places the region. */
bool __init temporal_needs_region(void)
{
	const char *why_not;

	if (choose_gate(&why_not) == IRONHEAP_GATE_OFF)
		ironheap_windows.region = 0;
	return ironheap_windows.region;
}

static bool gave_up_smap __initdata;

/* The pku gate's aliases are user pages. */
bool __init temporal_needs_pti(void)
{
	const char *why_not;

	gave_up_smap = choose_gate(&why_not) == IRONHEAP_GATE_PKU;
	if (gave_up_smap)
		setup_clear_cpu_cap(X86_FEATURE_SMAP);
	return gave_up_smap;
}

/* Before the first fork, which copies the top level for good. */
static void __init make_top_tables(unsigned long start, unsigned long end)
{
	for (unsigned long address = start & P4D_MASK; address < end; address += P4D_SIZE) {
		pgd_t *pgd = pgd_offset_k(address);
		p4d_t *p4d = p4d_alloc(&init_mm, pgd, address);
		pud_t *table = p4d ? pud_alloc(&init_mm, p4d, address) : NULL;

		if (!table)
			panic("Ironheap has no memory for its windows\n");
		/* A page is a user page only if every level says so. */
		if (pgtable_l5_enabled())
			set_pgd(pgd, __pgd(pgd_val(*pgd) | _PAGE_USER));
		ironheap_top_tables[address / P4D_SIZE % IRONHEAP_TOP_TABLES] = table;
	}
}

/*
 * A window holds all memory that the firmware has announced. It starts a multiple
 * of its size from the direct map, so that one mask serves both.
 */
static void __init place_windows(struct ironheap_window_plan *plan, enum ironheap_gate gate)
{
	unsigned long reach = PFN_PHYS(max_t(u64, max_pfn, max_possible_pfn));
	unsigned long size = roundup_pow_of_two(clamp(reach, PUD_SIZE, LARGEST_WINDOW));
	unsigned long region = ironheap_windows.region;

	plan->start = PAGE_OFFSET + ALIGN(region - PAGE_OFFSET, size);
	plan->shift = ilog2(size);
	plan->count = min((region + REGION_BYTES - plan->start) / size, MOST_WINDOWS);
	plan->page_bits = pgprot_val(PAGE_KERNEL);
	if (gate == IRONHEAP_GATE_PKU)
		plan->page_bits = (plan->page_bits | _PAGE_USER) & ~_PAGE_GLOBAL;
	plan->link_bits = _PAGE_TABLE;
	plan->frame_mask = PTE_PFN_MASK;

	make_top_tables(plan->start, plan->start + plan->count * size);
	ironheap_windows.start = plan->start;
	ironheap_windows.size = plan->count * size;
	ironheap_windows.mask = size - 1;
}

static struct ironheap_window_plan plan __initdata;
static enum ironheap_gate chosen __initdata;

/* It runs before the heap starts, and tells that what it must know. */
void __init temporal_plan(struct ironheap_machine *machine)
{
	const char *why_not = NULL;

	chosen = choose_gate(&why_not);
	if (chosen == IRONHEAP_GATE_PKU && !gave_up_smap) {
		chosen = IRONHEAP_GATE_OFF;
		why_not = "pku was asked for after SMAP and PTI had been settled";
	}
	if (chosen != IRONHEAP_GATE_OFF && !ironheap_windows.region) {
		chosen = IRONHEAP_GATE_OFF;
		why_not = "it was asked for after KASLR had given its region away";
	}
	if (why_not)
		pr_warn("Ironheap temporal is off: %s\n", why_not);
	if (chosen == IRONHEAP_GATE_OFF)
		return;

	if (!quarantine_limit && strlen(CONFIG_IRONHEAP_TEMPORAL_QUARANTINE_DEFAULT) > 0)
		set_quarantine(CONFIG_IRONHEAP_TEMPORAL_QUARANTINE_DEFAULT);
	place_windows(&plan, chosen);
	ironheap_scale_budget(PFN_PHYS(memblock_estimated_nr_free_pages()), quarantine_limit);
	machine->alias_mask = ironheap_windows.mask;
	machine->frames = min(machine->frames, PHYS_PFN(ironheap_windows.mask) + 1);
	machine->scan_large = !temporal_exempts("kmalloc-large");
}

/* It runs once there is a protected domain, in which its state may lie. */
void __init temporal_start(void)
{
	u32 rights;

	if (!ironheap_temporal_start(chosen, &plan, &rights, GFP_NOWAIT))
		panic("Ironheap has no memory for its windows\n");
	if (chosen == IRONHEAP_GATE_OFF)
		return;
	temporal_start_keys(chosen, rights);

	pr_info("Ironheap temporal=%s: %u windows of %lu GiB, a quarantine of %zu KiB%s%s\n",
		ironheap_temporal_gate(), plan.count, BIT(plan.shift) / SZ_1G,
		ironheap_temporal_figure(IRONHEAP_QUARANTINE_LIMIT) / SZ_1K,
		chosen == IRONHEAP_GATE_PKU ? ", with PTI and without SMAP" : "",
		IS_ENABLED(CONFIG_KFENCE) ? "; KFENCE takes no samples" : "");
	if (*exempt)
		pr_info("Ironheap temporal leaves out %s\n", exempt);
}
