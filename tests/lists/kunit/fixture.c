// SPDX-License-Identifier: GPL-2.0
/* What the suites of the lists share. */

#include <linux/kfence.h>
#include <linux/module.h>
#include <trace/events/printk.h>

#include "../../core/internal.h"
#include "fixture.h"

#define PREFIX "ironheap: "

static struct kmem_cache *cache;

static void catch_report(void *data, const char *line, size_t length)
{
	struct lists *lists = data;

	if (length < strlen(PREFIX) || !str_has_prefix(line, PREFIX))
		return;
	strscpy(lists->last_report, line, min(length + 1, sizeof(lists->last_report)));
	lists->reports++;
}

int lists_case_init(struct kunit *test)
{
	if (strcmp(ironheap_response_name(), "warn"))
		kunit_skip(test, "needs ironheap.on_violation=warn");
	ironheap_reset_rate_limit();

	cache = kmem_cache_create(CACHE, sizeof(struct lists), 0, SLAB_NO_MERGE, NULL);
	KUNIT_ASSERT_NOT_NULL(test, cache);
	/* KFENCE's objects are in no cache that a report could name. */
	cache->flags |= SLAB_SKIP_KFENCE;
	test->priv = kmem_cache_zalloc(cache, GFP_KERNEL | __GFP_NOFAIL);

	INIT_ILIST_HEAD(ONE);
	INIT_ILIST_HEAD(TWO);
	for (char name = 'a'; name <= 'z'; name++) {
		ITEM(name)->name = name;
		INIT_ILIST_NODE(NODE(name));
		KUNIT_EXPECT_EQ(test, ilist_reserve_kept(NODE(name), GFP_KERNEL), 0);
	}
	return register_trace_console(catch_report, test->priv);
}

void lists_case_exit(struct kunit *test)
{
	struct lists *lists = test->priv;

	if (!lists)
		return;
	ilist_clear(ONE);
	ilist_clear(TWO);
	for (char name = 'a'; name <= 'z'; name++)
		ilist_release(NODE(name));

	unregister_trace_console(catch_report, lists);
	tracepoint_synchronize_unregister();
	KUNIT_EXPECT_EQ_MSG(test, lists->reports, 0, "unexpected: %s", lists->last_report);
	kmem_cache_free(cache, lists);
	kmem_cache_destroy(cache);
}

void add_items(struct kunit *test, struct ilist_head *head, const char *names)
{
	for (; *names; names++)
		KUNIT_EXPECT_TRUE(test, ilist_add_tail(NODE(*names), head));
}

void expect_items(struct kunit *test, struct ilist_head *head, const char *names)
{
	char seen[ITEMS + 1] = {};
	struct item *item;
	size_t count = 0;

	ilist_for_each_entry(item, head, link) {
		KUNIT_ASSERT_LT(test, count, ITEMS);
		seen[count++] = item->name;
	}
	KUNIT_EXPECT_STREQ(test, seen, names);
	KUNIT_EXPECT_EQ(test, ilist_count_nodes(head), count);

	ilist_for_each_entry_reverse(item, head, link) {
		KUNIT_ASSERT_GT(test, count, 0);
		count--;
		KUNIT_EXPECT_EQ(test, item->name, seen[count]);
	}
	KUNIT_EXPECT_EQ(test, count, 0);
}

struct item *kmalloc_item(const char **cache_name)
{
	struct kmem_cache *s = kmalloc_caches[KMALLOC_NORMAL][kmalloc_index(sizeof(struct item))];
	struct item *item = NULL;

	do {
		kfree(item);
		item = kmem_cache_alloc(s, GFP_KERNEL | __GFP_NOFAIL);
	} while (is_kfence_address(item));
	*cache_name = s->name;
	return item;
}

void expect_refusal(struct kunit *test, const char *kind, const char *cache_name,
		    const char *reason, const void *link, const char *caller)
{
	struct lists *lists = test->priv;
	char expected[sizeof(lists->last_report)];

	KUNIT_EXPECT_EQ(test, lists->reports, 1);
	*strchrnul(lists->last_report, '+') = '\0';
	snprintf(expected, sizeof(expected),
		 PREFIX "%s in cache %s%s%s, address %p, caller %s", kind, cache_name,
		 reason ? ": " : "", reason ?: "", link, caller);
	KUNIT_EXPECT_STREQ(test, lists->last_report, expected);
	lists->reports = 0;
	ironheap_reset_rate_limit();
}

MODULE_DESCRIPTION("KUnit tests for Ironheap's lists");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
