// SPDX-License-Identifier: GPL-2.0
/* The boot arguments, the CPU's features, the place of the region, and the layer's start. */

#include <linux/cpufeature.h>
#include <linux/init.h>
#include <linux/ironheap_rerand.h>
#include <linux/kstrtox.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>
#include <asm/nospec-branch.h>

#include "../core/internal.h"
#include "internal.h"

/* 2^31 pages with four levels, which is a quarter of vmalloc's region, and 2^38 with five. */
#define REGION_BYTES	(pgtable_l5_enabled() ? BIT(50) : BIT(43))

struct rerand_region rerand_region __ro_after_init;
bool rerand_switches_stacks __ro_after_init;
static bool has_bare_returns __ro_after_init;

static struct rerand_boot_info info __initdata = {
	.encrypt = IS_ENABLED(CONFIG_IRONHEAP_RERAND_ENCRYPT_DEFAULT),
	.switch_stacks = IS_ENABLED(CONFIG_IRONHEAP_RERAND_STACKS_DEFAULT),
	.allow_bare_returns = IS_ENABLED(CONFIG_IRONHEAP_RERAND_BARE_RETURNS_DEFAULT),
};

static int __init set_mode(char *mode)
{
	if (mode && rerand_set_mode(mode))
		return 0;
	return ironheap_ignore_argument("rerand", mode, "off, place or move");
}
early_param("ironheap.rerand", set_mode);

static int __init set_period(char *text)
{
	unsigned int period;

	if (text && !kstrtouint(text, 10, &period)) {
		rerand_set_period_ms(period);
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
	return set_switch("rerand_encrypt", text, &info.encrypt);
}
early_param("ironheap.rerand_encrypt", set_encrypt);

static int __init set_stacks(char *text)
{
	return set_switch("rerand_stacks", text, &info.switch_stacks);
}
early_param("ironheap.rerand_stacks", set_stacks);

static int __init set_bare_returns(char *text)
{
	return set_switch("rerand_bare_returns", text, &info.allow_bare_returns);
}
early_param("ironheap.rerand_bare_returns", set_bare_returns);

static size_t area_bytes(void)
{
	return REGION_BYTES + P4D_SIZE;
}

/*
 * In the vmalloc area, every top-level entry is filled before the first fork, and the
 * kernel knows what to make of a stack. Aligned so, it shares no lower table.
 */
bool rerand_reserve_region(struct rerand_layout *layout)
{
	struct vm_struct *area = get_vm_area(area_bytes(), VM_SPARSE);

	if (!area)
		return false;
	*layout = (struct rerand_layout){
		.top_frame = PHYS_PFN(__pa_symbol(swapper_pg_dir)),
		.levels = pgtable_l5_enabled() ? 5 : 4,
		.start = ALIGN((unsigned long)area->addr, P4D_SIZE),
		.pages = REGION_BYTES / PAGE_SIZE,
		.link_bits = _KERNPG_TABLE & ~_PAGE_ACCESSED,
		.code_bits = pgprot_val(PAGE_KERNEL_ROX) & ~_PAGE_ACCESSED,
		.key_bits = pgprot_val(PAGE_KERNEL_RO) & ~_PAGE_ACCESSED,
		.stack_bits = pgprot_val(PAGE_KERNEL) & ~_PAGE_ACCESSED,
		.accessed_bit = _PAGE_ACCESSED,
		.frame_mask = PTE_PFN_MASK,
	};
	rerand_region.start = layout->start;
	/* An interrupt may be unwinding, and must not see the size first. */
	smp_store_release(&rerand_region.size, REGION_BYTES);
	return true;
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
	struct rerand_outcome outcome;

	/* The build has checked that each name is a module's. */
	info.any_moves = names_any(CONFIG_IRONHEAP_RERAND_MOVE);
	info.any_is_placed = names_any(CONFIG_IRONHEAP_RERAND_PLACE);
	info.is_xen_pv = cpu_feature_enabled(X86_FEATURE_XENPV);
	info.has_nx = __supported_pte_mask & _PAGE_NX;
	info.tracks_call_depth = cpu_feature_enabled(X86_FEATURE_CALL_DEPTH);
	info.uses_retpolines = cpu_feature_enabled(X86_FEATURE_RETPOLINE);
	info.uses_its_thunks = cpu_feature_enabled(X86_FEATURE_INDIRECT_THUNK_ITS);
	info.uses_return_thunk = cpu_wants_rethunk();
	info.return_thunk_is_its = x86_return_thunk == its_return_thunk;

	outcome = ironheap_rerand_start(&info);
	rerand_switches_stacks = outcome.switches_stacks;
	has_bare_returns = outcome.has_bare_returns;
	if (outcome.error)
		pr_warn("Ironheap rerand is off: %s\n", outcome.error);
	else if (rerand_enabled() && !info.any_moves && !info.any_is_placed)
		pr_warn("Ironheap rerand is idle: the configuration names no module\n");
	else if (rerand_enabled())
		pr_info("Ironheap rerand=%s: %u bits of address%s%s%s\n", rerand_status(),
			ilog2(rerand_region.size / PAGE_SIZE),
			outcome.encrypts ? ", encrypted returns" : "",
			outcome.switches_stacks ? ", moving stacks" : "",
			has_bare_returns ? "; such code returns without the CPU's thunk" : "");
	return 0;
}
core_initcall(start);

const struct ironheap_layer rerand_layer __refconst = {
	.wants_vmalloc = area_bytes,
	.create_files = rerand_create_files,
	/* Each move frees page tables, which an IOMMU may still have cached. */
	.forbids_sva = rerand_enabled,
};
