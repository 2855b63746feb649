// SPDX-License-Identifier: GPL-2.0
/* Each case makes one mistake, and checks the report and the list. */

#include <linux/kmemleak.h>

#include "fixture.h"

#define BAD	"bad list reference"
#define NAMES	"abcdefghijklmn"

/* Operations that are blamed on a function of the same name. */

static noinline bool blamed_add(struct ilist_node *node, struct ilist_head *head)
{
	return ilist_add_tail(node, head);
}

static noinline bool blamed_del(struct ilist_node *node, struct ilist_head *head)
{
	return ilist_del(node, head);
}

static noinline int blamed_walk(struct ilist_head *head)
{
	struct item *item;
	int count = 0;

	ilist_for_each_entry(item, head, link)
		count++;
	return count;
}

static noinline void blamed_release(struct ilist_node *node)
{
	ilist_release(node);
}

/* Overwrites entry 'i', in the middle of the second magazine, and then restores it. */
static void expect_entry_refused(struct kunit *test, unsigned long ref, const char *reason)
{
	struct ilist_node *node = NODE('i');
	unsigned long real = node->ref;

	node->ref = ref;
	KUNIT_EXPECT_FALSE(test, blamed_del(node, ONE));
	expect_refusal(test, BAD, CACHE, reason, node, "blamed_del");
	KUNIT_EXPECT_FALSE(test, blamed_add(node, TWO));
	expect_refusal(test, BAD, CACHE, reason, node, "blamed_add");
	KUNIT_EXPECT_EQ(test, blamed_walk(ONE), 'i' - 'a');
	expect_refusal(test, BAD, CACHE, reason, node, "blamed_walk");
	KUNIT_EXPECT_EQ(test, node->ref, ref);

	node->ref = real;
	expect_items(test, ONE, NAMES);
}

static void zeroed_entry(struct kunit *test)
{
	add_items(test, ONE, NAMES);
	expect_entry_refused(test, 0, "it is zero");
}

static void forged_entry(struct kunit *test)
{
	struct ilist_node **imitation = kunit_kzalloc(test, 64, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, imitation);
	add_items(test, ONE, NAMES);
	imitation[0] = NODE('i');
	expect_entry_refused(test, (unsigned long)imitation, "it leads to no magazine");
	expect_entry_refused(test, 0x4141414141414140, "it leads to no magazine");
}

static void borrowed_entry(struct kunit *test)
{
	add_items(test, ONE, NAMES);
	add_items(test, TWO, "z");
	expect_entry_refused(test, NODE('z')->ref, "it is another's");
	expect_items(test, TWO, "z");
}

static void stale_entry(struct kunit *test)
{
	unsigned long old;

	add_items(test, TWO, "zi");
	old = NODE('i')->ref;
	ilist_del(NODE('i'), TWO);
	add_items(test, ONE, NAMES);
	expect_entry_refused(test, old, "it is stale");
}

static void expect_head_refused(struct kunit *test, unsigned long ref, const char *reason)
{
	unsigned long real = ONE->ref;

	ONE->ref = ref;
	KUNIT_EXPECT_FALSE(test, blamed_add(NODE('y'), ONE));
	expect_refusal(test, BAD, CACHE, reason, ONE, "blamed_add");
	KUNIT_EXPECT_EQ(test, blamed_walk(ONE), 0);
	expect_refusal(test, BAD, CACHE, reason, ONE, "blamed_walk");

	ONE->ref = real;
	expect_items(test, ONE, NAMES);
}

static void overwritten_head(struct kunit *test)
{
	add_items(test, ONE, NAMES);
	add_items(test, TWO, "z");
	expect_head_refused(test, 0, "it is zero");
	expect_head_refused(test, (unsigned long)NODE('a'), "it leads to no magazine");
	expect_head_refused(test, TWO->ref, "it is another's");
	expect_items(test, TWO, "z");
}

static void wrong_list(struct kunit *test)
{
	add_items(test, ONE, NAMES);
	add_items(test, TWO, "stuvwxyz");
	KUNIT_EXPECT_FALSE(test, blamed_del(NODE('i'), TWO));
	expect_refusal(test, BAD, CACHE, "the entry is on another list", NODE('i'), "blamed_del");
	expect_items(test, ONE, NAMES);
}

static void double_add(struct kunit *test)
{
	add_items(test, ONE, NAMES);
	KUNIT_EXPECT_FALSE(test, blamed_add(NODE('c'), ONE));
	expect_refusal(test, "double list add", CACHE, NULL, NODE('c'), "blamed_add");
	expect_items(test, ONE, NAMES);
}

static void double_delete(struct kunit *test)
{
	add_items(test, ONE, "abc");
	ilist_del(NODE('b'), ONE);
	KUNIT_EXPECT_FALSE(test, blamed_del(NODE('b'), ONE));
	expect_refusal(test, "double list delete", CACHE, NULL, NODE('b'), "blamed_del");
	expect_items(test, ONE, "ac");
}

static void add_without_room(struct kunit *test)
{
	ilist_release(NODE('a'));
	KUNIT_EXPECT_FALSE(test, blamed_add(NODE('a'), ONE));
	expect_refusal(test, BAD, CACHE, "no room is reserved", NODE('a'), "blamed_add");
	expect_items(test, ONE, "");
}

static void release_while_listed(struct kunit *test)
{
	const char *cache_name;
	struct item *item = kmalloc_item(&cache_name);

	kmemleak_not_leak(item);
	item->name = 'x';
	INIT_ILIST_NODE(&item->link);
	KUNIT_ASSERT_EQ(test, ilist_reserve_kept(&item->link, GFP_KERNEL), 0);
	ilist_add(&item->link, ONE);
	blamed_release(&item->link);
	expect_refusal(test, BAD, cache_name, "the entry is still on a list", &item->link,
		       "blamed_release");

	/* The object is leaked, and so stays what the list takes it for. */
	kfree(item);
	for (int i = 0; i < 4096; i++)
		memset(kunit_kmalloc(test, sizeof(*item), GFP_KERNEL | __GFP_NOFAIL), 0, sizeof(*item));
	expect_items(test, ONE, "x");
	KUNIT_EXPECT_TRUE(test, ilist_del(&item->link, ONE));
	ilist_release(&item->link);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(zeroed_entry),
	KUNIT_CASE(forged_entry),
	KUNIT_CASE(borrowed_entry),
	KUNIT_CASE(stale_entry),
	KUNIT_CASE(overwritten_head),
	KUNIT_CASE(wrong_list),
	KUNIT_CASE(double_add),
	KUNIT_CASE(double_delete),
	KUNIT_CASE(add_without_room),
	KUNIT_CASE(release_while_listed),
	{}
};

LISTS_SUITE(ilist_violations, cases);
