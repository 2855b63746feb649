// SPDX-License-Identifier: GPL-2.0
/*
 * The changes that lib/list-test.c tries on list_head. Most lists here span
 * several magazines.
 */

#include "fixture.h"

static ILIST_HEAD(static_head);

static void heads_of_every_kind(struct kunit *test)
{
	struct ilist_head initialised = ILIST_HEAD_INIT(initialised);
	struct ilist_head *heads[] = { &static_head, &initialised, ONE };

	for (size_t i = 0; i < ARRAY_SIZE(heads); i++) {
		KUNIT_EXPECT_TRUE(test, ilist_empty(heads[i]));
		add_items(test, heads[i], "abcdefgh");
		KUNIT_EXPECT_FALSE(test, ilist_empty(heads[i]));
		KUNIT_EXPECT_FALSE(test, ilist_empty_careful(heads[i]));
		KUNIT_EXPECT_TRUE(test, ilist_clear(heads[i]));
		KUNIT_EXPECT_TRUE(test, ilist_empty_careful(heads[i]));
		KUNIT_EXPECT_FALSE(test, ilist_linked(NODE('h')));
	}
}

static void add_at_either_end(struct kunit *test)
{
	for (char name = 'a'; name <= 'h'; name++) {
		ilist_add(NODE(name), ONE);
		ilist_add_tail(NODE(name + 8), ONE);
	}
	expect_items(test, ONE, "hgfedcbaijklmnop");
}

static void add_in_the_middle(struct kunit *test)
{
	add_items(test, ONE, "abcdef");
	for (char name = 'g'; name <= 'l'; name++) {
		ilist_add_before(NODE(name), NODE('c'), ONE);
		ilist_add_after(NODE(name + 6), NODE('c'), ONE);
	}
	expect_items(test, ONE, "abghijklcrqponmdef");
}

static void delete(struct kunit *test)
{
	add_items(test, ONE, "abcdefghijklmnopqrstuvwxyz");
	for (const char *name = "azhijnop"; *name; name++)
		KUNIT_EXPECT_TRUE(test, ilist_del(NODE(*name), ONE));
	for (const char *name = "bylst"; *name; name++)
		KUNIT_EXPECT_TRUE(test, ilist_unlink(NODE(*name)));
	expect_items(test, ONE, "cdefgkmqruvwx");
}

static void delete_and_add_again(struct kunit *test)
{
	add_items(test, ONE, "ab");
	KUNIT_EXPECT_TRUE(test, ilist_linked(NODE('a')));
	ilist_del_init(NODE('a'), ONE);
	KUNIT_EXPECT_FALSE(test, ilist_linked(NODE('a')));
	add_items(test, ONE, "a");
	expect_items(test, ONE, "ba");
}

static void replace(struct kunit *test)
{
	add_items(test, ONE, "abcdefgh");
	ilist_replace(NODE('a'), NODE('x'), ONE);
	ilist_replace(NODE('g'), NODE('a'), ONE);
	expect_items(test, ONE, "xbcdefah");
	KUNIT_EXPECT_FALSE(test, ilist_linked(NODE('g')));
}

static void exchange(struct kunit *test)
{
	add_items(test, ONE, "abcdefgh");
	add_items(test, TWO, "z");
	ilist_swap(NODE('a'), ONE, NODE('b'), ONE);
	ilist_swap(NODE('h'), ONE, NODE('z'), TWO);
	expect_items(test, ONE, "bacdefgz");
	expect_items(test, TWO, "h");
}

static void move(struct kunit *test)
{
	add_items(test, ONE, "abcdefgh");
	ilist_move(NODE('c'), ONE, TWO);
	ilist_move(NODE('h'), ONE, TWO);
	ilist_move_tail(NODE('a'), ONE, TWO);
	ilist_move_tail(NODE('b'), ONE, ONE);
	expect_items(test, ONE, "defgb");
	expect_items(test, TWO, "hca");
}

static void bulk_move_tail(struct kunit *test)
{
	add_items(test, ONE, "abcdefghijklmn");
	add_items(test, TWO, "yz");
	ilist_bulk_move_tail(NODE('c'), NODE('k'), ONE, TWO);
	ilist_bulk_move_tail(NODE('a'), NODE('l'), ONE, ONE);
	expect_items(test, ONE, "mnabl");
	expect_items(test, TWO, "yzcdefghijk");
}

static void rotate(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, ilist_rotate_left(ONE));
	add_items(test, ONE, "abcdefghijkl");
	ilist_rotate_left(ONE);
	expect_items(test, ONE, "bcdefghijkla");
	ilist_rotate_to_front(NODE('j'), ONE);
	KUNIT_EXPECT_TRUE(test, ilist_rotate_to_front(NODE('j'), ONE));
	expect_items(test, ONE, "jklabcdefghi");
}

static void cut(struct kunit *test)
{
	add_items(test, ONE, "abcdefghijklmn");
	ilist_cut_position(TWO, ONE, NODE('h'));
	expect_items(test, TWO, "abcdefgh");
	ilist_cut_before(TWO, ONE, NODE('l'));
	expect_items(test, ONE, "lmn");
	expect_items(test, TWO, "abcdefghijk");
}

static void splice(struct kunit *test)
{
	add_items(test, TWO, "abcdefg");
	ilist_splice_init(TWO, ONE);
	add_items(test, TWO, "hi");
	ilist_splice_init(TWO, ONE);
	add_items(test, TWO, "jklmnopqrstuvw");
	ilist_splice_tail_init(TWO, ONE);
	KUNIT_EXPECT_TRUE(test, ilist_empty(TWO));
	KUNIT_EXPECT_TRUE(test, ilist_splice(TWO, ONE));
	add_items(test, TWO, "x");
	ilist_splice_tail(TWO, ONE);
	expect_items(test, ONE, "hiabcdefgjklmnopqrstuvwx");

	/* Each entry now belongs to the list that it went to. */
	for (char name = 'a'; name <= 'x'; name++)
		KUNIT_EXPECT_TRUE(test, ilist_del(NODE(name), ONE));
}

static void room_changes_hands(struct kunit *test)
{
	struct ilist_node spare = ILIST_NODE_INIT(spare);

	ilist_release(NODE('a'));
	KUNIT_ASSERT_EQ(test, ilist_reserve(&spare, GFP_KERNEL), 0);
	KUNIT_EXPECT_TRUE(test, ilist_swap_room(NODE('a'), &spare));
	add_items(test, ONE, "a");
	expect_items(test, ONE, "a");
}

static struct kunit_case cases[] = {
	KUNIT_CASE(heads_of_every_kind),
	KUNIT_CASE(add_at_either_end),
	KUNIT_CASE(add_in_the_middle),
	KUNIT_CASE(delete),
	KUNIT_CASE(delete_and_add_again),
	KUNIT_CASE(replace),
	KUNIT_CASE(exchange),
	KUNIT_CASE(move),
	KUNIT_CASE(bulk_move_tail),
	KUNIT_CASE(rotate),
	KUNIT_CASE(cut),
	KUNIT_CASE(splice),
	KUNIT_CASE(room_changes_hands),
	{}
};

LISTS_SUITE(ilist_changes, cases);
