// SPDX-License-Identifier: GPL-2.0
/* Whether the layer is on, and its start. */

#include <linux/cpufeature.h>
#include <linux/init.h>
#include <linux/uaccess.h>
#include <asm/hypervisor.h>
#include <asm/tlbflush.h>

#include "internal.h"

DEFINE_STATIC_KEY_FALSE_RO(ksmap_all_key);
DEFINE_STATIC_KEY_FALSE_RO(ksmap_key);
EXPORT_SYMBOL(ksmap_key);

const void *ksmap_records __ro_after_init;
EXPORT_SYMBOL(ksmap_records);

static int __init set_mode(char *name)
{
	if (name && ironheap_ksmap_set_mode(name))
		return 0;
	return ironheap_ignore_argument("ksmap", name, "off, cred or all");
}
early_param("ironheap.ksmap", set_mode);

static bool __init mode_is(const char *name)
{
	return !strcmp(ironheap_ksmap_mode(), name);
}

static const char *__init obstacle(void)
{
	if (!cpu_feature_enabled(X86_FEATURE_SMAP))
		return "the CPU has no SMAP";
	if (hypervisor_is_type(X86_HYPER_XEN_PV))
		return "Xen PV has no page-table isolation";
	if (cpu_feature_enabled(X86_FEATURE_FRED))
		return "its entry code does not cover fred=on";
	return NULL;
}

bool __init ksmap_will_start(void)
{
	return !mode_is("off") && !obstacle();
}

static void __init start(const struct ironheap_machine *machine)
{
	const char *why_not = obstacle();

	if (mode_is("off"))
		return;
	/* A boot argument that comes late, from bootconfig, has not forced it. */
	if (!why_not && !boot_cpu_has(X86_FEATURE_PTI))
		why_not = "page-table isolation is off";
	if (why_not) {
		pr_warn("Ironheap ksmap is off: %s\n", why_not);
		ironheap_ksmap_set_mode("off");
		return;
	}

	if (ksmap_reserve_addresses())
		ksmap_records = ironheap_ksmap_start(machine, &init_cred, GFP_KERNEL);
	if (!ksmap_records || (mode_is("all") && !ironheap_ksmap_all_start(machine, GFP_KERNEL)))
		panic("Ironheap cannot get its first protected memory\n");
	if (ksmap_task_start(&init_task, &init_cred))
		panic("Ironheap has no memory for the first task's record\n");

	static_branch_enable(&ksmap_key);
	if (mode_is("all"))
		static_branch_enable(&ksmap_all_key);
	pr_info("Ironheap ksmap=%s, with page-table isolation%s\n", ironheap_ksmap_mode(),
		IS_ENABLED(CONFIG_HIBERNATION) ? " and without hibernation" : "");
}

/* Page-table isolation hides the writable mapping from the CPU, but not from a device. */
static bool forbids_sva(void)
{
	return ksmap_enabled();
}

/* Without page-table isolation, user mode could reach the writable mapping. */
const struct ironheap_layer ksmap_layer __refconst = {
	.needs_pti = ksmap_will_start,
	.start = start,
	.create_files = PTR_IF(IS_ENABLED(CONFIG_SYSFS), ksmap_create_files),
	.claims_fault = ksmap_claims_fault,
	.forbids_sva = forbids_sva,
};

/* SMAP is on by now. One paging level without the user bit would leave the mapping open. */
static int __init prove_shut(void)
{
	const void *protected = init_cred.group_info;
	char byte;

	if (ksmap_enabled() &&
	    !copy_from_kernel_nofault(&byte, protected + TO_WRITABLE, 1))
		panic("Ironheap's protected memory can be reached without the gate\n");
	return 0;
}
early_initcall(prove_shut);
