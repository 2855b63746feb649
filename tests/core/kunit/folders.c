// SPDX-License-Identifier: GPL-2.0
/* A cache's folder and links in /sys/kernel/slab come and go with it. */

#include <linux/sysfs.h>

#include "fixture.h"

/* No other cache has this size, so the case's own are merged only with each other. */
#define ODD_SIZE 7752

static bool is_listed(const char *name)
{
	struct kobject *top = kmalloc_caches[KMALLOC_NORMAL][KMALLOC_SHIFT_HIGH]->kobj.parent;
	struct kernfs_node *node = sysfs_get_dirent(top->sd, name);

	sysfs_put(node);
	return node;
}

static void folder_follows_its_cache(struct kunit *test)
{
	struct kmem_cache *s = kmem_cache_create("ironheap/folder", 64, 0, SLAB_NO_MERGE, NULL);

	KUNIT_EXPECT_TRUE(test, is_listed("ironheap!folder"));
	kmem_cache_destroy(s);
	KUNIT_EXPECT_FALSE(test, is_listed("ironheap!folder"));
}

static void links_go_with_the_last_user(struct kunit *test)
{
	struct kmem_cache *first = kmem_cache_create("ironheap_first", ODD_SIZE, 0, 0, NULL);
	struct kmem_cache *second = kmem_cache_create("ironheap_second", ODD_SIZE, 0, 0, NULL);

	KUNIT_EXPECT_TRUE(test, is_listed("ironheap_first") && is_listed("ironheap_second"));
	kmem_cache_destroy(second);

	/* Its link is still there, and must give way. */
	second = kmem_cache_create("ironheap_second", 64, 0, SLAB_NO_MERGE, NULL);
	KUNIT_ASSERT_NOT_NULL(test, second);
	KUNIT_EXPECT_TRUE(test, second->kobj.state_in_sysfs == 1);
	kmem_cache_destroy(first);
	KUNIT_EXPECT_FALSE(test, is_listed("ironheap_first"));
	KUNIT_EXPECT_TRUE(test, is_listed("ironheap_second"));
	kmem_cache_destroy(second);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(folder_follows_its_cache),
	KUNIT_CASE(links_go_with_the_last_user),
	{}
};

IRONHEAP_SUITE(ironheap_folders, cases);
