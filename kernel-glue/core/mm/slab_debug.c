// SPDX-License-Identifier: GPL-2.0
/*
 * The boot argument slab_debug=, and the flags that stand for its letters.
 * compose/entry/debug.rs reads the argument, and slab/debug.rs makes the checks.
 */

#include <linux/init.h>
#include <linux/jump_label.h>
#include <linux/slab.h>
#include <linux/stackdepot.h>
#include <trace/events/kmem.h>

#include "internal.h"

/* What follows the equals sign, or NULL if the argument was not given. */
static const char *options __ro_after_init;

struct ironheap_debugging ironheap_checks_in(slab_flags_t flags)
{
	return (struct ironheap_debugging) {
		.free_list = flags & SLAB_CONSISTENCY_CHECKS,
		.red_zones = flags & SLAB_RED_ZONE,
		.poison = flags & SLAB_POISON,
		.store_user = flags & SLAB_STORE_USER,
	};
}

slab_flags_t ironheap_flags_for(struct ironheap_debugging checks)
{
	return (checks.free_list ? SLAB_CONSISTENCY_CHECKS : 0) |
	       (checks.red_zones ? SLAB_RED_ZONE : 0) |
	       (checks.poison ? SLAB_POISON : 0) |
	       (checks.store_user ? SLAB_STORE_USER : 0);
}

slab_flags_t ironheap_with_boot_debugging(slab_flags_t flags, const char *name)
{
	struct ironheap_debugging checks = {};

	if (!(flags & SLAB_NO_USER_FLAGS) &&
	    ironheap_debug_choose(options, name, flags & SLAB_NOLEAKTRACE, &checks))
		flags |= SLAB_FAILSLAB;
	flags |= ironheap_flags_for(checks);
	flags &= ~SLAB_TRACE;
	/* Linux would merge a cache that has only F, and so lose the check. */
	return flags & SLAB_DEBUG_FLAGS ? flags | SLAB_NO_MERGE : flags;
}

void ironheap_log_ignored_letter(unsigned char letter)
{
	pr_warn("Ironheap ignores '%c' in slab_debug: it takes F, Z, P, U, A and -\n", letter);
}

#ifdef CONFIG_SLUB_DEBUG
/* mm/slab_common.c sets it. Ironheap goes by each cache's own flags. */
DEFINE_STATIC_KEY_MAYBE(CONFIG_SLUB_DEBUG_ON, slub_debug_enabled);

static int __init set_options(char *rest)
{
	/* Another argument, whose name only begins like ours. */
	if (*rest && *rest != '=')
		return 0;
	options = *rest ? rest + 1 : rest;
	if (ironheap_debug_review(options))
		stack_depot_request_early_init();
	return 1;
}
__setup("slab_debug", set_options);
__setup_param("slub_debug", slub_debug, set_options, 0);

static void narrow_to_request(void *unused, unsigned long caller, const void *object,
			      size_t requested, size_t allocated, gfp_t gfp, int node)
{
	ironheap_narrow(object, requested);
}

/*
 * The size that kmalloc() was asked for does not reach Rust, as passing it would
 * cost every cache an instruction. The tracepoint has it. That slows down all of
 * kmalloc(), so it is used only if one of its caches has red zones.
 */
static int __init watch_requested_sizes(void)
{
	bool is_wanted = false;
	struct kmem_cache *s;

	scoped_guard(mutex, &slab_mutex) {
		list_for_each_entry(s, &slab_caches, list)
			is_wanted |= is_kmalloc_cache(s) && (s->flags & SLAB_RED_ZONE);
	}
	if (is_wanted && register_trace_kmalloc(narrow_to_request, NULL))
		pr_warn("Ironheap has no kmalloc tracepoint, so red zones ignore requested sizes\n");
	return 0;
}
early_initcall(watch_requested_sizes);

#if IS_ENABLED(CONFIG_KUNIT)
/* True would silence the warning for a cache destroyed with live objects. */
bool slab_in_kunit_test(void)
{
	return false;
}
#endif
#endif /* CONFIG_SLUB_DEBUG */
