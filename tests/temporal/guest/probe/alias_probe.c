// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps a live object and a stale pointer, and shows in /sys/kernel/debug/alias_probe
 * what the kernel can reach during the reader's system call. A reader may be
 * killed, so the module cannot be unloaded.
 */

#include <linux/debugfs.h>
#include <linux/kfence.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

static u8 *live, *stale;

static bool can_read(const u8 *address)
{
	u8 byte;

	return !copy_from_kernel_nofault(&byte, address, sizeof(byte));
}

static int state_show(struct seq_file *file, void *unused)
{
	/* The register itself: rdpkru() gives the user's view. */
	u32 pkru = cpu_feature_enabled(X86_FEATURE_OSPKE) ? native_rdpkru() : 0;

	seq_printf(file, "live %d stale %d pkru %x address %lx physical %lx\n", can_read(live),
		   can_read(stale), pkru, (unsigned long)live, __pa(live));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(state);

static int read_stale_show(struct seq_file *file, void *unused)
{
	seq_printf(file, "%d\n", READ_ONCE(*stale));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(read_stale);

/* KFENCE's samples lie in no slab. */
static noinline u8 *take_slab_object(struct kmem_cache *cache)
{
	u8 *object = NULL;

	do {
		kfree(object);
		object = kmem_cache_zalloc(cache, GFP_KERNEL | __GFP_NOFAIL);
	} while (is_kfence_address(object));
	prevent_tail_call_optimization();
	return object;
}

/* Not init code, which has no name by the time of a report. */
static noinline void drop_object(u8 *object)
{
	kfree(object);
	prevent_tail_call_optimization();
}

static int __init alias_probe_init(void)
{
	struct kmem_cache *cache = kmem_cache_create("probed", 64, NULL, SLAB_NO_MERGE);
	struct dentry *directory;

	if (!cache)
		return -ENOMEM;
	/* The next rotation closes its slab. */
	stale = take_slab_object(cache);
	drop_object(stale);
	kmem_cache_shrink(cache);
	live = take_slab_object(cache);

	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("state", 0400, directory, NULL, &state_fops);
	debugfs_create_file("read_stale", 0400, directory, NULL, &read_stale_fops);
	return 0;
}
module_init(alias_probe_init);

MODULE_DESCRIPTION("Shows whether a live and a freed object can be reached");
MODULE_LICENSE("GPL");
