// SPDX-License-Identifier: GPL-2.0
/* Leaves many objects of its cache in KASAN's quarantine, and destroys the cache at its exit. */

#include <linux/module.h>
#include <linux/sched.h>
#include <linux/slab.h>

#define OBJECTS	200000

static struct kmem_cache *hoard;

static int __init hoarder_init(void)
{
	hoard = kmem_cache_create("hoard", 32, 0, SLAB_NO_MERGE, NULL);
	if (!hoard)
		return -ENOMEM;
	for (unsigned int i = 0; i < OBJECTS; i++) {
		kmem_cache_free(hoard, kmem_cache_alloc(hoard, GFP_KERNEL | __GFP_NOFAIL));
		cond_resched();
	}
	return 0;
}
module_init(hoarder_init);

static void __exit hoarder_exit(void)
{
	kmem_cache_destroy(hoard);
}
module_exit(hoarder_exit);

MODULE_DESCRIPTION("Fills KASAN's quarantine");
MODULE_LICENSE("GPL");
