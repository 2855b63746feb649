/* SPDX-License-Identifier: GPL-2.0 */
/* What a structure needs to hold a head or an entry. <linux/ilist.h> has the rest. */
#ifndef _LINUX_ILIST_TYPES_H
#define _LINUX_ILIST_TYPES_H

#include <linux/list.h>

#ifdef CONFIG_IRONHEAP_LISTS

struct ilist_head {
	unsigned long ref;
};

struct ilist_node {
	unsigned long ref;
};

/* An empty head, or an entry with no list and no reservation. Zero is neither. */
#define __ILIST_BARE(link)	((unsigned long)(link) + 1)

#define ILIST_HEAD_INIT(name)	{ __ILIST_BARE(&(name)) }
#define ILIST_NODE_INIT(name)	{ __ILIST_BARE(&(name)) }

static inline void INIT_ILIST_HEAD(struct ilist_head *head)
{
	WRITE_ONCE(head->ref, __ILIST_BARE(head));
}

static inline void INIT_ILIST_NODE(struct ilist_node *node)
{
	WRITE_ONCE(node->ref, __ILIST_BARE(node));
}

#else

#define ilist_head		list_head
#define ilist_node		list_head
#define ILIST_HEAD_INIT(name)	LIST_HEAD_INIT(name)
#define ILIST_NODE_INIT(name)	LIST_HEAD_INIT(name)
#define INIT_ILIST_HEAD(head)	INIT_LIST_HEAD(head)
#define INIT_ILIST_NODE(node)	INIT_LIST_HEAD(node)

#endif

#define ILIST_HEAD(name)	struct ilist_head name = ILIST_HEAD_INIT(name)

#endif /* _LINUX_ILIST_TYPES_H */
