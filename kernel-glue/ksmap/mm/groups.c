// SPDX-License-Identifier: GPL-2.0
/* Group lists, as <linux/cred.h> and kernel/groups.c need them. */

#include <linux/export.h>
#include <linux/limits.h>

#include "internal.h"

static_assert(offsetof(struct group_info, ngroups) == 4);
static_assert(offsetof(struct group_info, sealed) == 8);
static_assert(offsetof(struct group_info, gid) == 16);

#define SMALLEST	32
#define CACHE_SIZE(i)	(SMALLEST << (2 * (i)))

static_assert(CACHE_SIZE(IRONHEAP_KSMAP_GROUP_SIZES - 1) >= 16 + NGROUPS_MAX * sizeof(kgid_t));

static struct kmem_cache *caches[IRONHEAP_KSMAP_GROUP_SIZES] __ro_after_init;

void __init ksmap_adopt_groups(void)
{
	static const char *const names[IRONHEAP_KSMAP_GROUP_SIZES] = {
		"groups-32", "groups-128", "groups-512", "groups-2k",
		"groups-8k", "groups-32k", "groups-128k", "groups-512k",
	};
	struct group_info *none;

	for (unsigned int i = 0; i < IRONHEAP_KSMAP_GROUP_SIZES; i++)
		caches[i] = kmem_cache_create(names[i], CACHE_SIZE(i), 0,
					      SLAB_KSMAP | SLAB_ACCOUNT | SLAB_PANIC, NULL);
	ironheap_groups_adopt(caches);

	none = groups_alloc(0);
	if (!none)
		panic("Ironheap has no memory for the first group list\n");
	set_groups(&init_cred, none);
	WARN_ON(!ironheap_groups_hold(init_cred.group_info));
	put_group_info(none);
}

bool ksmap_groups_reserve(struct group_info *draft)
{
	size_t size = struct_size(draft, gid, draft->ngroups);

	for (unsigned int i = 0; i < IRONHEAP_KSMAP_GROUP_SIZES; i++) {
		if (size > CACHE_SIZE(i))
			continue;
		draft->sealed = kmem_cache_alloc(caches[i], GFP_KERNEL);
		if (draft->sealed)
			ironheap_groups_start(draft->sealed, _RET_IP_);
		return draft->sealed;
	}
	return false;
}

void ksmap_groups_unreserve(struct group_info *draft)
{
	ironheap_groups_put(draft->sealed, _RET_IP_);
}

struct group_info *ksmap_groups_seal(struct group_info *groups)
{
	struct group_info *copy = ksmap_contains(groups) ? groups : READ_ONCE(groups->sealed);

	if (!ironheap_groups_seal(copy, groups->gid, groups->ngroups, _RET_IP_))
		ironheap_ksmap_oops();
	return copy;
}

void ksmap_groups_get(struct group_info *groups)
{
	ironheap_groups_get(groups, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_groups_get);

void ksmap_groups_put(struct group_info *groups)
{
	ironheap_groups_put(groups, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_groups_put);
