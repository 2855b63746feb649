// SPDX-License-Identifier: GPL-2.0
/* The records of user namespaces, and their id maps. */

#include <linux/export.h>
#include <linux/cred.h>
#include <linux/init.h>
#include <linux/ksmap.h>
#include <linux/ksmap_userns.h>

static_assert(sizeof(struct ksmap_userns) <= KSMAP_RECORD_DATA);

/* A map with many extents has both of its sorted arrays in its own object. */
struct sealed_map {
	struct uid_gid_map map;
	struct uid_gid_extent sorted[];
};

static const struct {
	const char *name;
	unsigned int extents;
} sizes[] = {
	{ "id_map-5", UID_GID_MAP_MAX_BASE_EXTENTS },
	{ "id_map-40", 40 },
	{ "id_map-340", UID_GID_MAP_MAX_EXTENTS },
};

static struct kmem_cache *caches[ARRAY_SIZE(sizes)] __ro_after_init;

static const struct uid_gid_map unwritten = { .nr_extents = 0 };
static const struct uid_gid_map identity = { .extent[0].count = U32_MAX, .nr_extents = 1 };

const struct ksmap_userns ksmap_init_userns = {
	.uid_map = &identity,
	.gid_map = &identity,
	.projid_map = &identity,
	.owner = GLOBAL_ROOT_UID,
	.group = GLOBAL_ROOT_GID,
	.flags = USERNS_INIT_FLAGS,
};
EXPORT_SYMBOL(ksmap_init_userns);

/* The length of each sorted array. */
static unsigned int sorted_extents(unsigned int extents)
{
	return extents > UID_GID_MAP_MAX_BASE_EXTENTS ? extents : 0;
}

static int __init make_caches(void)
{
	for (unsigned int i = 0; ksmap_enabled() && i < ARRAY_SIZE(sizes); i++) {
		size_t size = struct_size_t(struct sealed_map, sorted,
					    2 * sorted_extents(sizes[i].extents));

		caches[i] = kmem_cache_create(sizes[i].name, size, 0,
					      SLAB_KSMAP | SLAB_ACCOUNT | SLAB_PANIC, NULL);
	}
	return 0;
}
subsys_initcall(make_caches);

static struct kmem_cache *cache_for(const struct uid_gid_map *map)
{
	unsigned int i = 0;

	while (i < ARRAY_SIZE(sizes) - 1 && map->nr_extents > sizes[i].extents)
		i++;
	return caches[i];
}

/* @creator is still in the parent, whose flags are settled as it has a gid map. */
int ksmap_userns_start(struct user_namespace *ns, const struct cred *creator)
{
	const struct ksmap_userns *parent = ksmap_userns_of(creator->user_ns);
	const struct ksmap_userns own = {
		.uid_map = &unwritten,
		.gid_map = &unwritten,
		.projid_map = &unwritten,
		.parent = creator->user_ns,
		.level = parent->level + 1,
		.owner = creator->euid,
		.group = creator->egid,
		.parent_could_setfcap = cap_raised(creator->cap_effective, CAP_SETFCAP),
		.flags = parent->flags,
	};

	return ksmap_record_start(&ns->ksmap_record, &own, sizeof(own));
}

static const struct uid_gid_map *seal(const struct uid_gid_map *draft)
{
	unsigned int sorted = sorted_extents(draft->nr_extents);
	struct kmem_cache *cache = cache_for(draft);
	struct sealed_map *sealed = kmem_cache_alloc(cache, GFP_KERNEL);
	struct uid_gid_map map = *draft;

	if (!sealed)
		return NULL;
	if (sorted) {
		map.forward = sealed->sorted;
		map.reverse = sealed->sorted + sorted;
		ksmap_write(cache, map.forward, draft->forward, sorted * sizeof(*map.forward));
		ksmap_write(cache, map.reverse, draft->reverse, sorted * sizeof(*map.reverse));
	}
	ksmap_write(cache, &sealed->map, &map, sizeof(map));
	return &sealed->map;
}

static void write_copy(struct uid_gid_map *copy, const struct uid_gid_map *map)
{
	memcpy(copy->extent, map->extent, sizeof(copy->extent));
	/* Pairs with the smp_rmb() of any module that reads the copy as Linux does. */
	smp_store_release(&copy->nr_extents, map->nr_extents);
}

/*
 * Under userns_state_mutex, for a map that is unwritten. On success the arrays of
 * @draft are freed, and @copy points to the protected ones.
 */
int ksmap_userns_set_map(struct user_namespace *ns, struct uid_gid_map *copy,
			 const struct uid_gid_map *draft)
{
	const struct ksmap_userns *own = ksmap_userns_of(ns);
	size_t offset = (const void *)ksmap_map_place(own, ns, copy) - (const void *)own;
	const struct uid_gid_map *map = seal(draft);

	if (!map)
		return -ENOMEM;
	write_copy(copy, map);
	ksmap_record_write(&ns->ksmap_record, offset, &map, sizeof(map));
	if (sorted_extents(draft->nr_extents)) {
		kfree(draft->forward);
		kfree(draft->reverse);
	}
	return 0;
}

/* Under userns_state_mutex, after the copy. init_user_ns has a gid map, so it never comes here. */
void ksmap_userns_deny_setgroups(struct user_namespace *ns)
{
	unsigned long flags = ksmap_userns_of(ns)->flags & ~USERNS_SETGROUPS_ALLOWED;

	ksmap_record_write(&ns->ksmap_record, offsetof(struct ksmap_userns, flags), &flags,
			   sizeof(flags));
}

void ksmap_userns_end(struct user_namespace *ns)
{
	const struct ksmap_userns *own = ksmap_userns_of(ns);
	const struct uid_gid_map *maps[] = { own->uid_map, own->gid_map, own->projid_map };

	ksmap_record_end(&ns->ksmap_record);
	for (unsigned int i = 0; i < ARRAY_SIZE(maps); i++) {
		if (maps[i] != &unwritten)
			kmem_cache_free(cache_for(maps[i]), (void *)maps[i]);
	}
}

void __ksmap_slowpath ksmap_userns_mismatch(const struct user_namespace *ns)
{
	const struct ksmap_userns *own = ksmap_userns_of(ns);
	struct user_namespace *copy = (struct user_namespace *)ns;

	WRITE_ONCE(copy->parent, own->parent);
	WRITE_ONCE(copy->level, own->level);
	copy->owner = own->owner;
	copy->group = own->group;
	ksmap_report_changed(KSMAP_CHANGED_USER_NS, ns);
}
EXPORT_SYMBOL(ksmap_userns_mismatch);

static void check_map(struct user_namespace *ns, struct uid_gid_map *copy)
{
	const struct uid_gid_map *map = userns_true_map(ns, copy);

	/* Pairs with the release in ksmap_record_write(). */
	smp_rmb();
	if (map == &unwritten || !memcmp(copy, map, sizeof(*map)))
		return;
	write_copy(copy, map);
	ksmap_report_changed(KSMAP_CHANGED_USER_NS, copy);
}

/*
 * Compares the copies that nothing in Linux reads, and that are too large or too
 * changeable to compare at each use. Each changes once, before the record does.
 */
void ksmap_userns_check_settings(struct user_namespace *ns)
{
	/* Pairs with the release in ksmap_record_write(). */
	unsigned long flags = smp_load_acquire(&ksmap_userns_of(ns)->flags);

	if (READ_ONCE(ns->flags) & ~flags) {
		WRITE_ONCE(ns->flags, flags);
		ksmap_report_changed(KSMAP_CHANGED_USER_NS, &ns->flags);
	}
	check_map(ns, &ns->uid_map);
	check_map(ns, &ns->gid_map);
	check_map(ns, &ns->projid_map);
}
