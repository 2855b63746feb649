// SPDX-License-Identifier: GPL-2.0
/* Whether there is a protected domain, and its start. */

#include <linux/cpufeature.h>
#include <linux/init.h>
#include <linux/uaccess.h>
#include <asm/hypervisor.h>
#include <asm/tlbflush.h>

#include "../internal.h"

static_assert(IRONHEAP_MAP_SHIFT == KSMAP_MAP_SHIFT);
static_assert(IRONHEAP_RECORD_SIZE == KSMAP_RECORD_SIZE);

DEFINE_STATIC_KEY_FALSE_RO(ksmap_key);
EXPORT_SYMBOL(ksmap_key);
DEFINE_STATIC_KEY_FALSE_RO(ksmap_all_key);

const void *ksmap_records __ro_after_init;
EXPORT_SYMBOL(ksmap_records);

static int __init set_mode(char *name)
{
	if (name && ironheap_set_domain_mode(name))
		return 0;
	return ironheap_ignore_argument("ksmap", name, "off, cred or all");
}
early_param("ironheap.ksmap", set_mode);

static bool __init mode_is(const char *name)
{
	return !strcmp(ironheap_domain_mode(), name);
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

bool __init ksmap_needs_pti(void)
{
	return !mode_is("off") && !obstacle();
}

void __init ksmap_start(const struct ironheap_machine *machine)
{
	const char *why_not = obstacle();

	BUILD_BUG_ON(IRONHEAP_VIEW != KSMAP_READ_MAP);
	if (mode_is("off"))
		return;
	/* A boot argument that comes late, from bootconfig, has not forced it. */
	if (!why_not && !boot_cpu_has(X86_FEATURE_PTI))
		why_not = "page-table isolation is off";
	if (why_not) {
		pr_warn("Ironheap ksmap is off: %s\n", why_not);
		ironheap_set_domain_mode("off");
		return;
	}

	if (!ksmap_reserve_zone() || !ironheap_start_domain(machine, GFP_KERNEL))
		panic("Ironheap has no memory for its protected domain\n");
	ksmap_records = ironheap_tasks_adopt(&init_cred);
	if (ksmap_task_start(&init_task, &init_cred))
		panic("Ironheap has no memory for the first task's record\n");

	static_branch_enable(&ksmap_key);
	if (mode_is("all"))
		static_branch_enable(&ksmap_all_key);
	pr_info("Ironheap ksmap=%s, with page-table isolation%s\n", ironheap_domain_mode(),
		IS_ENABLED(CONFIG_HIBERNATION) ? " and without hibernation" : "");
}

/* SMAP is on by now. One paging level without the user bit would leave the alias open. */
static int __init prove_shut(void)
{
	const void *view = init_cred.group_info;
	char byte;

	if (ksmap_enabled() &&
	    !copy_from_kernel_nofault(&byte, view + TO_ALIAS, 1))
		panic("Ironheap's protected domain can be reached without the gate\n");
	return 0;
}
early_initcall(prove_shut);
