// SPDX-License-Identifier: GPL-2.0
/* What the KUnit suites share. */

#include <linux/module.h>
#include <linux/sort.h>
#include <trace/events/printk.h>

#include "fixture.h"

#define PREFIX "ironheap: "

/* No lock: reports come from NMIs too. Cases that race read only the count. */
static atomic_t reports;
static char last_report[256];

static void catch_report(void *unused, const char *line, size_t length)
{
	if (length < strlen(PREFIX) || !str_has_prefix(line, PREFIX))
		return;

	strscpy(last_report, line, min(length + 1, sizeof(last_report)));
	atomic_inc(&reports);
}

unsigned int claim_reports(void)
{
	ironheap_reset_rate_limit();
	return atomic_xchg(&reports, 0);
}

void expect_report(struct kunit *test, const char *text, const void *address,
		   const char *caller)
{
	char expected[sizeof(last_report)];
	char *caller_offset = strchr(last_report, '+');

	KUNIT_EXPECT_EQ(test, claim_reports(), 1);
	if (caller_offset)
		*caller_offset = '\0';
	snprintf(expected, sizeof(expected), PREFIX "%s, address %p, caller %s",
		 text, address, caller);
	KUNIT_EXPECT_STREQ(test, last_report, expected);
}

int ironheap_case_init(struct kunit *test)
{
	if (strcmp(ironheap_response_name(), "warn"))
		kunit_skip(test, "needs ironheap.on_violation=warn");
	claim_reports();
	return register_trace_console(catch_report, NULL);
}

void ironheap_case_exit(struct kunit *test)
{
	unregister_trace_console(catch_report, NULL);
	KUNIT_EXPECT_EQ_MSG(test, claim_reports(), 0, "unexpected: %s", last_report);
}

unsigned long violation_count(struct kunit *test, const char *kind)
{
	for (unsigned int i = 0; i < IRONHEAP_VIOLATION_KINDS; i++) {
		if (!strcmp(ironheap_violation_name(i), kind))
			return ironheap_violation_count(i);
	}
	KUNIT_FAIL(test, "no counter is named %s", kind);
	return 0;
}

noinline void blamed_kfree(const void *object)
{
	kfree(object);
	prevent_tail_call_optimization();
}

noinline void blamed_cache_free(struct kmem_cache *s, void *object)
{
	kmem_cache_free(s, object);
	prevent_tail_call_optimization();
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_cache, kmem_cache_destroy, struct kmem_cache *);

struct kmem_cache *test_cache_args(struct kunit *test, const char *name,
				   unsigned int size, struct kmem_cache_args *args,
				   slab_flags_t flags)
{
	struct kmem_cache *s = kmem_cache_create(name, size, args,
						 flags | SLAB_NO_MERGE);

	KUNIT_ASSERT_NOT_NULL(test, s);
	/* KFENCE's objects are in no slab of ours. */
	s->flags |= SLAB_SKIP_KFENCE;
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_cache, s), 0);
	return s;
}

struct kmem_cache *test_cache(struct kunit *test, const char *name,
			      unsigned int size, slab_flags_t flags)
{
	struct kmem_cache_args args = {};

	return test_cache_args(test, name, size, &args, flags);
}

noinline void *must_alloc(struct kunit *test, struct kmem_cache *s)
{
	void *object = kmem_cache_alloc(s, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, object);
	return object;
}

void **alloc_many(struct kunit *test, struct kmem_cache *s, size_t count)
{
	void **objects = kunit_kcalloc(test, count, sizeof(*objects), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, objects);
	for (size_t i = 0; i < count; i++)
		objects[i] = must_alloc(test, s);
	return objects;
}

void free_many(struct kmem_cache *s, void **objects, size_t count)
{
	for (size_t i = 0; i < count; i++)
		kmem_cache_free(s, objects[i]);
}

static int by_address(const void *a, const void *b)
{
	const void *first = *(void *const *)a, *second = *(void *const *)b;

	return (first > second) - (first < second);
}

void expect_disjoint(struct kunit *test, void **objects, size_t count,
		     size_t size)
{
	size_t overlaps = 0;

	sort(objects, count, sizeof(*objects), by_address, NULL);
	for (size_t i = 1; i < count; i++)
		overlaps += objects[i - 1] + size > objects[i];
	KUNIT_EXPECT_EQ(test, overlaps, 0);
}

struct slabinfo usage_of(struct kmem_cache *s)
{
	struct ironheap_cache_info exact;
	struct slabinfo info = {};

	get_slabinfo(s, &info);
	/* Small slabs count as parts of one there. */
	ironheap_cache_describe(s, &exact);
	info.num_slabs = exact.slabs;
	return info;
}

unsigned long live_objects(struct kmem_cache *s)
{
	/* Otherwise they are the same, and this checks the figure that users see. */
	return temporal_enabled() ? ironheap_cache_count_live(s) : usage_of(s).active_objs;
}

void *slab_start(const void *object)
{
	return (void *)object - offset_in_folio(virt_to_folio(object), object);
}

void finish_deferred_frees(void)
{
	/* One for the grace period that was under way, and one for the next. */
	for (int round = 0; round < 2; round++) {
		rcu_barrier();
		if (temporal_enabled())
			temporal_rotate();
	}
}

unsigned int second_cpu(struct kunit *test)
{
	unsigned int cpu = cpumask_last(cpu_online_mask);

	if (!cpu)
		kunit_skip(test, "needs two CPUs");
	return cpu;
}

MODULE_DESCRIPTION("KUnit tests for the Ironheap slab allocator");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
