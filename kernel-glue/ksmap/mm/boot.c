// SPDX-License-Identifier: GPL-2.0
/* Whether the layer is on, and its start. */

#include <linux/cpufeature.h>
#include <linux/init.h>
#include <linux/kcore.h>
#include <linux/uaccess.h>
#include <asm/hypervisor.h>
#include <asm/tlbflush.h>

#include "internal.h"

DEFINE_STATIC_KEY_FALSE_RO(ksmap_all_key);
DEFINE_STATIC_KEY_FALSE_RO(ksmap_key);
EXPORT_SYMBOL(ksmap_key);
DEFINE_STATIC_KEY_FALSE_RO(ksmap_smap_key);
EXPORT_SYMBOL(ksmap_smap_key);

const void *ksmap_records __ro_after_init;
EXPORT_SYMBOL(ksmap_records);

static int __init set_mode(char *name)
{
	if (name && ironheap_ksmap_set_mode(name))
		return 0;
	return ironheap_ignore_argument("ksmap", name, "off, cred or all");
}
early_param("ironheap.ksmap", set_mode);

static int __init set_gate(char *name)
{
	if (name && ironheap_ksmap_ask_for_gate(name))
		return 0;
	return ironheap_ignore_argument("ksmap_gate", name, "auto, smap, pks or private");
}
early_param("ironheap.ksmap_gate", set_gate);

static bool __init mode_is(const char *name)
{
	return !strcmp(ironheap_ksmap_mode(), name);
}

static const char *__init obstacle_to_smap(bool final)
{
	if (!cpu_feature_enabled(X86_FEATURE_SMAP))
		return "the CPU has no SMAP";
	if (cpu_feature_enabled(X86_FEATURE_FRED))
		return "the smap gate's entry code does not cover fred=on";
	/* A boot argument that comes late, from bootconfig, has not forced it. */
	if (!IS_ENABLED(CONFIG_MITIGATION_PAGE_TABLE_ISOLATION) ||
	    (final && !boot_cpu_has(X86_FEATURE_PTI)))
		return "page-table isolation is off";
	return NULL;
}

/* If it is @final, page-table isolation can no longer be had for the asking. */
static enum ironheap_ksmap_gate __init choose_gate(bool final, const char **why_not)
{
	struct ironheap_ksmap_obstacles obstacles = {
		.to_any = hypervisor_is_type(X86_HYPER_XEN_PV) ? "Xen PV owns the page tables" : NULL,
		.to_smap = obstacle_to_smap(final),
		.to_pks = boot_cpu_has(FEATURE_PKS) ? NULL : "the CPU has no PKS",
		.has_pti = boot_cpu_has(X86_FEATURE_PTI),
	};

	return ironheap_ksmap_choose_gate(&obstacles, final, why_not);
}

bool __init ksmap_will_use_smap(void)
{
	const char *why_not;

	return !mode_is("off") && choose_gate(false, &why_not) == IRONHEAP_KSMAP_SMAP;
}

static void __init start(const struct ironheap_machine *machine)
{
	enum ironheap_ksmap_gate gate;
	const char *why_not;

	if (mode_is("off"))
		return;
	gate = choose_gate(true, &why_not);
	if (gate == IRONHEAP_KSMAP_NO_GATE) {
		pr_warn("Ironheap ksmap is off: %s\n", why_not);
		ironheap_ksmap_set_mode("off");
		return;
	}

	ksmap_start_gate(gate);
	if (ksmap_reserve_addresses())
		ksmap_records = ironheap_ksmap_start(machine, &init_task, &init_cred, GFP_KERNEL);
	if (!ksmap_records || (mode_is("all") && !ironheap_ksmap_all_start(machine, GFP_KERNEL)))
		panic("Ironheap cannot get its first protected memory\n");

	static_branch_enable(&ksmap_key);
	if (gate == IRONHEAP_KSMAP_SMAP)
		static_branch_enable(&ksmap_smap_key);
	if (mode_is("all"))
		static_branch_enable(&ksmap_all_key);
	pr_info("Ironheap ksmap=%s, with the %s gate%s\n", ironheap_ksmap_mode(),
		ironheap_ksmap_gate_name(), ksmap_uses_smap() ? " and page-table isolation" : "");
}

/* SMAP's writable mapping has user pages, which isolation hides from the CPU but not a device. */
static bool forbids_sva(void)
{
	return ksmap_uses_smap();
}

const struct ironheap_layer ksmap_layer __refconst = {
	.needs_pti = ksmap_will_use_smap,
	.start = start,
	.create_files = PTR_IF(IS_ENABLED(CONFIG_SYSFS), ksmap_create_files),
	.claims_fault = ksmap_claims_fault,
	.forbids_sva = forbids_sva,
};

/* Before another CPU or a program runs. One wrong bit in a table would leave the mapping open. */
static int __init shut_gate(void)
{
	const void *protected = init_cred.group_info;
	char byte;

	if (!ksmap_enabled())
		return 0;
	ksmap_finish_gate();
	if (!copy_from_kernel_nofault(&byte, protected + TO_WRITABLE, 1))
		panic("Ironheap's protected memory can be reached without the gate\n");
	return 0;
}
early_initcall(shut_gate);

/* Hidden objects stay hidden, as they are not in this mapping. */
static int __init show_in_kcore(void)
{
	static struct kcore_list range;

	if (ksmap_enabled())
		kclist_add(&range, (void *)KSMAP_READ_MAP, BIT(KSMAP_MAP_SHIFT), KCORE_SPARSE);
	return 0;
}
arch_initcall(show_in_kcore);
