/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The core of <linux/ilist.h> with CONFIG_IRONHEAP_LISTS. What begins with
 * __ilist_ and is not defined here is in mm/ironheap/compose/lists/.
 */
#ifndef _LINUX_ILIST_MAGAZINES_H
#define _LINUX_ILIST_MAGAZINES_H

#include <linux/bug.h>
#include <linux/errno.h>
#include <linux/ilist_types.h>
#include <linux/instruction_pointer.h>
#include <linux/linkage.h>
#include <linux/rculist.h>

/* An entry and its slot. At the end of a walk the entry is NULL, and the slot too unless refused. */
struct ilist_cursor {
	struct ilist_node *node;
	struct ilist_node *const *slot;
};

int __ilist_reserve(struct ilist_node *node, gfp_t gfp, unsigned long ip);
int __ilist_reserve_kept(struct ilist_node *node, gfp_t gfp, unsigned long ip);
int __ilist_reserve_rcu(struct ilist_node *node, gfp_t gfp, unsigned long ip);
void __ilist_release(struct ilist_node *node, unsigned long ip);
bool __ilist_swap_room(struct ilist_node *one, struct ilist_node *other, unsigned long ip);

bool __ilist_add(struct ilist_node *node, struct ilist_head *head, unsigned long ip);
bool __ilist_add_tail(struct ilist_node *node, struct ilist_head *head, unsigned long ip);
bool __ilist_add_before(struct ilist_node *node, struct ilist_node *at,
			struct ilist_head *head, unsigned long ip);
bool __ilist_add_after(struct ilist_node *node, struct ilist_node *at,
		       struct ilist_head *head, unsigned long ip);
bool __ilist_del(struct ilist_node *node, struct ilist_head *head, unsigned long ip);
bool __ilist_unlink(struct ilist_node *node, unsigned long ip);
bool __ilist_clear(struct ilist_head *head, unsigned long ip);
bool __ilist_replace(struct ilist_node *old, struct ilist_node *new,
		     struct ilist_head *head, unsigned long ip);
bool __ilist_swap(struct ilist_node *one, struct ilist_head *ones,
		  struct ilist_node *other, struct ilist_head *others, unsigned long ip);
bool __ilist_move(struct ilist_node *node, struct ilist_head *from,
		  struct ilist_head *to, unsigned long ip);
bool __ilist_move_tail(struct ilist_node *node, struct ilist_head *from,
		       struct ilist_head *to, unsigned long ip);
bool __ilist_bulk_move_tail(struct ilist_node *first, struct ilist_node *last,
			    struct ilist_head *from, struct ilist_head *to, unsigned long ip);
bool __ilist_splice(struct ilist_head *from, struct ilist_head *to, unsigned long ip);
bool __ilist_splice_tail(struct ilist_head *from, struct ilist_head *to, unsigned long ip);

bool __ilist_check_linked(const struct ilist_node *node, unsigned long ip);
bool __ilist_is_singular(const struct ilist_head *head, unsigned long ip);
size_t __ilist_count_nodes(const struct ilist_head *head, unsigned long ip);
struct ilist_cursor __ilist_first(const struct ilist_head *head, unsigned long ip);
struct ilist_cursor __ilist_last(const struct ilist_head *head, unsigned long ip);
struct ilist_cursor __ilist_next(const struct ilist_node *node,
				 const struct ilist_head *head, unsigned long ip);
struct ilist_cursor __ilist_prev(const struct ilist_node *node,
				 const struct ilist_head *head, unsigned long ip);
struct ilist_cursor __ilist_step_next(struct ilist_node *const *slot, unsigned long ip);
struct ilist_cursor __ilist_step_prev(struct ilist_node *const *slot, unsigned long ip);
struct ilist_cursor __ilist_first_rcu(const struct ilist_head *head, unsigned long ip);
struct ilist_cursor __ilist_step_rcu(struct ilist_node *const *slot);

#ifdef CONFIG_FAULT_INJECTION
bool ilist_should_fail(gfp_t gfp);
#else
static inline bool ilist_should_fail(gfp_t gfp)
{
	return false;
}
#endif

static __always_inline bool ilist_empty(const struct ilist_head *head)
{
	return READ_ONCE(head->ref) == __ILIST_BARE(head);
}

static __always_inline bool ilist_empty_careful(const struct ilist_head *head)
{
	/* Pairs with the release by which every change writes a head. */
	return smp_load_acquire(&head->ref) == __ILIST_BARE(head);
}

static __always_inline bool ilist_linked(const struct ilist_node *node)
{
	/* An idle entry holds its own address plus 1, 3, 5 or 7. */
	return ((READ_ONCE(node->ref) - (unsigned long)node) | 6) != 7;
}

static __always_inline __must_check int ilist_reserve(struct ilist_node *node, gfp_t gfp)
{
	return ilist_should_fail(gfp) ? -ENOMEM : __ilist_reserve(node, gfp, _THIS_IP_);
}

static __always_inline __must_check int ilist_reserve_kept(struct ilist_node *node, gfp_t gfp)
{
	return ilist_should_fail(gfp) ? -ENOMEM : __ilist_reserve_kept(node, gfp, _THIS_IP_);
}

static __always_inline __must_check int ilist_reserve_rcu(struct ilist_node *node, gfp_t gfp)
{
	return ilist_should_fail(gfp) ? -ENOMEM : __ilist_reserve_rcu(node, gfp, _THIS_IP_);
}

static __always_inline void ilist_release(struct ilist_node *node)
{
	if (READ_ONCE(node->ref) != __ILIST_BARE(node))
		__ilist_release(node, _THIS_IP_);
}

static __always_inline bool ilist_splice_init(struct ilist_head *from, struct ilist_head *to)
{
	return ilist_empty(from) || __ilist_splice(from, to, _THIS_IP_);
}

static __always_inline bool ilist_splice_tail_init(struct ilist_head *from, struct ilist_head *to)
{
	return ilist_empty(from) || __ilist_splice_tail(from, to, _THIS_IP_);
}

#define ilist_swap_room(one, other)	__ilist_swap_room(one, other, _THIS_IP_)
#define ilist_add(node, head)		__ilist_add(node, head, _THIS_IP_)
#define ilist_add_tail(node, head)	__ilist_add_tail(node, head, _THIS_IP_)
#define ilist_add_before(node, at, head) __ilist_add_before(node, at, head, _THIS_IP_)
#define ilist_add_after(node, at, head)	__ilist_add_after(node, at, head, _THIS_IP_)
#define ilist_del(node, head)		__ilist_del(node, head, _THIS_IP_)
#define ilist_unlink(node)		__ilist_unlink(node, _THIS_IP_)
#define ilist_clear(head)		__ilist_clear(head, _THIS_IP_)
#define ilist_replace(old, new, head)	__ilist_replace(old, new, head, _THIS_IP_)
#define ilist_swap(one, ones, other, others) __ilist_swap(one, ones, other, others, _THIS_IP_)
#define ilist_move(node, from, to)	__ilist_move(node, from, to, _THIS_IP_)
#define ilist_move_tail(node, from, to)	__ilist_move_tail(node, from, to, _THIS_IP_)
#define ilist_bulk_move_tail(first, last, from, to) \
	__ilist_bulk_move_tail(first, last, from, to, _THIS_IP_)
#define ilist_check_linked(node)	__ilist_check_linked(node, _THIS_IP_)
#define ilist_is_singular(head)		__ilist_is_singular(head, _THIS_IP_)
#define ilist_count_nodes(head)		__ilist_count_nodes(head, _THIS_IP_)

/* These differ only without the option. Here a list's kind is that of its reservations. */
#define ilist_del_init			ilist_del
#define ilist_splice			ilist_splice_init
#define ilist_splice_tail		ilist_splice_tail_init
#define ilist_add_rcu			ilist_add
#define ilist_add_tail_rcu		ilist_add_tail
#define ilist_add_before_rcu		ilist_add_before
#define ilist_add_after_rcu		ilist_add_after
#define ilist_del_rcu			ilist_del
#define ilist_replace_rcu		ilist_replace

static __always_inline struct ilist_cursor __ilist_begin(const struct ilist_head *head, bool back)
{
	if (ilist_empty(head))
		return (struct ilist_cursor){};
	return back ? __ilist_last(head, _THIS_IP_) : __ilist_first(head, _THIS_IP_);
}

/* A magazine is 64 aligned bytes: six slots, a word, and the next one or an odd terminator. */
#define __ilist_is_slot(slot)	((unsigned long)(slot) % 64 < 6 * sizeof(void *))

/* The list has not changed since @at was found. */
static __always_inline struct ilist_cursor __ilist_step(struct ilist_cursor at, bool back)
{
	struct ilist_node *const *slot = back ? at.slot - 1 : at.slot + 1;
	struct ilist_node *node = NULL;

	if (likely(__ilist_is_slot(slot))) {
		node = *slot;
	} else if (!back && !((unsigned long)slot[1] & 1)) {
		slot = (struct ilist_node *const *)slot[1];
		node = *slot;
	}
	if (likely(node && READ_ONCE(node->ref) == (unsigned long)slot))
		return (struct ilist_cursor){ node, slot };
	return back ? __ilist_step_prev(at.slot, _THIS_IP_) : __ilist_step_next(at.slot, _THIS_IP_);
}

/* The list may have changed since @at was found, so its slot counts for nothing. */
static __always_inline struct ilist_cursor
__ilist_seek(struct ilist_cursor at, const struct ilist_head *head, bool back)
{
	return back ? __ilist_prev(at.node, head, _THIS_IP_) :
		      __ilist_next(at.node, head, _THIS_IP_);
}

static __always_inline struct ilist_cursor
__ilist_advance(struct ilist_cursor at, const struct ilist_head *head, bool back)
{
	if (likely(READ_ONCE(at.node->ref) == (unsigned long)at.slot))
		return __ilist_step(at, back);
	return __ilist_seek(at, head, back);
}

/* Only the first step of a safe walk has no loop body before it. */
static __always_inline struct ilist_node *
__ilist_look_ahead(struct ilist_cursor *at, const struct ilist_head *head, bool back)
{
	struct ilist_cursor next = at->slot ? __ilist_step(*at, back) :
					      __ilist_seek(*at, head, back);

	*at = (struct ilist_cursor){ next.node, next.node ? NULL : next.slot };
	return next.node;
}

#define ilist_first(head)	(__ilist_begin(head, false).node)
#define ilist_last(head)	(__ilist_begin(head, true).node)
#define ilist_next(at, head)	(__ilist_next(at, head, _THIS_IP_).node)
#define ilist_prev(at, head)	(__ilist_prev(at, head, _THIS_IP_).node)

/* Returns false. A walk of @all entries must not end because it was refused. */
static __always_inline bool __ilist_end(struct ilist_cursor at, bool all)
{
	BUG_ON(all && at.slot);
	return false;
}

#define __ilist_walk(pos, head, member, back, all)					\
	for (struct ilist_cursor __at = __ilist_begin(head, back);			\
	     __ilist_enter(pos, __at.node, member) || __ilist_end(__at, all);		\
	     __at = __ilist_advance(__at, head, back))

#define __ilist_walk_safe(pos, n, head, member, back, all)				\
	for (struct ilist_cursor __at = __ilist_begin(head, back);			\
	     (__ilist_enter(pos, __at.node, member) || __ilist_end(__at, all)) &&	\
	     (n = ilist_entry_or_null(__ilist_look_ahead(&__at, head, back),		\
				      typeof(*n), member), true);)

#define ilist_for_each_entry(pos, head, member) \
	__ilist_walk(pos, head, member, false, false)
#define ilist_for_each_entry_reverse(pos, head, member) \
	__ilist_walk(pos, head, member, true, false)
#define ilist_for_each_entry_safe(pos, n, head, member) \
	__ilist_walk_safe(pos, n, head, member, false, false)
#define ilist_for_each_entry_safe_reverse(pos, n, head, member) \
	__ilist_walk_safe(pos, n, head, member, true, false)

#define ilist_for_all_entries(pos, head, member) \
	__ilist_walk(pos, head, member, false, true)
#define ilist_for_all_entries_reverse(pos, head, member) \
	__ilist_walk(pos, head, member, true, true)
#define ilist_for_all_entries_safe(pos, n, head, member) \
	__ilist_walk_safe(pos, n, head, member, false, true)

static __always_inline struct ilist_cursor __ilist_begin_rcu(const struct ilist_head *head)
{
	RCU_LOCKDEP_WARN(!rcu_read_lock_any_held(), "ilist walked outside an RCU reader");
	return ilist_empty(head) ? (struct ilist_cursor){} : __ilist_first_rcu(head, _THIS_IP_);
}

#define ilist_for_each_entry_rcu(pos, head, member)					\
	for (struct ilist_cursor __at = __ilist_begin_rcu(head);			\
	     __ilist_enter(pos, __at.node, member);					\
	     __at = __ilist_step_rcu(__at.slot))

#endif /* _LINUX_ILIST_MAGAZINES_H */
