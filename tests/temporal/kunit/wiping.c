// SPDX-License-Identifier: GPL-2.0
/*
 * Nothing of an object outlasts its free, and a later write to it is reported. As a
 * control, off.sh runs the suite without the layer and without init_on_alloc.
 */

#include <linux/delay.h>

#include "../core/logged.h"
#include "dangling.h"

#define SIZE	200
#define COUNT	32
#define OLD	0xa5
#define STAMP	0x57a3957a3957a395UL

#define DAMAGE(cache)	"write after free in cache " cache " at offset 8: 2a"

static const struct kind {
	const char *name;
	unsigned int size;
	bool has_constructor;
	slab_flags_t flags;
} kinds[] = {
	{ "plain", SIZE },
	{ "small", 24 },
	{ "wide", PAGE_SIZE + 8 },
	{ "constructed", SIZE, true },
	{ "type-safe", SIZE, false, SLAB_TYPESAFE_BY_RCU },
	{ "type-safe-constructed", SIZE, true, SLAB_TYPESAFE_BY_RCU },
};

#define PLAIN		(&kinds[0])
#define TYPESAFE	(&kinds[ARRAY_SIZE(kinds) - 1])

KUNIT_ARRAY_PARAM_DESC(kind, kinds, name);

static void stamp(void *object)
{
	*(unsigned long *)object = STAMP;
}

/* The case stays on one CPU, and so gets back what it frees. */
static struct kmem_cache *cache_of(struct kunit *test, const struct kind *kind)
{
	struct kmem_cache_args args = { .ctor = kind->has_constructor ? stamp : NULL };

	move_to_cpu(test, cpumask_first(cpu_online_mask));
	return test_cache_args(test, kind->name, kind->size, &args, kind->flags | SLAB_NOLEAKTRACE);
}

static bool is_pristine(const struct kmem_cache *s, const unsigned long *object)
{
	return *object == (s->ctor ? STAMP : 0) &&
	       !memchr_inv(object + 1, 0, s->object_size - sizeof(*object));
}

static void *used_object(struct kunit *test, struct kmem_cache *s)
{
	return memset(must_alloc(test, s), OLD, s->object_size);
}

/* The compiler must not know that the object is freed. */
static void scribble(u8 *object)
{
	OPTIMIZER_HIDE_VAR(object);
	WRITE_ONCE(object[8], 0x2a);
}

/* The late readers of a type-safe cache must find the object as it was. */
static void free_wipes_at_once(struct kunit *test)
{
	const struct kind *kind = test->param_value;
	struct kmem_cache *s = cache_of(test, kind);
	u8 expected = kind->flags & SLAB_TYPESAFE_BY_RCU ? OLD : 0;
	void *objects[3], *direct[ARRAY_SIZE(objects)];
	size_t wrong = 0;

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		objects[i] = used_object(test, s);
		direct[i] = direct_address(objects[i]);
	}
	/* No rotation passes the pages on meanwhile. */
	rcu_read_lock();
	kmem_cache_free(s, objects[0]);
	kfree(objects[1]);
	kmem_cache_free_bulk(s, 1, &objects[2]);
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		wrong += !!memchr_inv(direct[i], expected, kind->size);
	rcu_read_unlock();
	KUNIT_EXPECT_EQ(test, wrong, 0);
}

/* The page allocator hands these out next. */
static void soil_free_pages(void)
{
	for (unsigned int order = 0; order <= PAGE_ALLOC_COSTLY_ORDER; order++) {
		struct page *blocks[16];

		for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
			blocks[i] = alloc_pages(GFP_KERNEL, order);
			if (blocks[i])
				memset(page_address(blocks[i]), OLD, PAGE_SIZE << order);
		}
		for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
			if (blocks[i])
				__free_pages(blocks[i], order);
		}
	}
}

static void large_object_begins_and_ends_as_zeros(struct kunit *test)
{
	void *object, *direct, *left;

	move_to_cpu(test, cpumask_first(cpu_online_mask));
	soil_free_pages();
	object = kmalloc(LARGE, GFP_KERNEL | __GFP_NOFAIL);
	OPTIMIZER_HIDE_VAR(object);
	KUNIT_EXPECT_NULL(test, memchr_inv(object, 0, LARGE));
	direct = direct_address(memset(object, OLD, LARGE));
	rcu_read_lock();
	kfree(object);
	left = memchr_inv(direct, 0, LARGE);
	rcu_read_unlock();
	KUNIT_EXPECT_NULL(test, left);
}

/* Dead slots among as many live ones. */
struct holes {
	struct kmem_cache *cache;
	struct chain live;
	/* Hidden. */
	unsigned long dead[COUNT];
	/* How many new objects were not pristine. */
	unsigned int soiled;
};

static void *take_new(struct kunit *test, struct holes *holes)
{
	void *object = must_alloc(test, holes->cache);

	holes->soiled += !is_pristine(holes->cache, object);
	return memset(object, OLD, holes->cache->object_size);
}

static struct holes *make_holes(struct kunit *test, const struct kind *kind)
{
	struct holes *holes = kunit_kzalloc(test, sizeof(*holes), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, holes);
	holes->cache = cache_of(test, kind);
	holes->live = (struct chain)CHAIN(kind->size);
	soil_free_pages();
	for (size_t i = 0; i < COUNT; i++) {
		holes->dead[i] = hide(take_new(test, holes));
		chain_push(&holes->live, take_new(test, holes));
	}
	for (size_t i = 0; i < COUNT; i++)
		kfree(unhide(holes->dead[i]));
	return holes;
}

/* Takes every free slot, and returns the set of the holes among them. */
static unsigned long fill_holes(struct kunit *test, struct holes *holes)
{
	unsigned long slabs = usage_of(holes->cache).num_slabs, filled = 0;
	size_t more = leftover_allocations(holes->cache);

	while (usage_of(holes->cache).num_slabs <= slabs || more--) {
		unsigned long object = hide(take_new(test, holes));

		for (unsigned int i = 0; i < COUNT; i++) {
			if (object == holes->dead[i])
				__set_bit(i, &filled);
		}
		chain_push(&holes->live, unhide(object));
	}
	return filled;
}

static void new_object_shows_nothing_old(struct kunit *test)
{
	struct holes *all[ARRAY_SIZE(kinds)];

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		all[i] = make_holes(test, &kinds[i]);
	force_scan();
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		/* A few stay blocked by copies on stacks. */
		KUNIT_EXPECT_GT_MSG(test, hweight_long(fill_holes(test, all[i])), COUNT / 2,
				    "%s", kinds[i].name);
		KUNIT_EXPECT_EQ_MSG(test, all[i]->soiled, 0, "%s", kinds[i].name);
		chain_free(&all[i]->live);
	}
}

/* Such a reader may take a lock in the object, and no constructor may run under it. */
static void late_reader_may_write_to_a_typesafe_object(struct kunit *test)
{
	struct holes *holes = make_holes(test, TYPESAFE);
	u8 *stale = unhide(holes->dead[0]);

	/* Or the compiler might keep it only in hidden form. */
	barrier_data(&stale);
	scribble(stale);
	scribble(unhide(holes->dead[1]));
	force_scan();
	KUNIT_EXPECT_FALSE(test, fill_holes(test, holes) & BIT(0));
	KUNIT_EXPECT_EQ(test, stale[0], OLD);
	KUNIT_EXPECT_EQ(test, stale[8], 0x2a);
	KUNIT_EXPECT_EQ(test, holes->soiled, 0);

	chain_free(&holes->live);
	close_dead_slabs(holes->cache);
	KUNIT_EXPECT_EQ(test, claim_reports(), 0);
}

static void write_is_reported_as_the_slot_is_handed_out(struct kunit *test)
{
	const unsigned int written = 4;
	struct watch *reports = watch_log(test, DAMAGE("plain"));
	struct watch *finder = watch_log(test, ", caller must_alloc+");
	struct watch *allocated = watch_log(test, "^Allocated by must_alloc+");
	unsigned long before = violation_count(test, "write_after_free");
	struct holes *holes = make_holes(test, PLAIN);
	unsigned int revived;

	for (unsigned int i = 0; i < written; i++)
		scribble(unhide(holes->dead[i]));
	force_scan();
	revived = hweight_long(fill_holes(test, holes) & (BIT(written) - 1));
	KUNIT_EXPECT_GT(test, revived, 0);
	KUNIT_EXPECT_EQ(test, claim_lines(finder), revived);
	KUNIT_EXPECT_EQ(test, claim_lines(allocated), revived);
	KUNIT_EXPECT_EQ(test, holes->soiled, 0);

	/* Any that a stack has kept dead are found as their slab ends. */
	chain_free(&holes->live);
	close_dead_slabs(holes->cache);
	KUNIT_EXPECT_EQ(test, claim_lines(reports), written);
	KUNIT_EXPECT_EQ(test, claim_reports(), written);
	KUNIT_EXPECT_EQ(test, violation_count(test, "write_after_free"), before + written);
}

static void write_is_reported_as_the_slab_is_released(struct kunit *test)
{
	struct watch *reports = watch_log(test, DAMAGE("plain"));
	struct watch *freed = watch_log(test, "^Freed by blamed_kfree+");
	struct kmem_cache *s = cache_of(test, PLAIN);
	void *stale = used_object(test, s), *other = used_object(test, s);
	void *last = used_object(test, s), *direct = direct_address(other);

	blamed_kfree(stale);
	blamed_kfree(other);
	scribble(stale);
	scribble(direct);
	kfree(last);
	close_dead_slabs(s);
	KUNIT_EXPECT_EQ(test, claim_lines(reports), 2);
	KUNIT_EXPECT_EQ(test, claim_lines(freed), 2);
	KUNIT_EXPECT_EQ(test, claim_reports(), 2);
}

static void write_to_a_large_object_is_reported(struct kunit *test)
{
	struct watch *reports = watch_log(test, DAMAGE("kmalloc-large"));
	void *stale;

	require_layer(test);
	stale = kmalloc(LARGE, GFP_KERNEL | __GFP_NOFAIL);
	/* So that no rotation comes between the two. */
	scoped_guard(rcu) {
		blamed_kfree(stale);
		scribble(stale);
	}
	force_rotation();
	KUNIT_EXPECT_EQ(test, claim_lines(reports), 1);
	KUNIT_EXPECT_EQ(test, claim_reports(), 1);
}

static size_t count_in_slab(void **objects, size_t count, const struct slab *slab)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++)
		found += virt_to_slab(objects[i]) == slab;
	return found;
}

/*
 * Frees all objects of one slab of full size, writes to one of them, and returns the slab.
 * The spatial layer uses several slabs at once, so it takes many more objects, which stay @live.
 */
static struct slab *spoil_a_slab(struct kunit *test, struct kmem_cache *s, struct chain *live)
{
	const size_t per_slab = usage_of(s).objects_per_slab, count = 16 * per_slab;
	void **objects = alloc_many(test, s, count), *stale = NULL;
	struct slab *slab = NULL;

	for (size_t i = 0; !slab && i < count; i += per_slab / 2) {
		if (count_in_slab(objects, count, virt_to_slab(objects[i])) == per_slab)
			slab = virt_to_slab(objects[i]);
	}
	KUNIT_ASSERT_NOT_NULL(test, slab);
	for (size_t i = 0; i < count; i++) {
		if (virt_to_slab(objects[i]) == slab) {
			stale = memset(objects[i], OLD, SIZE);
			kfree(stale);
		} else {
			chain_push(live, objects[i]);
		}
	}
	scribble(stale);
	return slab;
}

/* After a routine rotation, a cache gets its pages back without the page allocator. */
static void spare_is_checked_and_wiped(struct kunit *test)
{
	struct watch *reports = watch_log(test, DAMAGE("plain"));
	struct kmem_cache *caches[] = { cache_of(test, PLAIN), cache_of(test, TYPESAFE) };
	struct slab *slabs[ARRAY_SIZE(caches)];
	struct chain live = CHAIN(SIZE);
	unsigned long rotations;

	require_layer(test);
	force_rotation();
	rotations = statistic(ROTATIONS);
	for (size_t i = 0; i < ARRAY_SIZE(caches); i++)
		slabs[i] = spoil_a_slab(test, caches[i], &live);
	overfill_quarantine();
	for (int tries = 0; tries < 500 && statistic(ROTATIONS) == rotations; tries++)
		msleep(20);

	for (size_t i = 0; i < ARRAY_SIZE(caches); i++) {
		size_t count = usage_of(caches[i]).objects_per_slab, soiled = 0;
		unsigned long before = usage_of(caches[i]).num_slabs;
		void *first, **objects;

		do {
			first = must_alloc(test, caches[i]);
			soiled += !is_pristine(caches[i], first);
			chain_push(&live, first);
		} while (usage_of(caches[i]).num_slabs == before);
		KUNIT_EXPECT_PTR_EQ(test, virt_to_slab(first), slabs[i]);

		objects = alloc_many(test, caches[i], count);
		for (size_t j = 0; j < count; j++)
			soiled += !is_pristine(caches[i], objects[j]);
		KUNIT_EXPECT_EQ(test, soiled, 0);
		free_many(caches[i], objects, count);
	}
	chain_free(&live);
	KUNIT_EXPECT_EQ(test, claim_lines(reports), 1);
	KUNIT_EXPECT_EQ(test, claim_reports(), 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(free_wipes_at_once, kind_gen_params),
	KUNIT_CASE(large_object_begins_and_ends_as_zeros),
	KUNIT_CASE(new_object_shows_nothing_old),
	KUNIT_CASE(late_reader_may_write_to_a_typesafe_object),
	KUNIT_CASE(write_is_reported_as_the_slot_is_handed_out),
	KUNIT_CASE(write_is_reported_as_the_slab_is_released),
	KUNIT_CASE(write_to_a_large_object_is_reported),
	KUNIT_CASE(spare_is_checked_and_wiped),
	{}
};

IRONHEAP_SUITE(temporal_wiping, cases);
