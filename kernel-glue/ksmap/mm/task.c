// SPDX-License-Identifier: GPL-2.0
/*
 * A task's record, as kernel/cred.c needs it.
 *
 * When Rust refuses a change, the caller cannot go on: it may be dropping
 * privileges, and has no way to fail.
 */

#include <linux/export.h>
#include <linux/slab.h>

#include "internal.h"

int ksmap_task_start(struct task_struct *task, const struct cred *cred)
{
	void *contexts = NULL, *record;

	if (ksmap_uses_smap()) {
		contexts = kmem_cache_alloc(ksmap_contexts_cache, GFP_KERNEL);
		if (!contexts)
			return -ENOMEM;
	}
	record = ironheap_task_start(task, current, cred, contexts, GFP_KERNEL, _RET_IP_);
	if (record && ksmap_admit(ksmap_record_cache, GFP_KERNEL, record))
		return 0;
	if (record)
		ksmap_task_end(task);
	else if (contexts)
		ironheap_protected_free(ksmap_contexts_cache, contexts, true, _THIS_IP_);
	return -ENOMEM;
}

void ksmap_task_commit(const struct cred *cred)
{
	must(ironheap_task_commit(current, cred, _RET_IP_));
}

void ksmap_task_override(const struct cred *cred)
{
	must(ironheap_task_override(current, ksmap_record_at(&current->ksmap_record), cred,
				    _RET_IP_));
}

void ksmap_task_revert(const struct cred *cred)
{
	struct cred *dead = ironheap_task_revert(current, ksmap_record_at(&current->ksmap_record),
						 cred, _RET_IP_);

	if (dead)
		__put_cred(dead);
}

void ksmap_task_end(struct task_struct *task)
{
	const struct ksmap_record *record = ksmap_record_at(&task->ksmap_record);

	if (record->handle == &task->ksmap_record)
		ksmap_uncharge_early(ksmap_record_cache, record);
	ironheap_task_end(task, _RET_IP_);
}

void ksmap_privilege_write(const struct task_struct *task, size_t offset, const void *value,
			   size_t size)
{
	must(ironheap_record_write(&task->ksmap_record, true, offset, value, size, _RET_IP_));
}

static noinline const struct cred *__ksmap_slowpath
check_task(const struct task_struct *task, enum ksmap_role role, unsigned long caller)
{
	return ironheap_task_check(task, role, task == current, caller);
}

/*
 * logic/task_creds.rs's sealed_override(). Each read of an override comes here, and a call of
 * Rust would have to save every register. What this does not accept, Rust judges.
 */
static __always_inline bool is_sealed_override(const struct task_struct *task,
					       const struct cred *cred)
{
	u128 product = (u128)((unsigned long)task ^ ksmap_secrets[0]) *
		       ((unsigned long)cred ^ ksmap_secrets[1]);

	return READ_ONCE(task->ksmap_seal) == ((u64)product ^ (u64)(product >> 64)) &&
	       ksmap_contains(cred) && atomic_long_read(&cred->usage) == READ_ONCE(task->ksmap_tag);
}

const struct cred *__ksmap_slowpath
ksmap_cred_mismatch(const struct task_struct *task, enum ksmap_role role)
{
	const struct cred *cred = rcu_access_pointer(task->cred);

	if (likely(role == KSMAP_ROLE_cred && is_sealed_override(task, cred)))
		return cred;
	return check_task(task, role, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_cred_mismatch);
