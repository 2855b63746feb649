// SPDX-License-Identifier: GPL-2.0
/* The lookups and walks that lib/list-test.c tries on list_head. */

#include "fixture.h"

#define ALPHABET "abcdefghijklmnopqrstuvwxyz"

/* What a walk came by. */
struct trail {
	char names[ITEMS + 1];
	size_t count;
};

static void note(struct kunit *test, struct trail *trail, struct ilist_node *node)
{
	KUNIT_ASSERT_LT(test, trail->count, ITEMS);
	trail->names[trail->count++] = ilist_entry(node, struct item, link)->name;
}

static void expect_trail(struct kunit *test, struct trail *trail, const char *names)
{
	KUNIT_EXPECT_STREQ(test, trail->names, names);
	*trail = (struct trail){};
}

static void ends(struct kunit *test)
{
	KUNIT_EXPECT_NULL(test, ilist_first_entry_or_null(ONE, struct item, link));
	KUNIT_EXPECT_NULL(test, ilist_last_entry_or_null(ONE, struct item, link));
	add_items(test, ONE, "abcdefgh");
	KUNIT_EXPECT_PTR_EQ(test, ilist_first_entry_or_null(ONE, struct item, link), ITEM('a'));
	KUNIT_EXPECT_PTR_EQ(test, ilist_last_entry_or_null(ONE, struct item, link), ITEM('h'));
	KUNIT_EXPECT_TRUE(test, ilist_is_first(NODE('a'), ONE));
	KUNIT_EXPECT_FALSE(test, ilist_is_first(NODE('g'), ONE));
	KUNIT_EXPECT_TRUE(test, ilist_is_last(NODE('h'), ONE));
	KUNIT_EXPECT_FALSE(test, ilist_is_last(NODE('f'), ONE));
}

static void neighbours(struct kunit *test)
{
	add_items(test, ONE, "abcdefgh");
	KUNIT_EXPECT_PTR_EQ(test, ilist_next_entry_or_null(ITEM('f'), ONE, link), ITEM('g'));
	KUNIT_EXPECT_PTR_EQ(test, ilist_prev_entry_or_null(ITEM('g'), ONE, link), ITEM('f'));
	KUNIT_EXPECT_NULL(test, ilist_next_entry_or_null(ITEM('h'), ONE, link));
	KUNIT_EXPECT_NULL(test, ilist_prev_entry_or_null(ITEM('a'), ONE, link));
}

static void singular(struct kunit *test)
{
	KUNIT_EXPECT_FALSE(test, ilist_is_singular(ONE));
	add_items(test, ONE, "a");
	KUNIT_EXPECT_TRUE(test, ilist_is_singular(ONE));
	add_items(test, ONE, "b");
	KUNIT_EXPECT_FALSE(test, ilist_is_singular(ONE));
}

static void walk_nodes(struct kunit *test)
{
	struct trail trail = {};
	struct ilist_node *node;

	add_items(test, ONE, "abcdefgh");
	ilist_for_each(node, ONE)
		note(test, &trail, node);
	ilist_for_each_prev(node, ONE)
		note(test, &trail, node);
	expect_trail(test, &trail, "abcdefghhgfedcba");
}

static void walk_from_the_middle(struct kunit *test)
{
	struct trail trail = {};
	struct item *item = ITEM('e');

	add_items(test, ONE, "abcdefgh");
	ilist_for_each_entry_from(item, ONE, link)
		note(test, &trail, &item->link);
	expect_trail(test, &trail, "efgh");
	item = ITEM('e');
	ilist_for_each_entry_continue(item, ONE, link)
		note(test, &trail, &item->link);
	expect_trail(test, &trail, "fgh");
	item = ITEM('h');
	ilist_for_each_entry_continue_reverse(item, ONE, link)
		note(test, &trail, &item->link);
	expect_trail(test, &trail, "gfedcba");
}

/* Leaving one entry in four merges magazines under the walk. */
static void thin_out(struct kunit *test, struct trail *trail, struct ilist_node *node)
{
	note(test, trail, node);
	if (trail->count % 4)
		ilist_del(node, ONE);
}

static void delete_nodes_while_walking(struct kunit *test)
{
	struct ilist_node *node, *next;
	struct trail trail = {};

	add_items(test, ONE, ALPHABET);
	ilist_for_each_safe(node, next, ONE)
		thin_out(test, &trail, node);
	expect_trail(test, &trail, ALPHABET);
	ilist_for_each_prev_safe(node, next, ONE)
		thin_out(test, &trail, node);
	expect_trail(test, &trail, "xtplhd");
	expect_items(test, ONE, "l");
}

static void delete_entries_while_walking(struct kunit *test)
{
	struct item *item, *next;
	struct trail trail = {};

	add_items(test, ONE, ALPHABET);
	ilist_for_each_entry_safe(item, next, ONE, link)
		thin_out(test, &trail, &item->link);
	expect_trail(test, &trail, ALPHABET);
	ilist_for_each_entry_safe_reverse(item, next, ONE, link)
		thin_out(test, &trail, &item->link);
	expect_trail(test, &trail, "xtplhd");
	expect_items(test, ONE, "l");
}

static void add_while_walking(struct kunit *test)
{
	struct trail trail = {};
	struct item *item;

	add_items(test, ONE, "abcdefghijklm");
	ilist_for_each_entry_relocked(item, ONE, link) {
		note(test, &trail, &item->link);
		ilist_add_before(NODE(item->name + 13), &item->link, ONE);
	}
	expect_trail(test, &trail, "abcdefghijklm");
	expect_items(test, ONE, "naobpcqdresftguhviwjxkylzm");
}

static void reader_stays_on_course_while_its_magazine_splits(struct kunit *test)
{
	struct trail trail = {};
	struct item *item;

	for (char name = 'a'; name <= 'z'; name++)
		KUNIT_ASSERT_EQ(test, ilist_reserve_rcu(NODE(name), GFP_KERNEL), 0);
	for (char name = 'a'; name <= 'l'; name++)
		ilist_add_tail_rcu(NODE(name), ONE);

	rcu_read_lock();
	ilist_for_each_entry_rcu(item, ONE, link) {
		if (trail.count < ITEMS)
			trail.names[trail.count++] = item->name;
		if (item->name <= 'l')
			ilist_add_before_rcu(NODE(item->name + 12), &item->link, ONE);
	}
	rcu_read_unlock();
	expect_trail(test, &trail, "abcdefghijkl");

	ilist_del_rcu(NODE('m'), ONE);
	ilist_replace_rcu(NODE('l'), NODE('z'), ONE);
	ilist_add_after_rcu(NODE('y'), NODE('a'), ONE);
	expect_items(test, ONE, "aynbocpdqerfsgthuivjwkxz");
}

static struct kunit_case cases[] = {
	KUNIT_CASE(ends),
	KUNIT_CASE(neighbours),
	KUNIT_CASE(singular),
	KUNIT_CASE(walk_nodes),
	KUNIT_CASE(walk_from_the_middle),
	KUNIT_CASE(delete_nodes_while_walking),
	KUNIT_CASE(delete_entries_while_walking),
	KUNIT_CASE(add_while_walking),
	KUNIT_CASE(reader_stays_on_course_while_its_magazine_splits),
	{}
};

LISTS_SUITE(ilist_walks, cases);
