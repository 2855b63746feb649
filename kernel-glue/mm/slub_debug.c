// SPDX-License-Identifier: GPL-2.0
/*
 * CONFIG_SLUB_DEBUG gives /proc/slabinfo, and makes mm/slab_common.c refer to
 * SLUB's debugging. Ironheap has none of that debugging, and says so if asked.
 */

#include <linux/init.h>
#include <linux/jump_label.h>

#include "internal.h"

DEFINE_STATIC_KEY_MAYBE(CONFIG_SLUB_DEBUG_ON, slub_debug_enabled);

#ifdef CONFIG_DEBUG_FS
void debugfs_slab_release(struct kmem_cache *s)
{
}
#endif

#if IS_ENABLED(CONFIG_KUNIT)
/* True would silence the warning for a cache destroyed with live objects. */
bool slab_in_kunit_test(void)
{
	return false;
}
#endif

static int __init ignore_slab_debug(char *unused)
{
	pr_warn("Ironheap does not support slab_debug, and ignores it\n");
	return 1;
}
__setup("slab_debug", ignore_slab_debug);
__setup_param("slub_debug", slub_debug, ignore_slab_debug, 0);
