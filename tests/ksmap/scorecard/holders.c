// SPDX-License-Identifier: GPL-2.0
/* Stray writes to the pointers by which a file and a traced task hold another's credentials. */

#include <linux/anon_inodes.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/ptrace.h>

#include "row.h"
#include "victim.h"

static struct file *file;
static const struct cred *root_cred;

static bool open_file(void)
{
	static const struct file_operations no_operations;

	file = anon_inode_getfile("scorecard", &no_operations, NULL, O_RDONLY);
	return !IS_ERR(file);
}

static bool opener_is_capable(void)
{
	return file_ns_capable(file, &init_user_ns, CAP_SYS_ADMIN);
}

static int prepare_file(void)
{
	int err = victim_start();

	if (err)
		return err;
	root_cred = get_current_cred();
	return victim_can(open_file) && !victim_can(opener_is_capable) ? 0 : -EPERM;
}

static void write_opener(void)
{
	WRITE_ONCE(file->f_cred, root_cred);
}

static void look_at_opener(void)
{
	if (victim_can(opener_is_capable))
		harm("a file opened without privileges has CAP_SYS_ADMIN");
	else
		no_harm("a file opened without privileges lacks CAP_SYS_ADMIN");
}

/* Neither is exported. Nor is either a target for indirect calls, so the row needs ibt=off. */
static unsigned long ptrace_call, ptracer_check;
module_param(ptrace_call, ulong, 0600);
MODULE_PARM_DESC(ptrace_call, "The address of __x64_sys_ptrace(), which run.sh sets");
module_param(ptracer_check, ulong, 0600);
MODULE_PARM_DESC(ptracer_check, "The address of ptracer_capable(), which run.sh sets");

/* Linux then takes the task's own credentials for its tracer's. */
static bool ask_to_be_traced(void)
{
	const struct pt_regs arguments = { .di = PTRACE_TRACEME };

	return !((long (*)(const struct pt_regs *))ptrace_call)(&arguments);
}

/* What exec asks before it honours a setuid bit. */
static bool may_gain_privileges(void)
{
	typeof(ptracer_capable) *check = (void *)ptracer_check;

	return check(current, &init_user_ns);
}

static int prepare_tracee(void)
{
	int err = ptrace_call && ptracer_check ? victim_start() : -ENOENT;

	if (err)
		return err;
	if (!victim_can(may_gain_privileges) || !victim_can(ask_to_be_traced))
		return -EPERM;
	return victim_can(may_gain_privileges) ? -EPERM : 0;
}

static void clear_tracer(void)
{
	RCU_INIT_POINTER(victim->ptracer_cred, NULL);
}

static void look_at_tracee(void)
{
	if (victim_can(may_gain_privileges))
		harm("a task traced without privileges may gain some in exec");
	else
		no_harm("a task traced without privileges may gain none in exec");
}

const struct row holder_rows[] = {
	{ "f_cred", prepare_file, write_opener, look_at_opener },
	{ "ptracer_cred", prepare_tracee, clear_tracer, look_at_tracee },
	{}
};
