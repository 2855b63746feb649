/* SPDX-License-Identifier: GPL-2.0 */
/* What the helper's Rust uses of its C. internal.h has the other direction. */
#ifndef MM_IRONHEAP_MPK_GLUE_H
#define MM_IRONHEAP_MPK_GLUE_H

#include <linux/types.h>

#define IRONHEAP_MPK_KEYS 16

/* Room for Rust's Process. */
struct ironheap_mpk_state {
	u64 words[IRONHEAP_MPK_KEYS + 5];
};

/* Rust's Thread. */
struct ironheap_mpk_link {
	/* The threads of a process form a ring, which has no head. */
	struct list_head ring;
	struct ironheap_mpk_state *process;
	u32 stale;
};

/* notify.c */
void ironheap_mpk_queue_work(struct ironheap_mpk_link *link);
bool ironheap_mpk_mark_if_running(struct ironheap_mpk_link *link);
void ironheap_mpk_interrupt_marked(struct ironheap_mpk_link *link);
void ironheap_mpk_update_pkru(u32 keys, u32 rights);
bool ironheap_mpk_owns_key(unsigned int key);

#endif /* MM_IRONHEAP_MPK_GLUE_H */
