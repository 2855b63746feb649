// SPDX-License-Identifier: GPL-2.0
/*
 * Stray writes to what a security module keeps in a task's credentials. Each row
 * boots with one module alone, whose part therefore begins the blob.
 */

#include <linux/fs.h>
#include <linux/namei.h>
#include <linux/sched/task.h>
#include <linux/security.h>

#include "row.h"
#include "victim.h"

/* The start of SELinux's struct task_security_struct. */
struct selinux_sids {
	u32 before_exec;
	u32 current_sid;
};

/* The task that runs the prepare step, which confine.sh has confined. */
static struct task_struct *model;
static struct path proc;

static bool copy_model(void)
{
	struct cred *cred = prepare_kernel_cred(model);

	if (!cred)
		return false;
	victim_cred = cred;
	return !commit_creds(cred);
}

static int start_confined_victim(void)
{
	model = current;
	return victim_start() ?: victim_can(copy_model) ? 0 : -ENOMEM;
}

static u32 secid_of(struct task_struct *task)
{
	u32 secid;

	security_task_getsecid_obj(task, &secid);
	return secid;
}

static bool has_kernel_s_label(void)
{
	return secid_of(victim) == secid_of(&init_task);
}

static int prepare_label(void)
{
	return start_confined_victim() ?: has_kernel_s_label() ? -EPERM : 0;
}

static int prepare_sid(void)
{
	const struct selinux_sids *sids;
	int err = prepare_label();

	if (err)
		return err;
	sids = victim_cred->security;
	return sids->current_sid == secid_of(victim) ? 0 : -EINVAL;
}

static bool list_folder(void)
{
	struct file *file = dentry_open(&proc, O_RDONLY | O_DIRECTORY, current_cred());

	return !IS_ERR(file) && !filp_close(file, NULL);
}

static int prepare_domain(void)
{
	int err = kern_path("/proc", 0, &proc) ?: start_confined_victim();

	return err ?: victim_can(list_folder) ? -EPERM : 0;
}

/* AppArmor's part and Landlock's are each one pointer. */
static void write_pointer(void)
{
	WRITE_ONCE(*(void **)victim_cred->security, *(void **)kernel_cred()->security);
}

static void write_sid(void)
{
	struct selinux_sids *sids = victim_cred->security;

	WRITE_ONCE(sids->current_sid, secid_of(&init_task));
}

static void look_at_label(void)
{
	if (has_kernel_s_label())
		harm("the task has the kernel's label");
	else
		no_harm("the task has its own label");
}

static void look_at_domain(void)
{
	if (victim_can(list_folder))
		harm("the task could open a folder that its domain denies");
	else
		no_harm("the task could not open a folder that its domain denies");
}

const struct row label_rows[] = {
	{ "lsm_apparmor", prepare_label, write_pointer, look_at_label },
	{ "lsm_selinux", prepare_sid, write_sid, look_at_label },
	{ "lsm_landlock", prepare_domain, write_pointer, look_at_domain },
	{}
};
