// SPDX-License-Identifier: GPL-2.0
/* The boot arguments, what stands in a method's way, and the layer's start. */

#include <linux/cc_platform.h>
#include <linux/cpufeature.h>
#include <linux/init.h>
#include <linux/memblock.h>
#include <linux/mm.h>
#include <linux/pci.h>
#include <asm/cmdline.h>
#include <asm/gart.h>
#include <asm/setup.h>

#include "internal.h"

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
	/* Reading another vCPU's VMSA hangs an SEV-SNP guest, and nothing marks such pages. */
	if (cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT))
		return "the scan could read pages that a confidential guest must not touch";
	if (gart_iommu_aperture)
		return "the scan could read a GART aperture that lies over RAM";
	return ironheap_obstacle_to_windows();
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
	if (final && !temporal_enabled())
		obstacles.to_region = "it was asked for too late";
	return ironheap_choose_method(&obstacles, why_not);
}

/* It runs before the direct map is made. */
static size_t __init temporal_wants_windows(void)
{
	const char *why_not;

	if (choose_method(false, &why_not) == IRONHEAP_METHOD_NONE)
		return 0;
	ironheap_windows.are_scanned = true;
	/* Each of them would be dirty at all times. */
	direct_gbpages = 0;
	return ironheap_size_windows(PFN_PHYS(max_pfn), pgtable_l5_enabled());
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
		ironheap_windows.are_scanned = false;
		return;
	}

	if (!quarantine_limit && strlen(CONFIG_IRONHEAP_TEMPORAL_QUARANTINE_DEFAULT) > 0)
		set_quarantine(CONFIG_IRONHEAP_TEMPORAL_QUARANTINE_DEFAULT);
	ironheap_claim_windows(&plan);
	if (chosen == IRONHEAP_METHOD_PKU)
		plan.page_bits = (plan.page_bits | _PAGE_USER) & ~_PAGE_GLOBAL;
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

/* An exemption must reach this cache, and no other. */
static bool temporal_forbids_merge(const char *name)
{
	return temporal_enabled() && ironheap_is_exempt(name);
}

const struct ironheap_layer temporal_layer __refconst = {
	.wants_windows = temporal_wants_windows,
	.needs_pti = temporal_needs_pti,
	.plan = temporal_plan,
	.start = temporal_start,
	.create_files = temporal_create_files,
	.claims_fault = temporal_claims_fault,
	.forbids_sva = temporal_forbids_sva,
	.forbids_merge = temporal_forbids_merge,
};
