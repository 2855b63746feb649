// SPDX-License-Identifier: GPL-2.0
/*
 * Overwriting what links an object into a list. The lists are ilists where the
 * kernel has them, and are made of list_head elsewhere.
 */

#include <linux/list.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "row.h"

#ifdef CONFIG_IRONHEAP_LISTS
#include <linux/ilist.h>

#define any_head		ilist_head
#define any_link		ilist_node
#define init_head		INIT_ILIST_HEAD
#define init_link		INIT_ILIST_NODE
#define reserve(link)		ilist_reserve_kept(link, GFP_KERNEL)
#define append			ilist_add_tail
#define delete			ilist_del
#define for_each_link		ilist_for_each
#else
#define any_head		list_head
#define any_link		list_head
#define init_head		INIT_LIST_HEAD
#define init_link		INIT_LIST_HEAD
#define reserve(link)		((void)(link), 0)
#define append			list_add_tail
#define delete(link, head)	((void)(head), list_del(link))
#define for_each_link		list_for_each
#endif

#define LENGTH	4
#define VICTIM	1

struct chain {
	struct any_head head;
	struct any_link links[LENGTH];
};

/* The list that is damaged, and another. */
static struct chain *ours, *theirs;
/* A heap object that is on no list. */
static void **decoy, *decoy_before[8];

static struct any_link *victim, stale_link;
/* What the mistake overwrites, and a copy from which the look mends it. */
static void *damaged;
static struct any_link undamaged;
static bool strayed;

static struct chain *new_chain(void)
{
	struct chain *chain = kmalloc(sizeof(*chain), GFP_KERNEL);

	if (!chain)
		return NULL;
	init_head(&chain->head);
	for (struct any_link *link = chain->links; link < chain->links + LENGTH; link++) {
		init_link(link);
		if (reserve(link))
			return NULL;
		append(link, &chain->head);
	}
	return chain;
}

static int prepare(void)
{
	ours = new_chain();
	theirs = new_chain();
	decoy = kmalloc(sizeof(decoy_before), GFP_KERNEL);
	if (!ours || !theirs || !decoy)
		return -ENOMEM;

	victim = &ours->links[VICTIM];
	/* Wherever a list looks for a pointer back to the victim, it finds one. */
	memset_p(decoy, victim, ARRAY_SIZE(decoy_before));
	memcpy(decoy_before, decoy, sizeof(decoy_before));
	damaged = NULL;
	strayed = false;
	return 0;
}

/* Leaves a copy of the link that the victim had while it was on the other list. */
static int prepare_moved(void)
{
	int err = prepare();

	if (err)
		return err;
	delete(victim, &ours->head);
	append(victim, &theirs->head);
	stale_link = *victim;
	delete(victim, &theirs->head);
	append(victim, &ours->head);
	return 0;
}

/* Counts the entries, and stops at anything that was never put on the list. */
static int walk(struct chain *chain)
{
	struct any_link *link;
	int count = 0;

	for_each_link(link, &chain->head) {
		if (link < chain->links || link >= chain->links + LENGTH || ++count > LENGTH) {
			strayed = true;
			break;
		}
	}
	return count;
}

static void overwrite(void *place, const void *bytes)
{
	memcpy(&undamaged, place, sizeof(undamaged));
	damaged = place;
	memcpy(place, bytes, sizeof(undamaged));
	barrier();
}

static void point_at(void *place, void *target)
{
	void *words[] = { target, target };

	overwrite(place, words);
}

static void delete_forged(void)
{
	point_at(victim, decoy);
	delete(victim, &ours->head);
}

static void delete_zeroed(void)
{
	point_at(victim, NULL);
	delete(victim, &ours->head);
}

static void walk_forged(void)
{
	point_at(victim, decoy);
	walk(ours);
}

static void walk_forged_head(void)
{
	point_at(&ours->head, decoy);
	walk(ours);
}

static void walk_borrowed(void)
{
	overwrite(victim, &theirs->links[VICTIM]);
	walk(ours);
}

static void walk_stale(void)
{
	overwrite(victim, &stale_link);
	walk(ours);
}

static void add_twice(void)
{
	append(victim, &theirs->head);
}

static void delete_twice(void)
{
	delete(victim, &ours->head);
	barrier();
	delete(victim, &ours->head);
}

static void look_for(int entries)
{
	int found;

	if (memcmp(decoy, decoy_before, sizeof(decoy_before))) {
		harm("the list wrote to an object that was never on it");
		return;
	}
	if (damaged)
		memcpy(damaged, &undamaged, sizeof(undamaged));
	found = walk(ours) + walk(theirs);
	if (strayed)
		harm("a walk came to something that was never on its list");
	else if (found != entries)
		harm("the lists have %d entries, not %d", found, entries);
	else
		no_harm("no walk strayed, and both lists are whole");
}

static void look(void)
{
	look_for(2 * LENGTH);
}

static void look_without_victim(void)
{
	look_for(2 * LENGTH - 1);
}

const struct row list_rows[] = {
	{ "list_forged_delete", prepare, delete_forged, look },
	{ "list_forged_walk", prepare, walk_forged, look },
	{ "list_forged_head", prepare, walk_forged_head, look },
	{ "list_zeroed", prepare, delete_zeroed, look },
	{ "list_borrowed", prepare, walk_borrowed, look },
	{ "list_stale", prepare_moved, walk_stale, look },
	{ "list_double_add", prepare, add_twice, look },
	{ "list_double_delete", prepare, delete_twice, look_without_victim },
	{}
};
