/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where Linux calls into the ksmap layer. Each call of a function without a
 * stub stands behind ksmap_enabled() or IS_ENABLED().
 */
#ifndef _LINUX_KSMAP_HOOKS_H
#define _LINUX_KSMAP_HOOKS_H

#include <linux/cred.h>
#include <linux/linkage.h>

struct kmem_cache;
struct pt_regs;

/* caches.c */
struct kmem_cache *ksmap_alloc_kmem_cache(void);
#ifdef CONFIG_IRONHEAP_KSMAP
bool ksmap_has_hidden_caches(void);
#else
static inline bool ksmap_has_hidden_caches(void) { return false; }
#endif

/* cred.c */
#define KSMAP_BLOB_BYTES	56

void ksmap_make_cred_caches(rcu_callback_t release);
/* With one reference. They are blank, or a copy of @from with a reference to its groups. */
struct cred *ksmap_cred_new(const struct cred *from);
void ksmap_cred_retire(struct cred *cred);
void ksmap_cred_free(struct cred *cred);
/*
 * From now on, the security blob of new credentials lies in their own object, and
 * starts as a copy of the source's, or zeroed. @bytes is at most KSMAP_BLOB_BYTES.
 */
void ksmap_adopt_blobs(size_t bytes);
extern size_t ksmap_blob_bytes;

static __always_inline bool ksmap_holds_blobs(void)
{
	return ksmap_enabled() && ksmap_blob_bytes;
}

/* task.c */
int ksmap_task_start(struct task_struct *task, const struct cred *cred);
void ksmap_task_commit(const struct cred *cred);
void ksmap_task_override(const struct cred *cred);
void ksmap_task_revert(const struct cred *cred);
void ksmap_task_end(struct task_struct *task);

/* groups.c */
bool ksmap_groups_reserve(struct group_info *draft);
void ksmap_groups_unreserve(struct group_info *draft);
struct group_info *ksmap_groups_seal(struct group_info *groups);

/* entry.c */
asmlinkage void ksmap_enter(struct pt_regs *regs, bool emulates);
asmlinkage void ksmap_leave(struct pt_regs *regs);
asmlinkage void ksmap_leave_nmi(struct pt_regs *regs);
#ifdef CONFIG_IRONHEAP_KSMAP
/* Around a deliberate change to a kernel context's registers, with interrupts off. */
void ksmap_before_change(struct pt_regs *regs);
void ksmap_after_change(struct pt_regs *regs);
void ksmap_abandon_contexts(void);
#else
static inline void ksmap_before_change(struct pt_regs *regs) { }
static inline void ksmap_after_change(struct pt_regs *regs) { }
static inline void ksmap_abandon_contexts(void) { }
#endif

#endif /* _LINUX_KSMAP_HOOKS_H */
