/* SPDX-License-Identifier: GPL-2.0 */
/* Watching the log for lines other than the last "ironheap: " one, which the fixture keeps. */
#ifndef MM_IRONHEAP_TESTS_LOGGED_H
#define MM_IRONHEAP_TESTS_LOGGED_H

#include <kunit/test.h>
#include <trace/events/printk.h>

struct watch {
	const char *text;
	atomic_t lines;
};

static inline void count_line(void *data, const char *line, size_t length)
{
	struct watch *watch = data;
	bool is_anchored = *watch->text == '^';
	const char *found = strnstr(line, watch->text + is_anchored, length);

	if (is_anchored ? found == line : !!found)
		atomic_inc(&watch->lines);
}

static inline void stop_watching(void *watch)
{
	unregister_trace_console(count_line, watch);
	tracepoint_synchronize_unregister();
}

/* Counts the lines that have @text in them, or after a ^ begin with it, until the case ends. */
static inline struct watch *watch_log(struct kunit *test, const char *text)
{
	struct watch *watch = kunit_kzalloc(test, sizeof(*watch), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, watch);
	watch->text = text;
	KUNIT_ASSERT_EQ(test, register_trace_console(count_line, watch), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, stop_watching, watch), 0);
	return watch;
}

/* How many there have been since the last call. */
static inline int claim_lines(struct watch *watch)
{
	return atomic_xchg(&watch->lines, 0);
}

#endif /* MM_IRONHEAP_TESTS_LOGGED_H */
