/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What crosses between the helper's C and its Rust. Rust also defines two of
 * the hooks in <linux/ironheap_mpk.h>: ironheap_mpk_forked() and _detach().
 */
#ifndef MM_IRONHEAP_MPK_GLUE_H
#define MM_IRONHEAP_MPK_GLUE_H

#include <linux/ironheap_mpk.h>
#include <linux/types.h>

#define IRONHEAP_MPK_KEYS 16

/* The part of an attached process that Rust sees. */
struct ironheap_mpk_state {
	/* Space for Rust's Process. */
	u64 words[IRONHEAP_MPK_KEYS + 4];
	/* The pinned page, in the direct map. */
	u64 *tags;
};

/* The part of a thread's record that Rust sees. */
struct ironheap_mpk_link {
	/* The threads of a process form a ring, which has no head. */
	struct list_head ring;
	struct ironheap_mpk_state *process;
	u32 stale;
};

/* A stack of records that belong to no thread yet. */
struct ironheap_mpk_spares {
	struct ironheap_mpk_link *top;
};

/* What a signal frame remembers. */
struct ironheap_mpk_stamp {
	u64 sequence;
	u64 stale;
};

/* Rust. Each function is documented where it is defined, in linux/entry.rs. */
int ironheap_mpk_start(struct ironheap_mpk_state *state,
		       const struct ironheap_mpk_attach *request, u64 random);
int ironheap_mpk_set_key(struct ironheap_mpk_link *link, unsigned long key,
			 unsigned long rights, u64 tag);
void ironheap_mpk_refresh(struct ironheap_mpk_link *link);
u64 ironheap_mpk_resume(struct ironheap_mpk_link *link, u64 ip);
void ironheap_mpk_reset(struct ironheap_mpk_link *link);
struct ironheap_mpk_stamp ironheap_mpk_make_stamp(struct ironheap_mpk_link *link);
void ironheap_mpk_catch_up(struct ironheap_mpk_link *link,
			   const struct ironheap_mpk_stamp *stamp);

/* notify.c */
void ironheap_mpk_queue_work(struct ironheap_mpk_link *link);
void ironheap_mpk_cancel_work(struct ironheap_mpk_link *link);
bool ironheap_mpk_mark_if_running(struct ironheap_mpk_link *link);
void ironheap_mpk_interrupt_marked(struct ironheap_mpk_link *link);
void ironheap_mpk_update_pkru(u32 keys, u32 rights);
bool ironheap_mpk_owns_key(unsigned int key);

/* threads.c */
void ironheap_mpk_enable_hooks(void);
unsigned int ironheap_mpk_thread_count(void);
bool ironheap_mpk_is_sibling(struct task_struct *task);
bool ironheap_mpk_has_exited(struct ironheap_mpk_link *link);

void ironheap_mpk_lock_attach(void);
void ironheap_mpk_unlock_attach(void);
void ironheap_mpk_lock_task_list(void);
void ironheap_mpk_unlock_task_list(void);
void ironheap_mpk_lock_process(struct ironheap_mpk_state *state);
void ironheap_mpk_unlock_process(struct ironheap_mpk_state *state);

bool ironheap_mpk_add_spare(struct ironheap_mpk_spares *spares, bool may_fail);
void ironheap_mpk_free_spares(struct ironheap_mpk_spares *spares);
void ironheap_mpk_free_record(struct ironheap_mpk_link *link);
void ironheap_mpk_discard_process(struct ironheap_mpk_state *state);
void ironheap_mpk_free_process(struct ironheap_mpk_state *state);

struct ironheap_mpk_link *ironheap_mpk_find(struct task_struct *task);
bool ironheap_mpk_mm_has_record(void);
void ironheap_mpk_enrol_threads(struct ironheap_mpk_state *state,
				struct ironheap_mpk_spares *spares);
struct ironheap_mpk_link *
ironheap_mpk_enrol_child(struct task_struct *child, struct ironheap_mpk_link *creator,
			 struct ironheap_mpk_spares *spares);
void ironheap_mpk_remove(struct ironheap_mpk_link *link);

#endif /* MM_IRONHEAP_MPK_GLUE_H */
