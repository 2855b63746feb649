/* SPDX-License-Identifier: GPL-2.0 */
/* What <linux/cred.h> needs to keep credentials in protected memory. */
#ifndef _LINUX_KSMAP_CRED_H
#define _LINUX_KSMAP_CRED_H

#include <linux/cleanup.h>
#include <linux/ksmap_rare.h>
#include <linux/ksmap_task.h>

struct cred;
struct group_info;

/* Which of a task's two pointers. */
enum ksmap_role {
	KSMAP_ROLE_cred,
	KSMAP_ROLE_real_cred,
};

/* How a reference is taken. */
enum ksmap_get {
	KSMAP_GET_PRIVATE,
	/* Other tasks may now read the credentials under RCU. */
	KSMAP_GET_SHARED,
	/* The same, but it fails if the last reference has gone. */
	KSMAP_GET_UNLESS_DEAD,
};

/* Without CONFIG_IRONHEAP_KSMAP, every call of these is dead code. */
bool ksmap_cred_get(const struct cred *cred, int nr, enum ksmap_get how);
bool ksmap_cred_put(const struct cred *cred, int nr);
void ksmap_groups_get(struct group_info *groups);
void ksmap_groups_put(struct group_info *groups);

/*
 * A seal vouches for the pointer to @cred that @holder keeps in ordinary memory. It
 * fits no other holder, and no credentials that come later at that address. One
 * that does not fit is reported.
 */
unsigned long ksmap_cred_seal(const void *holder, const struct cred *cred);
bool ksmap_cred_seal_fits(const void *holder, const struct cred *cred, unsigned long seal);

/* Opens a window, and returns what ends it. That is zero if there is nothing to end. */
unsigned long ksmap_begin_batch(void);
void ksmap_end_batch(unsigned long flags);

DEFINE_LOCK_GUARD_0(ksmap_batch, _T->flags = ksmap_enabled() ? ksmap_begin_batch() : 0,
		    ksmap_enabled() && _T->flags ? ksmap_end_batch(_T->flags) : (void)0,
		    unsigned long flags)

/*
 * All of the cred_set() and cred_blob_set() in the statement that follows share one
 * window, even if none changes anything. Interrupts may be off, so it only computes.
 */
#define cred_batch()	scoped_guard(ksmap_batch)

#ifdef CONFIG_IRONHEAP_KSMAP

extern struct cred init_cred;

/* On each field of struct cred, so that the compiler finds direct writes. */
#define __cred_const	const

void ksmap_cred_write(struct cred *cred, size_t offset, const void *value, size_t size);
void ksmap_blob_write(const struct cred *cred, const void *place, const void *value, size_t size);

/**
 * cred_set - Assign to a field of credentials that no task has had yet
 * @_cred: From prepare_creds() or one of its kin
 * @field: The field's name
 * @value: What to assign
 */
#define cred_set(_cred, field, value)						\
do {										\
	typeof((void)0, (_cred)->field) __value = (value);			\
										\
	ksmap_cred_write(_cred, offsetof(struct cred, field), &__value,		\
			 sizeof(__value));					\
} while (0)

/* The same for @place, which lies in the credentials' security blob. */
#define cred_blob_set(_cred, place, value)					\
do {										\
	typeof((void)0, (place)) __value = (value);				\
										\
	ksmap_blob_write(_cred, &(place), &__value, sizeof(__value));		\
} while (0)

/* init_cred is read-only even while the layer is off, and is not counted. */
static __always_inline bool ksmap_counts(const struct cred *cred)
{
	return ksmap_enabled() || cred == &init_cred;
}

/* For a pointer that is not the record's: an override, or a mistake. */
const struct cred *__cold __ksmap_slowpath
ksmap_cred_mismatch(const struct task_struct *task, enum ksmap_role role);

static __always_inline const struct cred *
ksmap_checked_cred(const struct task_struct *task, enum ksmap_role role, const struct cred *cred)
{
	const struct ksmap_record *record;
	const struct ksmap_task *own;

	if (!ksmap_enabled())
		return cred;
	record = ksmap_record_at(&task->ksmap_record);
	own = (const void *)record->data;
	if (likely(READ_ONCE(record->handle) == &task->ksmap_record &&
		   READ_ONCE(own->cred) == cred &&
		   (role == KSMAP_ROLE_real_cred ||
		    own->at_rest == (READ_ONCE(task->ksmap_seal) ^ (unsigned long)task))))
		return cred;
	return ksmap_cred_mismatch(task, role);
}

/* What @load gives for @task->@role, if those are the task's credentials. */
#define task_cred_checked(task, role, load)					\
({										\
	const struct task_struct *__checked = (task);				\
										\
	ksmap_checked_cred(__checked, KSMAP_ROLE_##role, load(__checked->role)); \
})

/* The callback head in struct cred is read-only, so task work needs its own. */
struct callback_head *cred_into_work(struct cred *cred);
struct cred *cred_from_work(struct callback_head *work);

#else

#define __cred_const
#define cred_set(_cred, field, value)		((void)((_cred)->field = (value)))
#define cred_blob_set(_cred, place, value)	((void)(_cred), (void)((place) = (value)))
#define task_cred_checked(task, role, load)	load((task)->role)
#define cred_into_work(_cred)			(&(_cred)->rcu)
#define cred_from_work(work)			container_of(work, struct cred, rcu)

static __always_inline bool ksmap_counts(const struct cred *cred) { return false; }

#endif /* CONFIG_IRONHEAP_KSMAP */

#define cred_cap_raise(cred, field, cap) \
	cred_set(cred, field, cap_combine((cred)->field, (kernel_cap_t){ BIT_ULL(cap) }))
#define cred_cap_lower(cred, field, cap) \
	cred_set(cred, field, cap_drop((cred)->field, (kernel_cap_t){ BIT_ULL(cap) }))

/* A @load for task_cred_checked(), where nobody else can change the pointer. */
#define own_cred(pointer)	rcu_dereference_protected(pointer, 1)

#endif /* _LINUX_KSMAP_CRED_H */
