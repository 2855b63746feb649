/* SPDX-License-Identifier: GPL-2.0 */
/* What the suites of the lists share. */
#ifndef MM_IRONHEAP_TESTS_LISTS_FIXTURE_H
#define MM_IRONHEAP_TESTS_LISTS_FIXTURE_H

#include <kunit/test.h>
#include <linux/ilist.h>

#define ITEMS 26
/* The name of the cache that holds struct lists. */
#define CACHE "listed"

/* The link is not first, so that a walk must subtract its offset. */
struct item {
	char name;
	struct ilist_node link;
};

/* Each case has two empty lists, and the items 'a' to 'z' from ilist_reserve_kept(). */
struct lists {
	struct ilist_head one, two;
	struct item items[ITEMS];
	/* The "ironheap: " lines since the last expect_refusal(). */
	unsigned int reports;
	char last_report[256];
};

#define LISTS(test)	((struct lists *)(test)->priv)
#define ONE		(&LISTS(test)->one)
#define TWO		(&LISTS(test)->two)
#define ITEM(name)	(&LISTS(test)->items[(name) - 'a'])
#define NODE(name)	(&ITEM(name)->link)

int lists_case_init(struct kunit *test);
void lists_case_exit(struct kunit *test);

#define LISTS_SUITE(suite_name, cases)					\
	static struct kunit_suite suite_name = {			\
		.name = #suite_name,					\
		.init = lists_case_init,				\
		.exit = lists_case_exit,				\
		.test_cases = cases,					\
	};								\
	kunit_test_suite(suite_name)

void add_items(struct kunit *test, struct ilist_head *head, const char *names);
/* Walks the list both ways. */
void expect_items(struct kunit *test, struct ilist_head *head, const char *names);
/* An item from a kmalloc cache, which outlives the case. */
struct item *kmalloc_item(const char **cache_name);
/* Exactly one line was logged, and it blames @caller for @link, which lies in that cache. */
void expect_refusal(struct kunit *test, const char *kind, const char *cache_name,
		    const char *reason, const void *link, const char *caller);

#endif /* MM_IRONHEAP_TESTS_LISTS_FIXTURE_H */
