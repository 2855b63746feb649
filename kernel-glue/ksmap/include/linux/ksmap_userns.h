/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What decides privilege in a user namespace, which its record holds.
 * The fields of the same names in struct user_namespace are copies.
 */
#ifndef _LINUX_KSMAP_USERNS_H
#define _LINUX_KSMAP_USERNS_H

#include <linux/ksmap_record.h>
#include <linux/uidgid.h>
#include <linux/user_namespace.h>

struct cred;

/* Each call of these stands behind ksmap_enabled(). */
int ksmap_userns_start(struct user_namespace *ns, const struct cred *creator);
int ksmap_userns_set_map(struct user_namespace *ns, struct uid_gid_map *copy,
			 const struct uid_gid_map *draft);
void ksmap_userns_deny_setgroups(struct user_namespace *ns);
void ksmap_userns_check_settings(struct user_namespace *ns);
void ksmap_userns_end(struct user_namespace *ns);

#if defined(CONFIG_IRONHEAP_KSMAP) && defined(CONFIG_USER_NS)

struct ksmap_userns {
	/* Never NULL. One store replaces an empty map with a whole one, for good. */
	const struct uid_gid_map *uid_map, *gid_map, *projid_map;
	struct user_namespace *parent;
	int level;
	kuid_t owner;
	kgid_t group;
	bool parent_could_setfcap;
	unsigned long flags;
};

/* In place of a record for init_user_ns. */
extern const struct ksmap_userns ksmap_init_userns;

static __always_inline const struct ksmap_userns *ksmap_userns_of(const struct user_namespace *ns)
{
	return ns == &init_user_ns ? &ksmap_init_userns : ksmap_record_data(&ns->ksmap_record);
}

void __cold __ksmap_slowpath ksmap_userns_mismatch(const struct user_namespace *ns);

static inline const struct ksmap_userns *ksmap_checked_userns(const struct user_namespace *ns)
{
	const struct ksmap_userns *own = ksmap_userns_of(ns);

	if (unlikely(ns->parent != own->parent || ns->level != own->level ||
		     !uid_eq(ns->owner, own->owner) || !gid_eq(ns->group, own->group)))
		ksmap_userns_mismatch(ns);
	return own;
}

/* One of the fields that say where @ns stands: parent, level, owner or group. */
#define userns_lineage(ns, field) \
	(ksmap_enabled() ? ksmap_checked_userns(ns)->field : (ns)->field)

/* flags or parent_could_setfcap. */
#define userns_setting(ns, field) \
	(ksmap_enabled() ? READ_ONCE(ksmap_userns_of(ns)->field) : READ_ONCE((ns)->field))

/* Where @own keeps the map of which @copy, in @ns, is the copy. */
static __always_inline const struct uid_gid_map *const *
ksmap_map_place(const struct ksmap_userns *own, const struct user_namespace *ns,
		const struct uid_gid_map *copy)
{
	if (copy == &ns->uid_map)
		return &own->uid_map;
	return copy == &ns->gid_map ? &own->gid_map : &own->projid_map;
}

/* The result is read-only, but Linux's readers take no const. */
static __always_inline struct uid_gid_map *userns_true_map(const struct user_namespace *ns,
							   const struct uid_gid_map *copy)
{
	if (!ksmap_enabled())
		return (struct uid_gid_map *)copy;
	return (struct uid_gid_map *)READ_ONCE(*ksmap_map_place(ksmap_userns_of(ns), ns, copy));
}

#else

#define userns_lineage(ns, field)	((ns)->field)
#define userns_setting(ns, field)	READ_ONCE((ns)->field)
#define userns_true_map(ns, copy)	((void)(ns), (copy))

#endif /* CONFIG_IRONHEAP_KSMAP && CONFIG_USER_NS */

#define userns_parent(ns)	userns_lineage(ns, parent)
#define userns_level(ns)	userns_lineage(ns, level)
#define userns_owner_uid(ns)	userns_lineage(ns, owner)
#define userns_map(ns, name)	userns_true_map(ns, &(ns)->name)

/* map_id_down() or map_id_up(), as @how says. In init_user_ns each id is itself. */
#define userns_map_id(how, ns, name, id) \
	(ksmap_enabled() && (ns) == &init_user_ns ? (id) : map_id_##how(userns_map(ns, name), id))

#endif /* _LINUX_KSMAP_USERNS_H */
