/* SPDX-License-Identifier: GPL-2.0 */
/* The core of <linux/ilist.h> without CONFIG_IRONHEAP_LISTS: struct list_head. */
#ifndef _LINUX_ILIST_PLAIN_H
#define _LINUX_ILIST_PLAIN_H

#include <linux/ilist_types.h>
#include <linux/rculist.h>

static inline __must_check int ilist_reserve(struct list_head *node, gfp_t gfp)
{
	return 0;
}

static inline void ilist_release(struct list_head *node)
{
}

#define ilist_reserve_kept		ilist_reserve
#define ilist_reserve_rcu		ilist_reserve

#define ilist_empty(head)		list_empty(head)
#define ilist_empty_careful(head)	list_empty_careful(head)
#define ilist_linked(node)		(!list_empty(node))
#define ilist_check_linked(node)	({ (void)(node); true; })
#define ilist_is_singular(head)		list_is_singular(head)
#define ilist_count_nodes(head)		list_count_nodes(head)

/* Nothing here is ever refused. */
#define __ilist_do(change)		({ change; true; })
/* Nor does a list_head need to be told which list it is on. */
#define __ilist_on(head, change)	({ (void)(head); change; true; })

#define ilist_swap_room(one, other)	__ilist_do((void)(one); (void)(other))
#define ilist_add(node, head)		__ilist_do(list_add(node, head))
#define ilist_add_tail(node, head)	__ilist_do(list_add_tail(node, head))
#define ilist_add_before(node, at, head) __ilist_on(head, list_add_tail(node, at))
#define ilist_add_after(node, at, head)	__ilist_on(head, list_add(node, at))
#define ilist_del(node, head)		__ilist_on(head, list_del(node))
#define ilist_del_init(node, head)	__ilist_on(head, list_del_init(node))
#define ilist_unlink(node)		__ilist_do(list_del_init(node))
#define ilist_replace(old, new, head)	__ilist_on(head, list_replace_init(old, new))
#define ilist_swap(one, ones, other, others) __ilist_on((ones) == (others), list_swap(one, other))
#define ilist_move(node, from, to)	__ilist_on(from, list_move(node, to))
#define ilist_move_tail(node, from, to)	__ilist_on(from, list_move_tail(node, to))
#define ilist_bulk_move_tail(first, last, from, to) \
	__ilist_on(from, list_bulk_move_tail(to, first, last))
#define ilist_splice(from, to)		__ilist_do(list_splice(from, to))
#define ilist_splice_init(from, to)	__ilist_do(list_splice_init(from, to))
#define ilist_splice_tail(from, to)	__ilist_do(list_splice_tail(from, to))
#define ilist_splice_tail_init(from, to) __ilist_do(list_splice_tail_init(from, to))

#define ilist_add_rcu(node, head)	__ilist_do(list_add_rcu(node, head))
#define ilist_add_tail_rcu(node, head)	__ilist_do(list_add_tail_rcu(node, head))
#define ilist_add_before_rcu(node, at, head) __ilist_on(head, list_add_tail_rcu(node, at))
#define ilist_add_after_rcu(node, at, head) __ilist_on(head, list_add_rcu(node, at))
#define ilist_del_rcu(node, head)	__ilist_on(head, list_del_rcu(node))
#define ilist_replace_rcu(old, new, head) __ilist_on(head, list_replace_rcu(old, new))

static inline bool ilist_clear(struct list_head *head)
{
	while (!list_empty(head))
		list_del_init(head->next);
	return true;
}

static inline struct list_head *ilist_next(const struct list_head *at,
					   const struct list_head *head)
{
	return at->next == head ? NULL : at->next;
}

static inline struct list_head *ilist_prev(const struct list_head *at,
					   const struct list_head *head)
{
	return at->prev == head ? NULL : at->prev;
}

static inline struct list_head *ilist_first(const struct list_head *head)
{
	return ilist_next(head, head);
}

static inline struct list_head *ilist_last(const struct list_head *head)
{
	return ilist_prev(head, head);
}

#define ilist_for_each_entry			list_for_each_entry
#define ilist_for_each_entry_reverse		list_for_each_entry_reverse
#define ilist_for_each_entry_safe		list_for_each_entry_safe
#define ilist_for_each_entry_safe_reverse	list_for_each_entry_safe_reverse
#define ilist_for_all_entries			list_for_each_entry
#define ilist_for_all_entries_reverse		list_for_each_entry_reverse
#define ilist_for_all_entries_safe		list_for_each_entry_safe
#define ilist_for_each_entry_rcu(pos, head, member) list_for_each_entry_rcu(pos, head, member)

#endif /* _LINUX_ILIST_PLAIN_H */
