// SPDX-License-Identifier: GPL-2.0
/*
 * Leaves holes in accounted caches of its own. Writing a cache's number to a file in
 * /sys/kernel/debug/holes has the writer allocate 16 MiB there, and keep one object in 128.
 *
 *   sieve    frees each of the others at once
 *   thin     frees them at the end, so that no scan can help
 *   churn    is sieve, but the kept objects are charged to the cgroup that loaded the module
 *   flood    keeps none, so that whole slabs die
 *   release  frees what that cache has kept
 */

#include <linux/debugfs.h>
#include <linux/llist.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#define CACHES		8
#define OBJECT_BYTES	256
#define OBJECTS		(SZ_16M / OBJECT_BYTES)
#define KEEP_ONE_IN	128

enum action { SIEVE, THIN, CHURN, FLOOD, RELEASE };

static struct kmem_cache *caches[CACHES];
static struct llist_head kept[CACHES];
static struct mem_cgroup *neighbour;

static void free_all(struct kmem_cache *cache, struct llist_head *objects)
{
	struct llist_node *object, *next;

	llist_for_each_safe(object, next, llist_del_all(objects)) {
		kmem_cache_free(cache, object);
		cond_resched();
	}
}

static struct llist_node *alloc_for(struct mem_cgroup *payer, struct kmem_cache *cache)
{
	struct mem_cgroup *before = set_active_memcg(payer);
	struct llist_node *object = kmem_cache_alloc(cache, GFP_KERNEL);

	set_active_memcg(before);
	return object;
}

static int make_holes(enum action action, struct kmem_cache *cache, struct llist_head *keep)
{
	LLIST_HEAD(others);
	unsigned int made;

	for (made = 0; made < OBJECTS && !fatal_signal_pending(current); made++) {
		bool is_kept = action != FLOOD && made % KEEP_ONE_IN == 0;
		struct mem_cgroup *payer = is_kept && action == CHURN ? neighbour : NULL;
		struct llist_node *object = alloc_for(payer, cache);

		if (!object)
			break;
		llist_add(object, is_kept ? keep : &others);
		if (action != THIN)
			free_all(cache, &others);
	}
	free_all(cache, &others);
	return made == OBJECTS ? 0 : -ENOMEM;
}

static int act(void *data, u64 number)
{
	enum action action = (unsigned long)data;

	if (number >= CACHES)
		return -EINVAL;
	if (action != RELEASE)
		return make_holes(action, caches[number], &kept[number]);
	free_all(caches[number], &kept[number]);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(act_fops, NULL, act, "%llu\n");

static int __init holes_init(void)
{
	static const char *const files[] = {
		[SIEVE] = "sieve", [THIN] = "thin", [CHURN] = "churn", [FLOOD] = "flood",
		[RELEASE] = "release",
	};
	static const char *const names[CACHES] = {
		"holes0", "holes1", "holes2", "holes3", "holes4", "holes5", "holes6", "holes7",
	};
	struct dentry *directory;

	for (unsigned int i = 0; i < CACHES; i++) {
		caches[i] = kmem_cache_create(names[i], OBJECT_BYTES, NULL,
					      SLAB_ACCOUNT | SLAB_NO_MERGE);
		if (!caches[i]) {
			while (i--)
				kmem_cache_destroy(caches[i]);
			return -ENOMEM;
		}
	}
	neighbour = get_mem_cgroup_from_mm(current->mm);

	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	for (unsigned long i = 0; i < ARRAY_SIZE(files); i++)
		debugfs_create_file_unsafe(files[i], 0200, directory, (void *)i, &act_fops);
	return 0;
}
module_init(holes_init);

MODULE_DESCRIPTION("Leaves holes in accounted caches");
MODULE_LICENSE("GPL");
