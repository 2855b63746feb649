/* SPDX-License-Identifier: GPL-2.0 */
/* Every function of the layer that crosses between C and Rust, but for <linux/ksmap.h>'s. */
#ifndef MM_IRONHEAP_KSMAP_GLUE_H
#define MM_IRONHEAP_KSMAP_GLUE_H

#include <linux/cred.h>
#include <linux/ksmap.h>
#include <linux/ksmap_hooks.h>

#include "../core/glue.h"

/* bindgen cannot expand the macros themselves. */
enum {
	IRONHEAP_SLAB_KSMAP = (__force unsigned int)SLAB_KSMAP,
	IRONHEAP_SLAB_KSMAP_HIDDEN = (__force unsigned int)SLAB_KSMAP_HIDDEN,
	IRONHEAP_SLAB_ANY_DMA = (__force unsigned int)(SLAB_CACHE_DMA | SLAB_CACHE_DMA32),
};

/* How many protected caches there can be, and how many of them hold group lists. */
#define IRONHEAP_KSMAP_CACHES		256
#define IRONHEAP_KSMAP_GROUP_SIZES	8

/* 2 MiB that the direct map cannot write: one run of pages, or else page tables for single ones. */
struct ironheap_ksmap_block {
	struct page *run;
	void *read_only_table;
	void *writable_table;
};

/* What waits for a grace period. Each has one at a time. */
enum ironheap_ksmap_waiter {
	IRONHEAP_KSMAP_ORDINARY_SLABS,
	IRONHEAP_KSMAP_PROTECTED_SLABS,
	IRONHEAP_KSMAP_WAITERS,
};

enum ironheap_ksmap_access {
	IRONHEAP_KSMAP_READ,
	IRONHEAP_KSMAP_WRITE,
	IRONHEAP_KSMAP_USER_COPY,
};

enum ironheap_ksmap_gate {
	IRONHEAP_KSMAP_NO_GATE,
	IRONHEAP_KSMAP_SMAP,
	IRONHEAP_KSMAP_PKS,
	IRONHEAP_KSMAP_PRIVATE,
};

/* Why the machine cannot have a gate, or NULL. */
struct ironheap_ksmap_obstacles {
	const char *to_any;
	const char *to_smap;
	const char *to_pks;
	bool has_pti;
};

/* What of credentials changes without the gate, and so lies in ordinary memory. */
struct ksmap_cred_count {
	unsigned long coded;
	struct rcu_head rcu;
	struct cred *cred;
};

/* An object of the credentials' cache. linux/cred.rs has other uses for @cred's count and head. */
struct ksmap_cred {
	struct cred cred;
	struct ksmap_cred_count *count;
	unsigned long holders;
	unsigned long blob[KSMAP_BLOB_BYTES / sizeof(long)];
};

/* bindgen's struct task_struct is not laid out as the compiler's is. */
enum {
	IRONHEAP_TASK_REAL_CRED = offsetof(struct task_struct, real_cred),
	IRONHEAP_TASK_CRED = offsetof(struct task_struct, cred),
	IRONHEAP_TASK_KSMAP_SEAL = offsetof(struct task_struct, ksmap_seal),
	IRONHEAP_TASK_KSMAP_TAG = offsetof(struct task_struct, ksmap_tag),
	IRONHEAP_TASK_KSMAP_RECORD = offsetof(struct task_struct, ksmap_record),
	/* To check its struct cred by. */
	IRONHEAP_CRED_GROUP_INFO = offsetof(struct cred, group_info),
};

/* The size of a task's copies of its interrupted contexts. */
#define IRONHEAP_KSMAP_CONTEXTS_BYTES	2048

/* Defined in C: mapping.c. Addresses are in the read-only mapping. */
bool ironheap_ksmap_take_block(struct ironheap_ksmap_block *block, bool readable, gfp_t gfp);
void ironheap_ksmap_return_block(struct ironheap_ksmap_block *block);
bool ironheap_ksmap_make_tables(unsigned long address, gfp_t gfp);
void ironheap_ksmap_map_writable(struct ironheap_ksmap_block *block, unsigned long address);
void ironheap_ksmap_map_read_only(struct ironheap_ksmap_block *block, unsigned long address);
unsigned long ksmap_read_only_of_direct(unsigned long address);

/* Pages on their way back to the page allocator, in chains through page_private(). */
struct ironheap_ksmap_unmapped {
	struct page *pages;
	struct page *tables;
};

void ironheap_ksmap_wait_for_readers(void);
void ironheap_ksmap_unmap_block(struct ironheap_ksmap_unmapped *unmapped, unsigned long address);
void ironheap_ksmap_flush_tlbs(void);
void ironheap_ksmap_free_unmapped(struct ironheap_ksmap_unmapped *unmapped);

/* sync.c */
unsigned long ironheap_ksmap_irq_save(void);
void ironheap_ksmap_irq_restore(unsigned long flags);
void ironheap_ksmap_start_grace_period(enum ironheap_ksmap_waiter waiter);
void ironheap_ksmap_wake_worker(void);
void ironheap_ksmap_wake_trimmer(void);

/* gate.c. <linux/ksmap_cred.h> describes them. */
unsigned long ksmap_begin_batch(void);
void ksmap_end_batch(unsigned long flags);
/* Shuts the gate for a while if a window is open, and says whether one was. */
bool ksmap_suspend_window(void);
void ksmap_resume_window(void);
/* For tests: how many windows of the PKS or the private gate this CPU has opened. */
unsigned long ksmap_windows_here(void);

/* caches.c */
void ironheap_ksmap_log_refusal(const char *cache, const char *reason);
bool ironheap_ksmap_wipes_on_free(struct kmem_cache *s);
void ironheap_protected_freed(struct kmem_cache *s, void *object, void *extension, size_t index);

/* fault.c */
unsigned long ironheap_ksmap_outside_caller(void);
void ironheap_ksmap_oops(void);

/* Defined in Rust, and described there: compose/ksmap.rs */
bool ironheap_ksmap_all_start(const struct ironheap_machine *machine, gfp_t gfp);
void *ironheap_ksmap_all_alloc(struct kmem_cache *s, gfp_t gfp, int node, unsigned long caller);
void ironheap_ksmap_all_free(const void *object, unsigned long caller);
void ironheap_ksmap_all_free_to(struct kmem_cache *s, void *object, unsigned long caller);
void ironheap_ksmap_release_ordinary_slabs(void);

/* linux/mode.rs, boot.rs, state.rs and heap.rs */
bool ironheap_ksmap_set_mode(const char *name);
const char *ironheap_ksmap_mode(void);
bool ironheap_ksmap_ask_for_gate(const char *name);
enum ironheap_ksmap_gate ironheap_ksmap_choose_gate(const struct ironheap_ksmap_obstacles *found,
						    bool final, const char **why_not);
const char *ironheap_ksmap_gate_name(void);
const void *ironheap_ksmap_start(const struct ironheap_machine *machine,
				 const struct task_struct *first, const struct cred *init,
				 gfp_t gfp);
void ironheap_ksmap_top_up(gfp_t gfp);
void ironheap_ksmap_trim(void);
size_t ironheap_ksmap_bytes(void);
size_t ironheap_ksmap_free_bytes(void);
void ironheap_ksmap_release_protected_slabs(void);

/* linux/caches.rs */
void *ironheap_protected_alloc(struct kmem_cache *s, gfp_t gfp, unsigned long caller);
void ironheap_protected_free(struct kmem_cache *s, void *object, bool unused,
			     unsigned long caller);
bool ironheap_protected_copy(struct kmem_cache *s, const void *inside, const void *outside,
			     size_t bytes, bool inwards, unsigned long caller);
void ironheap_ksmap_report_blocked(unsigned long address, unsigned long read_only,
				   enum ironheap_ksmap_access access, unsigned long caller,
				   bool fatal);

/* linux/private.rs */
void ironheap_ksmap_adopt_caches(struct kmem_cache *creds, struct kmem_cache *records,
				 struct kmem_cache *contexts, const unsigned long *secrets);

/* linux/cred.rs */
struct cred *ironheap_cred_new(const struct task_struct *task, const struct cred *from,
			       size_t blob_bytes, struct ksmap_cred_count *count, u32 nonce,
			       unsigned long caller);
bool ironheap_cred_write(const struct task_struct *task, const struct cred *cred, size_t offset,
			 const u8 *value, size_t bytes, unsigned long caller);
bool ironheap_cred_hand_over(const struct task_struct *task, struct cred *cred,
			     unsigned long caller);
bool ironheap_cred_take_over(const struct task_struct *task, struct cred *cred,
			     unsigned long caller);
void ironheap_cred_get(const struct cred *cred, u32 references, bool shared, unsigned long caller);
bool ironheap_cred_get_unless_dead(const struct cred *cred, unsigned long caller);
bool ironheap_cred_put(const struct cred *cred, u32 references, unsigned long caller);
unsigned long ironheap_cred_seal(const void *holder, const struct cred *cred);
bool ironheap_cred_seal_fits(const void *holder, const struct cred *cred, unsigned long seal,
			     unsigned long caller);
bool ironheap_cred_is_dead(const struct cred *cred, struct ksmap_cred_count *count,
			   unsigned long caller);
bool ironheap_cred_free(struct cred *cred, unsigned long caller);

/* linux/groups.rs */
void ironheap_groups_adopt(struct kmem_cache *const caches[IRONHEAP_KSMAP_GROUP_SIZES]);
bool ironheap_groups_hold(struct group_info *copy);
void ironheap_groups_start(struct group_info *copy, unsigned long caller);
bool ironheap_groups_seal(struct group_info *copy, const kgid_t *ids, u32 count,
			  unsigned long caller);
void ironheap_groups_get(struct group_info *copy, unsigned long caller);
void ironheap_groups_put(struct group_info *copy, unsigned long caller);

/* linux/record.rs */
void *ironheap_record_start(const unsigned int *handle, const u8 *data, size_t bytes, gfp_t gfp,
			    unsigned long caller);
bool ironheap_record_write(const unsigned int *handle, bool is_task, size_t offset, const u8 *from,
			   size_t bytes, unsigned long caller);
void ironheap_record_end(const unsigned int *handle, unsigned long caller);
const void *ironheap_record_check(const unsigned int *handle, unsigned long caller);
void ironheap_report_changed(enum ksmap_change what, const void *copy, unsigned long caller);

/* linux/task_creds.rs */
void *ironheap_task_start(const struct task_struct *task, const struct task_struct *parent,
			  const struct cred *cred, void *contexts, gfp_t gfp, unsigned long caller);
bool ironheap_task_commit(const struct task_struct *task, const struct cred *cred,
			  unsigned long caller);
bool ironheap_task_override(const struct task_struct *task, const void *record,
			    const struct cred *cred, unsigned long caller);
struct cred *ironheap_task_revert(const struct task_struct *task, const void *record,
				  const struct cred *old, unsigned long caller);
void ironheap_task_end(const struct task_struct *task, unsigned long caller);
const struct cred *ironheap_task_check(const struct task_struct *task, enum ksmap_role role,
				       bool is_current, unsigned long caller);

/* linux/entry.rs */
bool ironheap_context_save(struct task_struct *task, struct pt_regs *regs, bool emulates);
bool ironheap_context_check(struct task_struct *task, struct pt_regs *regs, bool leaving);
void ironheap_context_accept(struct task_struct *task, struct pt_regs *regs);
void ironheap_contexts_abandon(struct task_struct *task);
void ironheap_report_changed_registers(struct pt_regs *regs, unsigned long interrupted);

#endif /* MM_IRONHEAP_KSMAP_GLUE_H */
