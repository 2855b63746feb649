// SPDX-License-Identifier: GPL-2.0
/*
 * A module that keeps a policy where a stray write cannot change it.
 *
 *   cargo xtask run --profile ksmap --module samples/protected-cache -- \
 *       sh -c 'insmod /run/modules/protected_cache.ko && dmesg | tail -1'
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ksmap.h>
#include <linux/module.h>

struct policy {
	bool enforcing;
	unsigned int limit;
};

/* Protecting an object does little if the pointer to it can be changed. */
static struct kmem_cache *policies __ro_after_init;
static const struct policy *policy __ro_after_init;

static void forget_policy(void)
{
	if (policy)
		kmem_cache_free(policies, (void *)policy);
	kmem_cache_destroy(policies);
}

static int __init sample_init(void)
{
	const struct policy first = { .enforcing = true, .limit = 8 };
	int err;

	policies = KMEM_CACHE(policy, SLAB_KSMAP);
	policy = policies ? kmem_cache_zalloc(policies, GFP_KERNEL) : NULL;
	err = policy ? ksmap_write(policies, policy, &first, sizeof(first)) : -ENOMEM;
	if (!err)
		err = ksmap_set(policies, policy->limit, 2 * policy->limit);
	if (err) {
		forget_policy();
		return err;
	}

	pr_info("the limit is %u, and is %sprotected\n", policy->limit,
		ksmap_protects(policies) ? "" : "not ");
	return 0;
}

module_init(sample_init);
module_exit(forget_policy);

MODULE_DESCRIPTION("Sample of Ironheap's protected caches");
MODULE_LICENSE("GPL");
