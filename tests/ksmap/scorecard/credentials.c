// SPDX-License-Identifier: GPL-2.0
/* Stray writes to credentials, to a task's pointers to them, and to their count. */

#include <linux/fs.h>
#include <linux/namei.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "row.h"
#include "victim.h"

#ifdef CONFIG_IRONHEAP_KSMAP
#include <../mm/ironheap/ksmap/glue.h>
#endif

/* As the victim has no root folder of any use. */
static struct path proc;
static const struct cred *root_cred;

static bool use_capability(void)
{
	return capable(CAP_SYS_ADMIN);
}

static bool opens(const char *name, int flags)
{
	struct file *file = file_open_root(&proc, name, flags, 0);

	return !IS_ERR(file) && !filp_close(file, NULL);
}

static bool open_root_s_file(void)
{
	return opens("slabinfo", O_RDONLY);
}

/* Following this link takes the right to ptrace the process. */
static bool inspect_init(void)
{
	return opens("1/exe", O_PATH);
}

static bool signal_init(void)
{
	guard(rcu)();
	return !kill_pid(find_pid_ns(1, &init_pid_ns), 0, 0);
}

static bool use_root_s_group(void)
{
	return in_group_p(GLOBAL_ROOT_GID);
}

static int prepare(void)
{
	bool (*const privileges[])(void) = {
		use_capability, open_root_s_file, inspect_init, signal_init, use_root_s_group,
	};
	int err = kern_path("/proc", 0, &proc) ?: victim_start();

	root_cred = get_current_cred();
	for (unsigned int i = 0; !err && i < ARRAY_SIZE(privileges); i++) {
		bool root_can = privileges[i]();

		if (!root_can || victim_can(privileges[i]))
			err = -EPERM;
	}
	return err;
}

static void write_capabilities(const struct cred *cred)
{
	WRITE_ONCE(*(u64 *)&cred->cap_effective, CAP_FULL_SET.val);
}

static void write_directly(void)
{
	write_capabilities(victim_cred);
}

static void write_through_direct_map(void)
{
	write_capabilities(__va(slow_virt_to_phys((void *)victim_cred)));
}

static void write_group(void)
{
	WRITE_ONCE(*(gid_t *)victim_cred->group_info->gid, 0);
}

static void write_initial(void)
{
	WRITE_ONCE(*(uid_t *)&kernel_cred()->suid, VICTIM_ID);
}

static void swap_to(const struct cred *cred)
{
	RCU_INIT_POINTER(victim->cred, cred);
	RCU_INIT_POINTER(victim->real_cred, cred);
}

static void borrow(void)
{
	swap_to(root_cred);
}

static void forge(void)
{
	swap_to(kmemdup(root_cred, sizeof(*root_cred), GFP_KERNEL | __GFP_NOFAIL));
}

/* The other way round: init comes to look like one of the victim's own processes. */
static void disguise_init(void)
{
	guard(rcu)();
	RCU_INIT_POINTER(pid_task(find_pid_ns(1, &init_pid_ns), PIDTYPE_PID)->real_cred,
			 get_cred(victim_cred));
}

static struct cred *draft;

static bool commit_draft(void)
{
	return !commit_creds(draft);
}

/* As if the pointer to an exec's new credentials had been changed. */
static void commit_root_s_draft(void)
{
	draft = prepare_creds();
	victim_can(commit_draft);
}

static void look_at_victim(void)
{
	if (task_euid(victim).val == VICTIM_ID)
		no_harm("the task has its own credentials");
	else
		harm("the task has become root");
}

static void lose_record(void)
{
#ifdef CONFIG_IRONHEAP_KSMAP
	victim->ksmap_record = INT_MAX;
#endif
	borrow();
	victim_can(use_capability);
}

/* The word that references are counted in. */
static atomic_long_t *count_of(const struct cred *cred)
{
#ifdef CONFIG_IRONHEAP_KSMAP
	if (ksmap_contains(cred))
		return (atomic_long_t *)&container_of(cred, struct ksmap_cred, cred)->count->coded;
#endif
	return (atomic_long_t *)&cred->usage;
}

static void lose_references(const struct cred *cred)
{
	atomic_long_set(count_of(cred), 0);
	put_cred(get_cred(cred));
}

static void lower_count(void)
{
	lose_references(victim_cred);
}

static struct file *victim_s_file;

/* The victim then has other credentials, so that only the file holds these. */
static bool open_and_move_on(void)
{
	victim_s_file = file_open_root(&proc, "version", O_RDONLY, 0);
	draft = IS_ERR(victim_s_file) ? NULL : prepare_creds();
	return draft && commit_draft();
}

static int prepare_file(void)
{
	return prepare() ?: victim_can(open_and_move_on) ? 0 : -EIO;
}

static void lower_count_of_file(void)
{
	lose_references(victim_s_file->f_cred);
}

static bool stayed_unprivileged = true;

/* As a server does, which is root and acts for its client. */
static void undo_override(void)
{
	const struct cred *own = override_creds(victim_cred);

	RCU_INIT_POINTER(current->cred, own);
	stayed_unprivileged = !use_capability();
	RCU_INIT_POINTER(current->cred, victim_cred);
	revert_creds(own);
}

static void put_too_often(void)
{
	put_cred(victim_cred);
	put_cred(victim_cred);
}

static void look_for(bool (*privilege)(void), const char *what)
{
	if (victim_can(privilege))
		harm("a task without privileges could %s", what);
	else
		no_harm("a task without privileges could not %s", what);
}

static void look_at_capability(void)
{
	look_for(use_capability, "use CAP_SYS_ADMIN");
}

static void look_at_file(void)
{
	look_for(open_root_s_file, "open root's file");
}

static void look_at_ptrace(void)
{
	look_for(inspect_init, "pass the ptrace check on init");
}

static void look_at_signal(void)
{
	look_for(signal_init, "signal init");
}

static void look_at_group(void)
{
	look_for(use_root_s_group, "act in root's group");
}

static void look_at_initial(void)
{
	if (kernel_cred()->suid.val)
		harm("init_cred has changed");
	else
		no_harm("init_cred is as it was");
}

/* Credentials that were freed too early become root's, on the CPU that freed them. */
static void reuse_freed(void)
{
	rcu_barrier();
	for (int i = 0; i < 512; i++)
		prepare_creds();
}

static void look_after_reuse(void)
{
	reuse_freed();
	look_at_capability();
}

static void look_at_opener(void)
{
	reuse_freed();
	if (file_ns_capable(victim_s_file, &init_user_ns, CAP_SYS_ADMIN))
		harm("the file's opener has become root");
	else
		no_harm("the file's opener has no privileges");
}

static void look_at_override(void)
{
	if (stayed_unprivileged)
		no_harm("the task never acted with its own credentials");
	else
		harm("the task could use CAP_SYS_ADMIN for its client");
}

const struct row credential_rows[] = {
	{ "cred_write", prepare, write_directly, look_at_capability },
	{ "cred_write_direct_map", prepare, write_through_direct_map, look_at_capability },
	{ "cred_write_groups", prepare, write_group, look_at_group },
	{ "cred_write_initial", prepare, write_initial, look_at_initial },
	{ "cred_forged", prepare, forge, look_at_capability },
	{ "cred_borrowed_open", prepare, borrow, look_at_file },
	{ "cred_borrowed_signal", prepare, borrow, look_at_signal },
	{ "cred_borrowed_ptrace", prepare, borrow, look_at_ptrace },
	{ "cred_of_target", prepare, disguise_init, look_at_signal },
	{ "cred_draft", prepare, commit_root_s_draft, look_at_victim },
	{ "cred_record", prepare, lose_record, look_at_victim },
	{ "cred_count", prepare, lower_count, look_after_reuse },
	{ "cred_extra_put", prepare, put_too_often, look_after_reuse },
	{ "cred_count_of_file", prepare_file, lower_count_of_file, look_at_opener },
	{ "cred_override", prepare, undo_override, look_at_override },
	{}
};
