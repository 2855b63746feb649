/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lists that an overwritten object cannot redirect. Without
 * CONFIG_IRONHEAP_LISTS they are made of struct list_head.
 *
 * They are used like those of <linux/list.h>, except that:
 *
 * - An entry is initialised, and reserves space before it is added:
 *   ilist_reserve() for one insertion, ilist_reserve_kept() for any number of
 *   insertions and moves, or ilist_reserve_rcu() for one insertion into a list
 *   that is walked under RCU. All entries of a list reserve the same way. Each
 *   calls ilist_release() before it is freed.
 * - An operation on an entry also names the entry's list.
 * - A change returns false if it was refused and reported, which only a bug or
 *   an overwritten object can cause, and only under ironheap.on_violation=warn.
 *   A caller that cannot back out wraps it in ilist_must().
 * - If ilist_release() is refused, a list may still lead to the object, so the
 *   allocator leaks it. Where there is no slab object to leak, the task ends.
 * - A head is emptied before it is freed, if need be by ilist_clear().
 * - There is no entry beyond either end: such a lookup gives NULL, as does one
 *   that meets a damaged link. After a whole walk, its variable is undefined.
 * - A walk ends at a damaged link. ilist_for_all_entries() and its kin end the
 *   task there, for a caller that must not miss an entry.
 * - Adding or deleting an entry may write to others on its list.
 * - They work from the end of the early initcalls on, and not in an NMI.
 */
#ifndef _LINUX_ILIST_H
#define _LINUX_ILIST_H

#include <linux/bug.h>

#ifdef CONFIG_IRONHEAP_LISTS
#include <linux/ilist_magazines.h>
#else
#include <linux/ilist_plain.h>
#endif

#define ilist_must(change)		BUG_ON(!(change))

#define ilist_entry(node, type, member)	container_of(node, type, member)

#define ilist_entry_or_null(node, type, member) ({					\
	struct ilist_node *__node = (node);						\
	__node ? ilist_entry(__node, type, member) : NULL;				\
})

/* Says whether there is a @node, and if so points @pos at the object around it. */
#define __ilist_enter(pos, node, member) ({						\
	struct ilist_node *__entered = (node);						\
	if (__entered)									\
		pos = ilist_entry(__entered, typeof(*pos), member);			\
	__entered != NULL;								\
})

#define ilist_first_entry_or_null(head, type, member) \
	ilist_entry_or_null(ilist_first(head), type, member)
#define ilist_last_entry_or_null(head, type, member) \
	ilist_entry_or_null(ilist_last(head), type, member)
#define ilist_next_entry_or_null(pos, head, member) \
	ilist_entry_or_null(ilist_next(&(pos)->member, head), typeof(*(pos)), member)
#define ilist_prev_entry_or_null(pos, head, member) \
	ilist_entry_or_null(ilist_prev(&(pos)->member, head), typeof(*(pos)), member)

/*
 * The list must not change during ilist_for_each_entry() or its reverse. It may
 * during these, as when the body drops the lock, so long as @pos stays on it.
 */
#define ilist_for_each(pos, head) \
	for (pos = ilist_first(head); pos; pos = ilist_next(pos, head))
#define ilist_for_each_prev(pos, head) \
	for (pos = ilist_last(head); pos; pos = ilist_prev(pos, head))
#define ilist_for_each_entry_from(pos, head, member) \
	for (; pos; pos = ilist_next_entry_or_null(pos, head, member))
#define ilist_for_each_entry_continue(pos, head, member) \
	for (; (pos = ilist_next_entry_or_null(pos, head, member));)
#define ilist_for_each_entry_continue_reverse(pos, head, member) \
	for (; (pos = ilist_prev_entry_or_null(pos, head, member));)
#define ilist_for_each_entry_relocked(pos, head, member)				\
	for (pos = ilist_first_entry_or_null(head, typeof(*pos), member); pos;		\
	     pos = ilist_next_entry_or_null(pos, head, member))

/* During these, as during the other safe walks, @pos may leave and @n must stay. */
#define ilist_for_each_safe(pos, n, head) \
	for (pos = ilist_first(head); pos && (n = ilist_next(pos, head), true); pos = n)
#define ilist_for_each_prev_safe(pos, n, head) \
	for (pos = ilist_last(head); pos && (n = ilist_prev(pos, head), true); pos = n)

static __always_inline bool ilist_is_first(const struct ilist_node *node,
					   const struct ilist_head *head)
{
	return ilist_first(head) == node;
}

static __always_inline bool ilist_is_last(const struct ilist_node *node,
					  const struct ilist_head *head)
{
	return ilist_last(head) == node;
}

/* The rest move entries, so they need ilist_reserve_kept(). */

static __always_inline bool ilist_rotate_left(struct ilist_head *head)
{
	struct ilist_node *first = ilist_first(head);

	return first ? ilist_move_tail(first, head, head) : ilist_empty(head);
}

/* Moves the entries of @head up to and including @node to the tail of @to. */
static __always_inline bool ilist_cut_position(struct ilist_head *to, struct ilist_head *head,
					       struct ilist_node *node)
{
	struct ilist_node *first = ilist_first(head);

	return first && ilist_bulk_move_tail(first, node, head, to);
}

/* Moves the entries of @head before @node to the tail of @to. */
static __always_inline bool ilist_cut_before(struct ilist_head *to, struct ilist_head *head,
					     struct ilist_node *node)
{
	struct ilist_node *last = ilist_prev(node, head);

	return last ? ilist_cut_position(to, head, last) : ilist_is_first(node, head);
}

static __always_inline bool ilist_rotate_to_front(struct ilist_node *node, struct ilist_head *head)
{
	return ilist_cut_before(head, head, node);
}

#endif /* _LINUX_ILIST_H */
