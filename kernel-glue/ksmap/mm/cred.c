// SPDX-License-Identifier: GPL-2.0
/*
 * Credentials and tasks, as <linux/cred.h> and kernel/cred.c need them.
 *
 * When Rust refuses to change credentials, the caller cannot go on: it may be
 * dropping privileges, and has no way to fail.
 */

#include <linux/export.h>
#include <linux/slab.h>

#include "internal.h"

static_assert(offsetof(struct cred, usage) == 0);
static_assert(offsetofend(struct cred, rcu) == sizeof(struct cred));

static rcu_callback_t release_cred __ro_after_init;

#define TASK(task)							\
	(&(struct ironheap_task){					\
		.address = (task),					\
		.offset = &(task)->ksmap_record,			\
		.pointers[KSMAP_ROLE_cred] = &(task)->cred,		\
		.pointers[KSMAP_ROLE_real_cred] = &(task)->real_cred,	\
	})

static __always_inline void must(bool done)
{
	if (unlikely(!done))
		ironheap_ksmap_oops();
}

void __init ksmap_adopt_creds(struct kmem_cache *jar, rcu_callback_t release)
{
	release_cred = release;
	ironheap_cred_adopt(jar, offsetof(struct cred, group_info), offsetof(struct cred, rcu));
	ksmap_adopt_groups();
}

void ksmap_cred_start(struct cred *cred, const struct cred *from)
{
	must(ironheap_cred_start(TASK(current), cred, from, _RET_IP_));
}

void ksmap_cred_write(struct cred *cred, size_t offset, const void *value, size_t size)
{
	/* init_cred can be written until the kernel has booted. */
	if (!ksmap_enabled() || cred == &init_cred)
		memcpy((void *)cred + offset, value, size);
	else
		must(ironheap_cred_write(TASK(current), cred, offset, value, size, _RET_IP_));
}
EXPORT_SYMBOL(ksmap_cred_write);

static __always_inline bool is_own(const struct cred *cred)
{
	const struct ksmap_task_creds *own = ksmap_creds_of(current);

	return own->creds[KSMAP_ROLE_cred] == cred && own->task == current;
}

/* Static credentials, which alone lie outside protected memory, are never freed. */
bool ksmap_cred_get(const struct cred *cred, int nr, enum ksmap_get how)
{
	bool shared = how != KSMAP_GET_PRIVATE;

	if (!ksmap_contains(cred))
		return true;
	if (is_own(cred))
		return ironheap_own_cred_get(cred, nr, shared, _RET_IP_);
	return ironheap_cred_get(cred, nr, shared, how == KSMAP_GET_UNLESS_DEAD, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_cred_get);

bool ksmap_cred_put(const struct cred *cred, int nr)
{
	if (!ksmap_contains(cred))
		return false;
	if (is_own(cred))
		return ironheap_own_cred_put(cred, nr, _RET_IP_);
	return ironheap_cred_put(cred, nr, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_cred_put);

/* For ksmap_counts(). */
EXPORT_SYMBOL(init_cred);

void ksmap_cred_retire(struct cred *cred)
{
	ironheap_cred_retire(cred);
}

void ironheap_cred_release(void *tail)
{
	release_cred(tail);
}

void ksmap_cred_free(struct cred *cred)
{
	ironheap_cred_free(cred, _RET_IP_);
}

int ksmap_task_start(struct task_struct *task, const struct cred *cred)
{
	return ironheap_task_start(TASK(task), cred, GFP_KERNEL, _RET_IP_) ? 0 : -ENOMEM;
}

void ksmap_task_commit(const struct cred *cred)
{
	must(ironheap_task_commit(TASK(current), cred, _RET_IP_));
}

void ksmap_task_override(const struct cred *cred)
{
	must(ironheap_task_override(TASK(current), cred, _RET_IP_));
}

void ksmap_task_end(struct task_struct *task)
{
	ironheap_task_end(TASK(task), _RET_IP_);
}

const struct cred *__ksmap_slowpath
ksmap_cred_mismatch(const struct task_struct *task, enum ksmap_role role)
{
	return ironheap_task_check(TASK(task), role, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_cred_mismatch);

struct cred_work {
	struct callback_head head;
	struct cred *cred;
};

struct callback_head *cred_into_work(struct cred *cred)
{
	struct cred_work *work = kmalloc(sizeof(*work), GFP_KERNEL_ACCOUNT);

	if (!work)
		return NULL;
	if (ksmap_enabled())
		must(ironheap_cred_hand_over(TASK(current), cred, _RET_IP_));
	work->cred = cred;
	return &work->head;
}

struct cred *cred_from_work(struct callback_head *head)
{
	struct cred_work *work __free(kfree) = container_of(head, struct cred_work, head);
	struct cred *cred = READ_ONCE(work->cred);

	if (ksmap_enabled())
		must(ironheap_cred_take_over(TASK(current), cred, _RET_IP_));
	return cred;
}
