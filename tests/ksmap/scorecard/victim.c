// SPDX-License-Identifier: GPL-2.0

#include <linux/completion.h>
#include <linux/kthread.h>
#include <linux/sched/task.h>

#include "victim.h"

#ifndef cred_set
#define cred_set(cred, field, value) ((cred)->field = (value))
#endif

struct task_struct *victim;
const struct cred *victim_cred;

static DECLARE_COMPLETION(asked);
static DECLARE_COMPLETION(answered);
static bool (*question)(void);
static bool answer;

static int serve(void *unused)
{
	for (;;) {
		if (wait_for_completion_interruptible(&asked))
			continue;
		answer = question();
		complete(&answered);
	}
	return 0;
}

bool victim_can(bool (*work)(void))
{
	question = work;
	complete(&asked);
	while (!wait_for_completion_timeout(&answered, HZ / 10)) {
		if (READ_ONCE(victim->exit_state))
			return false;
	}
	return answer;
}

static bool drop_privileges(void)
{
	struct group_info *groups = groups_alloc(1);
	struct cred *cred = groups ? prepare_creds() : NULL;
	kuid_t uid = KUIDT_INIT(VICTIM_ID);

	if (!cred)
		return false;
	groups->gid[0] = KGIDT_INIT(VICTIM_ID);
	set_groups(cred, groups);
	cred_set(cred, fsgid, groups->gid[0]);
	put_group_info(groups);
	cred_set(cred, uid, uid);
	cred_set(cred, euid, uid);
	cred_set(cred, suid, uid);
	cred_set(cred, fsuid, uid);
	cred_set(cred, cap_effective, CAP_EMPTY_SET);
	cred_set(cred, cap_permitted, CAP_EMPTY_SET);
	victim_cred = cred;
	return !commit_creds(cred);
}

int victim_start(void)
{
	victim = kthread_run(serve, NULL, "scorecard-victim");
	if (IS_ERR(victim))
		return PTR_ERR(victim);
	get_task_struct(victim);
	return victim_can(drop_privileges) ? 0 : -ENOMEM;
}

void *writable_address(const void *address)
{
#ifdef CONFIG_IRONHEAP_KSMAP
	if (ksmap_contains(address))
		return (void *)address + (KSMAP_WRITE_MAP - KSMAP_READ_MAP);
#endif
	return (void *)address;
}
