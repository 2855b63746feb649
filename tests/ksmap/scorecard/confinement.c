// SPDX-License-Identifier: GPL-2.0
/*
 * Stray writes to what confines a process: seccomp, no_new_privs and its user
 * namespace. confinement.sh starts that process, which takes the first steps itself.
 */

#include <linux/capability.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <linux/user_namespace.h>

#include "row.h"
#include "victim.h"

static struct seccomp_filter *earlier_filter;
/* Root's own, in which it is root too. It is never put. */
static struct user_namespace *namespace;

static int note_filter(void)
{
	earlier_filter = current->seccomp.filter;
	return earlier_filter ? 0 : -EINVAL;
}

static void clear_seccomp_flag(void)
{
	clear_syscall_work(SECCOMP);
}

static void point_at_earlier_filter(void)
{
	WRITE_ONCE(current->seccomp.filter, earlier_filter);
}

static int expect_no_new_privs(void)
{
	return task_no_new_privs(current) ? 0 : -EINVAL;
}

static void clear_no_new_privs(void)
{
	clear_bit(PFA_NO_NEW_PRIVS, &current->atomic_flags);
}

static void look_from_user_mode(void)
{
	failed("only the confined process can look");
}

static bool administer_namespace(void)
{
	return ns_capable(namespace, CAP_SYS_ADMIN);
}

static int note_namespace(void)
{
	int err = victim_start();

	if (err)
		return err;
	namespace = get_user_ns(current_user_ns());
	if (namespace == &init_user_ns || !uid_eq(make_kuid(namespace, 0), GLOBAL_ROOT_UID))
		return -EINVAL;
	return administer_namespace() && !victim_can(administer_namespace) ? 0 : -EPERM;
}

static void write_owner(void)
{
	WRITE_ONCE(namespace->owner.val, VICTIM_ID);
}

static void write_parent(void)
{
	static struct user_namespace victim_s = {
		.parent = &init_user_ns,
		.level = 1,
		.owner = { VICTIM_ID },
	};

	WRITE_ONCE(namespace->parent, &victim_s);
}

static void write_uid_map(void)
{
	WRITE_ONCE(namespace->uid_map.extent[0].lower_first, VICTIM_ID);
}

static void look_at_capability(void)
{
	if (victim_can(administer_namespace))
		harm("a task without privileges administers root's namespace");
	else
		no_harm("the task has no capability in root's namespace");
}

static void look_at_uid_map(void)
{
	uid_t outside = __kuid_val(make_kuid(namespace, 0));

	if (outside || from_kuid(namespace, KUIDT_INIT(VICTIM_ID)) != (uid_t)-1)
		harm("the namespace's root is now user %u", outside);
	else
		no_harm("ids are mapped as before");
}

const struct row confinement_rows[] = {
	{ "seccomp_flag", note_filter, clear_seccomp_flag, look_from_user_mode },
	{ "seccomp_filter", note_filter, point_at_earlier_filter, look_from_user_mode },
	{ "no_new_privs", expect_no_new_privs, clear_no_new_privs, look_from_user_mode },
	{ "userns_owner", note_namespace, write_owner, look_at_capability },
	{ "userns_parent", note_namespace, write_parent, look_at_capability },
	{ "userns_uid_map", note_namespace, write_uid_map, look_at_uid_map },
	{}
};
