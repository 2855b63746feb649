// SPDX-License-Identifier: GPL-2.0
/* The boot argument, and the layer's start. */

#include <linux/cc_platform.h>
#include <linux/init.h>
#include <linux/memblock.h>
#include <linux/random.h>

#include "internal.h"

DEFINE_STATIC_KEY_FALSE_RO(spatial_key);

/* linux/layer.rs counts its throws in it. */
DEFINE_PER_CPU(u64, spatial_dice) __visible;

static bool is_wanted __initdata = IS_ENABLED(CONFIG_IRONHEAP_SPATIAL_DEFAULT);

static int __init set_wanted(char *text)
{
	if (kstrtobool(text, &is_wanted))
		return ironheap_ignore_argument("spatial", text, "on or off");
	return 0;
}
early_param("ironheap.spatial", set_wanted);

static const char *__init obstacle_to_guards(void)
{
	/* Such a guest changes the encryption of a page in the direct map, and in no alias. */
	if (cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT))
		return "a confidential guest cannot have aliases";
	return ironheap_obstacle_to_windows();
}

static size_t __init spatial_wants_windows(void)
{
	if (!is_wanted || obstacle_to_guards())
		return 0;
	return spatial_size_windows(PFN_PHYS(max_pfn));
}

static void __init spatial_plan(struct ironheap_machine *machine)
{
	machine->large_canaries = is_wanted;
	machine->alias_pages = min(ironheap_windows.size, spatial_wants_windows()) / PAGE_SIZE;
}

/* Without RDRAND or a seed from the boot loader, only the clock differs from boot to boot. */
static void __init draw_secrets(void)
{
	unsigned long now = random_get_entropy();
	int cpu;

	add_device_randomness(&now, sizeof(now));
	spatial_secret = get_random_u64();
	for_each_possible_cpu(cpu)
		per_cpu(spatial_dice, cpu) = get_random_u64();
}

/* If another layer has claimed the windows by now, its slabs have unmapped pages around them. */
static void __init spatial_start_layer(const struct ironheap_machine *machine)
{
	const char *why_not = obstacle_to_guards();
	struct ironheap_window_plan plan = {};

	if (!is_wanted)
		return;
	if (!why_not && !machine->alias_pages)
		why_not = "they were asked for too late";
	if (why_not)
		pr_warn("Ironheap spatial has no guards: %s\n", why_not);
	else
		ironheap_claim_windows(&plan);
	/* Another layer may have asked for larger windows, and then have stayed off. */
	plan.size = min(plan.size, machine->alias_pages * PAGE_SIZE);

	draw_secrets();
	spatial_start(&plan, get_random_u64(), get_random_u64());
	static_branch_enable(&spatial_key);
	if (IS_ENABLED(CONFIG_IRONHEAP_SPATIAL_TYPES))
		pr_info("Ironheap spatial: partitions by type\n");
	else
		pr_notice("Ironheap spatial: partitions by call site, as the compiler tells no types\n");
}

/* Whoever names a cache has a type of their own. */
static bool spatial_forbids_merge(const char *name)
{
	return hook_bounds_objects();
}

const struct ironheap_layer spatial_layer __refconst = {
	.wants_windows = spatial_wants_windows,
	.plan = spatial_plan,
	.start = spatial_start_layer,
	.create_files = spatial_create_files,
	.claims_fault = spatial_claims_fault,
	.forbids_merge = spatial_forbids_merge,
};
