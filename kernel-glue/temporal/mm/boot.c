// SPDX-License-Identifier: GPL-2.0
/* The boot arguments, what stands in a method's way, and the place of the windows. */

#include <linux/cc_platform.h>
#include <linux/cpufeature.h>
#include <linux/init.h>
#include <linux/memblock.h>
#include <linux/mm.h>
#include <linux/pci.h>
#include <asm/cmdline.h>
#include <asm/gart.h>
#include <asm/hypervisor.h>
#include <asm/pgalloc.h>
#include <asm/setup.h>

#include "internal.h"

/* Without KASLR the windows lie where KASAN's shadow would. */
#define FIXED_START_L4	0xffffec0000000000UL
#define FIXED_START_L5	0xffdf000000000000UL

struct ironheap_windows ironheap_windows __ro_after_init;
EXPORT_SYMBOL(ironheap_windows);

void *ironheap_top_tables[IRONHEAP_TOP_TABLES] __ro_after_init;

static char exempt[COMMAND_LINE_SIZE] __ro_after_init = CONFIG_IRONHEAP_TEMPORAL_EXEMPT_DEFAULT;
static unsigned long quarantine_limit __initdata;

static int __init set_method(char *name)
{
	if (name && ironheap_ask_for_method(name))
		return 0;
	return ironheap_ignore_argument("temporal", name, "off, auto, pku, pks or unmap");
}
early_param("ironheap.temporal", set_method);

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

const char *ironheap_exempt_caches(void)
{
	return exempt;
}

const char *ironheap_name_of_cache(const struct kmem_cache *s)
{
	return s->name;
}

static const char *__init obstacle_to_windows(void)
{
	if (hypervisor_is_type(X86_HYPER_XEN_PV))
		return "Xen PV owns the page tables";
	/* Reading another vCPU's VMSA hangs an SEV-SNP guest, and nothing marks such pages. */
	if (cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT))
		return "the scan could read pages that a confidential guest must not touch";
	if (gart_iommu_aperture)
		return "the scan could read a GART aperture that lies over RAM";
	return NULL;
}

static const char *__init obstacle_to_pku(void)
{
	if (!IS_ENABLED(CONFIG_IRONHEAP_TEMPORAL_PKU))
		return "the pku method needs keys and PTI, and a kernel without KVM or STACKLEAK";
	if (!cpu_feature_enabled(X86_FEATURE_PKU) ||
	    cmdline_find_option_bool(boot_command_line, "nopku") > 0)
		return "the CPU has no protection keys for user pages";
	if (hook_needs_smap())
		return "the pku method gives up SMAP, which another layer needs";
	if (cpu_feature_enabled(X86_FEATURE_FRED))
		return "the pku method's entry code does not cover fred=on";
	return NULL;
}

static bool gave_up_smap __initdata;

/* If it is @final, the windows and SMAP can no longer be had for the asking. */
static enum ironheap_method __init choose_method(bool final, const char **why_not)
{
	struct ironheap_obstacles obstacles = {
		.to_windows = obstacle_to_windows(),
		.to_pku = obstacle_to_pku(),
		.to_pks = boot_cpu_has(FEATURE_PKS) ? NULL :
			  "the CPU has no protection keys for supervisor pages",
	};

	if (final && !obstacles.to_pku && !gave_up_smap)
		obstacles.to_pku = "pku was asked for after SMAP and PTI had been settled";
	if (final && !ironheap_windows.size)
		obstacles.to_region = "KASLR had no room for it, or it was asked for too late";
	return ironheap_choose_method(&obstacles, why_not);
}

/* It runs before KASLR, and before the direct map is made. */
void __init temporal_reserve_windows(void)
{
	const char *why_not;

	if (choose_method(false, &why_not) == IRONHEAP_METHOD_NONE)
		return;
	ironheap_windows.start = pgtable_l5_enabled() ? FIXED_START_L5 : FIXED_START_L4;
	ironheap_windows.size = ironheap_size_windows(PFN_PHYS(max_pfn), pgtable_l5_enabled());
	/* Each of them would be dirty at all times. */
	direct_gbpages = 0;
}

unsigned long __init temporal_fit_windows(unsigned long room)
{
	if (ironheap_windows.size > room)
		ironheap_windows.size = room >= SZ_1T ? rounddown_pow_of_two(room) : 0;
	return ironheap_windows.size;
}

/* The pku method's aliases are user pages. */
static bool __init temporal_needs_pti(void)
{
	const char *why_not;

	gave_up_smap = choose_method(false, &why_not) == IRONHEAP_METHOD_PKU;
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

static void __init place_windows(struct ironheap_window_plan *plan, enum ironheap_method method)
{
	plan->start = ironheap_windows.start;
	plan->size = ironheap_windows.size;
	plan->page_bits = pgprot_val(PAGE_KERNEL);
	if (method == IRONHEAP_METHOD_PKU)
		plan->page_bits = (plan->page_bits | _PAGE_USER) & ~_PAGE_GLOBAL;
	plan->link_bits = _PAGE_TABLE;
	plan->frame_mask = PTE_PFN_MASK;

	make_top_tables(plan->start, plan->start + plan->size);
}

static struct ironheap_window_plan plan __initdata;
static enum ironheap_method chosen __initdata;

/* It runs before the heap starts, and tells that what it must know. */
static void __init temporal_plan(struct ironheap_machine *machine)
{
	const char *why_not = NULL;

	chosen = choose_method(true, &why_not);
	if (why_not)
		pr_warn("Ironheap temporal is off: %s\n", why_not);
	if (chosen == IRONHEAP_METHOD_NONE) {
		ironheap_windows.size = 0;
		return;
	}

	if (!quarantine_limit && strlen(CONFIG_IRONHEAP_TEMPORAL_QUARANTINE_DEFAULT) > 0)
		set_quarantine(CONFIG_IRONHEAP_TEMPORAL_QUARANTINE_DEFAULT);
	place_windows(&plan, chosen);
	ironheap_set_quarantine_limit(quarantine_limit);
	machine->scan_large = !ironheap_is_exempt("kmalloc-large");
}

/* It runs once there is a metadata store for its state. */
static void __init temporal_start(const struct ironheap_machine *machine)
{
	u32 rights;

	if (!ironheap_temporal_start(chosen, &plan, &rights, GFP_NOWAIT))
		panic("Ironheap has no memory for its windows\n");
	if (chosen == IRONHEAP_METHOD_NONE)
		return;
	temporal_start_keys(chosen, rights);

	pr_info("Ironheap temporal=%s: %llu TiB of windows, a quarantine of %zu KiB%s\n",
		ironheap_temporal_method(), plan.size / SZ_1T,
		ironheap_temporal_statistic(IRONHEAP_QUARANTINE_LIMIT) / SZ_1K,
		chosen == IRONHEAP_METHOD_PKU ? ", with PTI and without SMAP" : "");
	if (*exempt)
		pr_info("Ironheap temporal leaves out %s\n", exempt);
}

/* A device ignores protection keys, and would cache page tables that a rotation frees. */
static bool temporal_forbids_sva(void)
{
	return temporal_enabled();
}

const struct ironheap_layer temporal_layer __refconst = {
	.needs_pti = temporal_needs_pti,
	.plan = temporal_plan,
	.start = temporal_start,
	.create_files = temporal_create_files,
	.claims_fault = temporal_claims_fault,
	.forbids_sva = temporal_forbids_sva,
};
