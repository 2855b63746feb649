/* SPDX-License-Identifier: GPL-2.0 */
/* What the KUnit suites share. */
#ifndef MM_IRONHEAP_TESTS_FIXTURE_H
#define MM_IRONHEAP_TESTS_FIXTURE_H

#include <kunit/test.h>
#include <linux/ironheap_temporal.h>
#include <linux/uaccess.h>

#include "../../core/internal.h"

/* Far more objects than a sheaf holds. */
#define MANY 4096

/*
 * Every case starts and ends with these. They catch each "ironheap: " line,
 * and fail a case that leaves one unclaimed by expect_report().
 */
int ironheap_case_init(struct kunit *test);
void ironheap_case_exit(struct kunit *test);

#define IRONHEAP_SUITE(suite_name, cases, ...)				\
	static struct kunit_suite suite_name = {			\
		.name = #suite_name,					\
		.init = ironheap_case_init,				\
		.exit = ironheap_case_exit,				\
		.test_cases = cases,					\
		__VA_ARGS__						\
	};								\
	kunit_test_suite(suite_name)

/* Exactly one line was logged since the last claim, and it is this one. */
void expect_report(struct kunit *test, const char *text, const void *address,
		   const char *caller);
/* Claims the lines logged since the last claim, and says how many there were. */
unsigned int claim_reports(void);
unsigned long violation_count(struct kunit *test, const char *kind);

/* Frees that are blamed on a function of the same name. */
void blamed_kfree(const void *object);
void blamed_cache_free(struct kmem_cache *s, void *object);

/* An unmerged cache that is destroyed when the case ends. */
struct kmem_cache *test_cache_args(struct kunit *test, const char *name,
				   unsigned int size, struct kmem_cache_args *args,
				   slab_flags_t flags);
struct kmem_cache *test_cache(struct kunit *test, const char *name,
			      unsigned int size, slab_flags_t flags);

void *must_alloc(struct kunit *test, struct kmem_cache *s);
void **alloc_many(struct kunit *test, struct kmem_cache *s, size_t count);
void free_many(struct kmem_cache *s, void **objects, size_t count);
/* Sorts the objects, and checks that no two of them overlap. */
void expect_disjoint(struct kunit *test, void **objects, size_t count,
		     size_t size);
struct slabinfo usage_of(struct kmem_cache *s);
/* The active objects, but for dead slots that wait for a scan. */
unsigned long live_objects(struct kmem_cache *s);
/* Where the slab of @object begins, in the same mapping. */
void *slab_start(const void *object);
/* Returns once the pages of all dead slabs are back with the page allocator. */
void finish_deferred_frees(void);

static inline bool spatial_enabled(void)
{
	return hook_bounds_objects();
}

/* It must be taken while @object lives, as a closed alias has no physical address. */
static inline void *direct_address(const void *object)
{
	return __va(__pa(object));
}

static inline bool can_read(const void *address)
{
	u8 byte;

	return !copy_from_kernel_nofault(&byte, address, sizeof(byte));
}

static inline void move_to_cpu(struct kunit *test, unsigned int cpu)
{
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(cpu)), 0);
}

/* Skips the case if there is no second CPU. */
unsigned int second_cpu(struct kunit *test);

#endif /* MM_IRONHEAP_TESTS_FIXTURE_H */
