// SPDX-License-Identifier: GPL-2.0
/* The boot arguments, what the CPU needs, and the place of the region. */

#include <linux/cpufeature.h>
#include <linux/init.h>
#include <linux/ironheap_rerand.h>
#include <linux/kstrtox.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>
#include <asm/nospec-branch.h>

#include "../internal.h"
#include "moving.h"

/* 2^31 pages with four levels, which is a quarter of the vmalloc area, and 2^38 with five. */
#define REGION_BYTES	(pgtable_l5_enabled() ? BIT(50) : BIT(43))

struct rerand_region rerand_region __ro_after_init;
bool rerand_switches_stacks __ro_after_init;
static bool has_bare_returns __ro_after_init;

static struct ironheap_rerand_wishes wishes __initdata = {
	.encrypt = IS_ENABLED(CONFIG_IRONHEAP_RERAND_ENCRYPT_DEFAULT),
	.switch_stacks = IS_ENABLED(CONFIG_IRONHEAP_RERAND_STACKS_DEFAULT),
	.allow_bare_returns = IS_ENABLED(CONFIG_IRONHEAP_RERAND_BARE_RETURNS_DEFAULT),
};

static int __init set_mode(char *mode)
{
	if (mode && ironheap_ask_for_rerand(mode))
		return 0;
	return ironheap_ignore_argument("rerand", mode, "off, place or move");
}
early_param("ironheap.rerand", set_mode);

static int __init set_period(char *text)
{
	unsigned int period;

	if (text && !kstrtouint(text, 10, &period)) {
		ironheap_set_period_ms(period);
		return 0;
	}
	return ironheap_ignore_argument("rerand_ms", text, "a number of milliseconds");
}
early_param("ironheap.rerand_ms", set_period);

static int __init set_switch(const char *name, const char *text, bool *value)
{
	return kstrtobool(text, value) ? ironheap_ignore_argument(name, text, "on or off") : 0;
}

static int __init set_encrypt(char *text)
{
	return set_switch("rerand_encrypt", text, &wishes.encrypt);
}
early_param("ironheap.rerand_encrypt", set_encrypt);

static int __init set_stacks(char *text)
{
	return set_switch("rerand_stacks", text, &wishes.switch_stacks);
}
early_param("ironheap.rerand_stacks", set_stacks);

static int __init set_bare_returns(char *text)
{
	return set_switch("rerand_bare_returns", text, &wishes.allow_bare_returns);
}
early_param("ironheap.rerand_bare_returns", set_bare_returns);

/*
 * In the vmalloc area, every top-level entry is filled before the first fork, and the
 * kernel knows what to make of a stack. Aligned so, it shares no lower table.
 */
bool ironheap_reserve_region(struct ironheap_region_plan *plan)
{
	struct vm_struct *area = get_vm_area(REGION_BYTES + P4D_SIZE, VM_SPARSE);

	if (!area)
		return false;
	*plan = (struct ironheap_region_plan){
		.top_frame = PHYS_PFN(__pa_symbol(swapper_pg_dir)),
		.levels = pgtable_l5_enabled() ? 5 : 4,
		.start = ALIGN((unsigned long)area->addr, P4D_SIZE),
		.pages = REGION_BYTES / PAGE_SIZE,
		.link_bits = _KERNPG_TABLE,
		.code_bits = pgprot_val(PAGE_KERNEL_ROX),
		.key_bits = pgprot_val(PAGE_KERNEL_RO),
		.stack_bits = pgprot_val(PAGE_KERNEL),
		.frame_mask = PTE_PFN_MASK,
	};
	rerand_region.start = plan->start;
	/* An interrupt may be unwinding, and must not see the size first. */
	smp_store_release(&rerand_region.size, REGION_BYTES);
	return true;
}

static const char *__init obstacle(void)
{
	if (cpu_feature_enabled(X86_FEATURE_XENPV))
		return "Xen PV owns the page tables";
	if (cpu_feature_enabled(X86_FEATURE_CALL_DEPTH))
		return "call-depth tracking patches code in ways that work only at home";
	if (!(__supported_pte_mask & _PAGE_NX))
		return "the CPU cannot keep a module's home from being executed";
	return NULL;
}

bool rerand_has_bare_returns(void)
{
	return has_bare_returns;
}

static bool __init names_any(const char *modules)
{
	return *skip_spaces(modules);
}

static int __init start(void)
{
	bool has_its_thunk = cpu_wants_rethunk() && x86_return_thunk == its_return_thunk;
	const char *why_not;

	wishes.needs_retpoline = cpu_feature_enabled(X86_FEATURE_RETPOLINE);
	wishes.has_its = cpu_feature_enabled(X86_FEATURE_INDIRECT_THUNK_ITS) || has_its_thunk;
	wishes.needs_kernel_thunk = cpu_wants_rethunk() && !has_its_thunk;
	wishes.obstacle = obstacle();
	/* The build has checked that each name is a module's. */
	wishes.any_moves = names_any(CONFIG_IRONHEAP_RERAND_MOVE);
	wishes.any_is_placed = names_any(CONFIG_IRONHEAP_RERAND_PLACE);

	why_not = ironheap_rerand_start(&wishes);
	rerand_switches_stacks = ironheap_rerand_moves() && wishes.switch_stacks;
	has_bare_returns = rerand_enabled() && !why_not && wishes.needs_kernel_thunk;
	if (why_not)
		pr_warn("Ironheap rerand is off: %s\n", why_not);
	else if (rerand_enabled() && !wishes.any_moves && !wishes.any_is_placed)
		pr_warn("Ironheap rerand is idle: the configuration names no module\n");
	else if (rerand_enabled())
		pr_info("Ironheap rerand=%s: %u bits of address%s%s%s\n", ironheap_rerand_mode(),
			ilog2(rerand_region.size / PAGE_SIZE),
			ironheap_rerand_moves() && wishes.encrypt ? ", encrypted returns" : "",
			rerand_switches_stacks ? ", moving stacks" : "",
			has_bare_returns ? "; such code returns without the CPU's thunk" : "");
	return 0;
}
core_initcall(start);
