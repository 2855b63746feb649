/* SPDX-License-Identifier: GPL-2.0 */
/* What the protected domain's shims use of Rust. Each function is documented in linux/ksmap/. */
#ifndef MM_IRONHEAP_DOMAIN_RUST_H
#define MM_IRONHEAP_DOMAIN_RUST_H

#include <linux/ksmap_hooks.h>

#include "../glue.h"

bool ironheap_set_domain_mode(const char *name);
const char *ironheap_domain_mode(void);
bool ironheap_start_domain(const struct ironheap_machine *machine, gfp_t gfp);
void ironheap_top_up_domain(gfp_t gfp);
size_t ironheap_domain_bytes(bool only_free);
void ironheap_domain_grace_period_ended(enum ironheap_waiter waiter);

void *ironheap_guarded_alloc(struct kmem_cache *s, gfp_t gfp, int node);
void ironheap_guarded_free(const void *object, unsigned long caller);
void ironheap_guarded_free_to(struct kmem_cache *s, void *object, unsigned long caller);

void *ironheap_protected_alloc(struct kmem_cache *s, gfp_t gfp);
void ironheap_protected_free(struct kmem_cache *s, void *object, bool unused,
			     unsigned long caller);
bool ironheap_protected_copy(struct kmem_cache *s, const void *inside, const void *outside,
			     size_t bytes, bool inwards, unsigned long caller);
void ironheap_report_blocked(unsigned long address, unsigned long view,
			     enum ironheap_access access, unsigned long caller, bool fatal);

struct ironheap_task {
	const struct task_struct *address;
	const unsigned int *offset;
	const void *pointers[2];
};

void ironheap_cred_adopt(struct kmem_cache *jar, size_t groups, size_t tail);
bool ironheap_cred_start(const struct ironheap_task *task, struct cred *cred,
			 const struct cred *from, unsigned long caller);
bool ironheap_cred_write(const struct ironheap_task *task, struct cred *cred, size_t offset,
			 const void *value, size_t bytes, unsigned long caller);
bool ironheap_cred_hand_over(const struct ironheap_task *task, struct cred *cred,
			     unsigned long caller);
bool ironheap_cred_take_over(const struct ironheap_task *task, struct cred *cred,
			     unsigned long caller);
bool ironheap_cred_get(const struct cred *cred, u32 references, bool shared, bool may_be_dead,
		       unsigned long caller);
bool ironheap_cred_put(const struct cred *cred, u32 references, unsigned long caller);
bool ironheap_own_cred_get(const struct cred *cred, u32 references, bool shared,
			   unsigned long caller);
bool ironheap_own_cred_put(const struct cred *cred, u32 references, unsigned long caller);
void ironheap_cred_retire(struct cred *cred);
void ironheap_cred_free(struct cred *cred, unsigned long caller);

void ironheap_groups_adopt(struct kmem_cache *const caches[IRONHEAP_GROUP_SIZES]);
bool ironheap_groups_hold(struct group_info *copy);
void ironheap_groups_start(struct group_info *copy, unsigned long caller);
bool ironheap_groups_seal(struct group_info *copy, const kgid_t *ids, u32 count,
			  unsigned long caller);
void ironheap_groups_get(struct group_info *copy, unsigned long caller);
void ironheap_groups_put(struct group_info *copy, unsigned long caller);

const void *ironheap_tasks_adopt(const struct cred *init);
bool ironheap_task_start(const struct ironheap_task *task, const struct cred *cred, gfp_t gfp,
			 unsigned long caller);
bool ironheap_task_commit(const struct ironheap_task *task, const struct cred *cred,
			  unsigned long caller);
bool ironheap_task_override(const struct ironheap_task *task, const struct cred *cred,
			    unsigned long caller);
void ironheap_task_end(const struct ironheap_task *task, unsigned long caller);
const struct cred *ironheap_task_check(const struct ironheap_task *task, enum ksmap_role role,
				       unsigned long caller);

bool ironheap_frame_enter(struct task_struct *task, u32 offset, struct pt_regs *regs,
			  bool emulates);
bool ironheap_frame_check(struct task_struct *task, u32 offset, struct pt_regs *regs,
			  bool leaving);
void ironheap_frame_accept(struct task_struct *task, u32 offset, struct pt_regs *regs);
void ironheap_frames_abandon(struct task_struct *task, u32 offset);
void ironheap_report_changed_registers(struct pt_regs *regs, unsigned long interrupted);

#endif /* MM_IRONHEAP_DOMAIN_RUST_H */
