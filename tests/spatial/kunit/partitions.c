// SPDX-License-Identifier: GPL-2.0
/* Objects of different kinds share no slab, by whichever function they are allocated. */

#include <kunit/device.h>
#include <linux/device.h>
#include <linux/net.h>
#include <net/sock.h>

#include "../core/fixture.h"

#define WORDS	8
#define SIZE	(WORDS * 8)

struct with_pointer {
	void *pointer;
	u64 rest[WORDS - 1];
};

struct pure_data {
	u64 words[WORDS];
};

struct pointer_list {
	u64 count;
	void *items[];
};

struct data_list {
	u64 count;
	u64 items[];
};

enum kind {
	FIXED_POINTERS,
	FIXED_DATA,
	FIXED_UNTYPED,
	VARIABLE_POINTERS,
	VARIABLE_DATA,
	VARIABLE_UNTYPED,
	KINDS
};

static const struct {
	unsigned int first, bits;
} partitions_for[KINDS] = {
	[FIXED_POINTERS] = { SPATIAL_FIXED_POINTERS },
	[FIXED_DATA] = { SPATIAL_FIXED_DATA },
	[FIXED_UNTYPED] = { SPATIAL_FIXED_UNTYPED },
	[VARIABLE_POINTERS] = { SPATIAL_VARIABLE_POINTERS },
	[VARIABLE_DATA] = { SPATIAL_VARIABLE_DATA },
	[VARIABLE_UNTYPED] = { SPATIAL_VARIABLE_UNTYPED },
};

static void needs_types(struct kunit *test)
{
	if (!IS_ENABLED(CONFIG_IRONHEAP_SPATIAL_TYPES))
		kunit_skip(test, "needs a compiler that tells types");
}

static size_t variable(size_t number)
{
	OPTIMIZER_HIDE_VAR(number);
	return number;
}

KUNIT_DEFINE_ACTION_WRAPPER(free_object, kfree, const void *);

/* Frees @object when the case ends. */
static void *kept(struct kunit *test, void *object)
{
	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_object, object), 0);
	return object;
}

static struct kmem_cache *cache_of(const void *object)
{
	return virt_to_slab(object)->slab_cache;
}

static bool share_a_partition(const void *one, const void *other)
{
	return ironheap_metadata_of(one, IRONHEAP_GEOMETRY) ==
	       ironheap_metadata_of(other, IRONHEAP_GEOMETRY);
}

static gfp_t in_partition(gfp_t gfp, unsigned int number)
{
	return gfp | (__force gfp_t)(number << SPATIAL_GFP_SHIFT);
}

/* The number of the one partition that @object is in. */
static unsigned int partition_of(struct kunit *test, const void *object)
{
	u64 found = 0;

	KUNIT_ASSERT_NOT_NULL(test, object);
	for (unsigned int number = 0; number < SPATIAL_PARTITIONS; number++) {
		void *other = kmem_cache_alloc(cache_of(object), in_partition(GFP_KERNEL, number));

		KUNIT_ASSERT_NOT_NULL(test, other);
		if (share_a_partition(object, other))
			found |= BIT_ULL(number);
		kfree(other);
	}
	KUNIT_ASSERT_EQ(test, hweight64(found), 1);
	return __ffs64(found);
}

/* It is KINDS for a partition of none. */
static enum kind kind_of(unsigned int number)
{
	enum kind kind = 0;

	while (kind < KINDS && number - partitions_for[kind].first >= BIT(partitions_for[kind].bits))
		kind++;
	return kind;
}

#define EXPECT_KIND(test, kind, call) \
	KUNIT_EXPECT_EQ_MSG(test, kind_of(partition_of(test, kept(test, call))), kind, "%s", #call)

/* Managed memory has the upper half of the partitions, and goes with its device. */
#define EXPECT_MANAGED_KIND(test, kind, call)						   \
	KUNIT_EXPECT_EQ_MSG(test, kind_of(partition_of(test, call) - SPATIAL_PARTITIONS / 2), \
			    kind, "%s", #call)

static const struct family {
	const char *name;
	gfp_t gfp;
} families[] = {
	{ "plain", GFP_KERNEL },
	{ "accounted", GFP_KERNEL | __GFP_ACCOUNT },
	{ "reclaimable", GFP_KERNEL | __GFP_RECLAIMABLE },
};

KUNIT_ARRAY_PARAM_DESC(family, families, name);

static void kinds_share_no_slab(struct kunit *test)
{
	const gfp_t gfp = ((const struct family *)test->param_value)->gfp;
	const size_t rounds = 128, count = rounds * KINDS, words = variable(WORDS);
	void **objects = kunit_kcalloc(test, count, sizeof(*objects), GFP_KERNEL);
	size_t bytes = variable(SIZE), shared = 0;

	needs_types(test);
	KUNIT_ASSERT_NOT_NULL(test, objects);
	for (void **next = objects; next < objects + count; next += KINDS) {
		next[FIXED_POINTERS] = kept(test, kmalloc(sizeof(struct with_pointer), gfp));
		next[FIXED_DATA] = kept(test, kmalloc(sizeof(struct pure_data), gfp));
		next[FIXED_UNTYPED] = kept(test, kmalloc(SIZE, gfp));
		next[VARIABLE_POINTERS] = kept(test, kmalloc_array(words, sizeof(void *), gfp));
		next[VARIABLE_DATA] = kept(test, kmalloc_array(words, sizeof(u64), gfp));
		next[VARIABLE_UNTYPED] = kept(test, kmalloc(bytes, gfp));
	}
	for (size_t i = 0; i < count; i++) {
		struct slab *slab = virt_to_slab(objects[i]);

		for (size_t j = 0; j < i; j++)
			shared += i % KINDS != j % KINDS && virt_to_slab(objects[j]) == slab;
	}
	KUNIT_EXPECT_EQ(test, shared, 0);
}

static void zeroing_and_array_forms_pass_the_type_on(struct kunit *test)
{
	const gfp_t gfp = GFP_KERNEL;
	size_t n = variable(WORDS);

	needs_types(test);
	EXPECT_KIND(test, FIXED_POINTERS, kzalloc(sizeof(struct with_pointer), gfp));
	EXPECT_KIND(test, FIXED_DATA, kzalloc(sizeof(struct pure_data), gfp));
	EXPECT_KIND(test, FIXED_POINTERS, kzalloc_node(sizeof(struct with_pointer), gfp, 0));
	EXPECT_KIND(test, FIXED_POINTERS, kcalloc(WORDS, sizeof(void *), gfp));
	EXPECT_KIND(test, VARIABLE_POINTERS, kcalloc(n, sizeof(void *), gfp));
	EXPECT_KIND(test, VARIABLE_DATA, kcalloc(n, sizeof(u64), gfp));
	EXPECT_KIND(test, VARIABLE_DATA, kmalloc_array(n, sizeof(unsigned long), gfp));
	EXPECT_KIND(test, VARIABLE_POINTERS, kmalloc_array(n, sizeof(uintptr_t), gfp));
}

static void structure_forms_pass_the_type_on(struct kunit *test)
{
	const gfp_t gfp = GFP_KERNEL;
	struct pointer_list *pointers;
	struct data_list *data;
	size_t n = variable(WORDS - 1);

	needs_types(test);
	EXPECT_KIND(test, VARIABLE_POINTERS, kmalloc(struct_size(pointers, items, n), gfp));
	EXPECT_KIND(test, VARIABLE_DATA, kmalloc(struct_size(data, items, n), gfp));
	EXPECT_KIND(test, FIXED_POINTERS, kmalloc_obj(struct with_pointer, gfp));
	EXPECT_KIND(test, FIXED_DATA, kmalloc_obj(struct pure_data, gfp));
	EXPECT_KIND(test, VARIABLE_POINTERS, kmalloc_objs(void *, n, gfp));
	EXPECT_KIND(test, VARIABLE_DATA, kmalloc_objs(u64, n, gfp));
	EXPECT_KIND(test, VARIABLE_POINTERS, kmalloc_flex(*pointers, items, n, gfp));
	EXPECT_KIND(test, VARIABLE_DATA, kmalloc_flex(*data, items, n, gfp));
}

static void copying_and_growing_forms_pass_the_type_on(struct kunit *test)
{
	const struct with_pointer pointer = {};
	const struct pure_data data = {};
	const gfp_t gfp = GFP_KERNEL;
	size_t n = variable(WORDS);

	needs_types(test);
	EXPECT_KIND(test, FIXED_POINTERS, kmemdup(&pointer, sizeof(pointer), gfp));
	EXPECT_KIND(test, FIXED_DATA, kmemdup(&data, sizeof(data), gfp));
	EXPECT_KIND(test, VARIABLE_DATA, kmemdup_array(data.words, n, sizeof(u64), gfp));
	EXPECT_KIND(test, VARIABLE_POINTERS, krealloc(kmalloc(1, gfp), n * sizeof(void *), gfp));
	EXPECT_KIND(test, VARIABLE_DATA, krealloc_array(kmalloc(1, gfp), n, sizeof(u64), gfp));
	/* So little never comes from vmalloc. */
	EXPECT_KIND(test, FIXED_POINTERS, kvmalloc(sizeof(pointer), gfp));
	EXPECT_KIND(test, FIXED_DATA, kvzalloc(sizeof(data), gfp));
	EXPECT_KIND(test, VARIABLE_POINTERS, kvcalloc(n, sizeof(void *), gfp));
}

/* That holds with any compiler. */
static void strings_are_variable_data(struct kunit *test)
{
	EXPECT_KIND(test, VARIABLE_DATA, kstrdup(test->name, GFP_KERNEL));
	EXPECT_KIND(test, VARIABLE_DATA, kstrndup(test->name, 20, GFP_KERNEL));
	EXPECT_KIND(test, VARIABLE_DATA, kasprintf(GFP_KERNEL, "%20d", 1));
}

static void managed_memory_has_partitions_of_its_own(struct kunit *test)
{
	struct device *dev = kunit_device_register(test, "partitions");
	const gfp_t gfp = GFP_KERNEL;
	size_t n = variable(WORDS);

	needs_types(test);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	EXPECT_MANAGED_KIND(test, FIXED_POINTERS,
			    devm_kmalloc(dev, sizeof(struct with_pointer), gfp));
	EXPECT_MANAGED_KIND(test, FIXED_DATA, devm_kzalloc(dev, sizeof(struct pure_data), gfp));
	EXPECT_MANAGED_KIND(test, VARIABLE_POINTERS, devm_kcalloc(dev, n, sizeof(void *), gfp));
	EXPECT_MANAGED_KIND(test, VARIABLE_DATA, devm_kstrdup(dev, test->name, gfp));
}

#ifdef CONFIG_UNIX
static void socket_memory_passes_the_type_on(struct kunit *test)
{
	struct socket *socket;
	void *pointer, *data;

	needs_types(test);
	KUNIT_ASSERT_EQ(test, sock_create_kern(&init_net, AF_UNIX, SOCK_DGRAM, 0, &socket), 0);
	pointer = sock_kmalloc(socket->sk, sizeof(struct with_pointer), GFP_KERNEL);
	data = sock_kmalloc(socket->sk, sizeof(struct pure_data), GFP_KERNEL);
	KUNIT_EXPECT_EQ(test, kind_of(partition_of(test, pointer)), FIXED_POINTERS);
	KUNIT_EXPECT_EQ(test, kind_of(partition_of(test, data)), FIXED_DATA);
	sock_kfree_s(socket->sk, pointer, SIZE);
	sock_kfree_s(socket->sk, data, SIZE);
	sock_release(socket);
}
#endif

/* Each use has a type of its own, and they differ only in their names. */
#define ALLOC_TYPE(name) ({				\
	struct name { void *pointers[WORDS]; };		\
	kmalloc(sizeof(struct name), GFP_KERNEL);	\
})

static void types_are_spread_over_the_partitions(struct kunit *test)
{
	void *objects[] = {
		ALLOC_TYPE(a), ALLOC_TYPE(b), ALLOC_TYPE(c), ALLOC_TYPE(d),
		ALLOC_TYPE(e), ALLOC_TYPE(f), ALLOC_TYPE(g), ALLOC_TYPE(h),
		ALLOC_TYPE(i), ALLOC_TYPE(j), ALLOC_TYPE(k), ALLOC_TYPE(l),
		ALLOC_TYPE(m), ALLOC_TYPE(n), ALLOC_TYPE(o), ALLOC_TYPE(p),
		ALLOC_TYPE(q), ALLOC_TYPE(r), ALLOC_TYPE(s), ALLOC_TYPE(t),
		ALLOC_TYPE(u), ALLOC_TYPE(v), ALLOC_TYPE(w), ALLOC_TYPE(x),
	};
	u64 used = 0;

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		kept(test, objects[i]);
	needs_types(test);
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		used |= BIT_ULL(partition_of(test, objects[i]));
	/* About 13 of the 16 by chance. */
	KUNIT_EXPECT_GE(test, hweight64(used), 4);
}

static void named_caches_are_not_merged(struct kunit *test)
{
	struct kmem_cache *first = kmem_cache_create("unmerged-first", 5000, NULL, 0);
	struct kmem_cache *second = kmem_cache_create("unmerged-second", 5000, NULL, 0);

	KUNIT_EXPECT_TRUE(test, first && second);
	KUNIT_EXPECT_PTR_NE(test, first, second);
	kmem_cache_destroy(first);
	kmem_cache_destroy(second);
}

/* Linux has no use for the caches of the next two cases, so their partitions are new. */

static void first_use_may_be_atomic(struct kunit *test)
{
	struct kmem_cache *s = kmalloc_caches[KMALLOC_RECLAIM][kmalloc_index(SZ_1K)];

	for (unsigned int number = 0; number < SPATIAL_PARTITIONS; number++) {
		unsigned long flags;
		void *object;

		local_irq_save(flags);
		object = kmem_cache_alloc(s, in_partition(GFP_ATOMIC, number));
		local_irq_restore(flags);
		KUNIT_ASSERT_NOT_NULL(test, object);
		KUNIT_EXPECT_PTR_EQ(test, cache_of(kept(test, object)), s);
		KUNIT_EXPECT_GT(test, usage_of(s).num_slabs, number);
		cond_resched();
	}
}

static void partitions_count_towards_their_cache(struct kunit *test)
{
	struct kmem_cache *s = kmalloc_caches[KMALLOC_RECLAIM][kmalloc_index(SZ_2K)];
	unsigned long before = live_objects(s);
	void *objects[SPATIAL_PARTITIONS];

	for (unsigned int number = 0; number < SPATIAL_PARTITIONS; number++) {
		objects[number] = kmem_cache_alloc(s, in_partition(GFP_KERNEL, number));
		KUNIT_ASSERT_NOT_NULL(test, objects[number]);
	}
	KUNIT_EXPECT_EQ(test, live_objects(s), before + SPATIAL_PARTITIONS);
	KUNIT_EXPECT_GE(test, usage_of(s).active_objs, SPATIAL_PARTITIONS);
	KUNIT_EXPECT_GE(test, usage_of(s).num_slabs, SPATIAL_PARTITIONS);

	/* Some callers give an object of kmalloc() back to its cache. */
	free_many(s, objects, SPATIAL_PARTITIONS / 2);
	kmem_cache_free_bulk(s, SPATIAL_PARTITIONS / 2, objects + SPATIAL_PARTITIONS / 2);
	KUNIT_EXPECT_EQ(test, live_objects(s), before);
	kmem_cache_shrink(s);
	KUNIT_EXPECT_LE(test, usage_of(s).num_slabs, before);
}

static void only_its_own_cache_takes_an_object_back(struct kunit *test)
{
	struct kmem_cache *other = test_cache(test, "other", SIZE, 0);
	void *object = kmalloc(sizeof(struct with_pointer), GFP_KERNEL | __GFP_NOFAIL);
	struct kmem_cache *s = cache_of(object);
	char text[96];

	blamed_cache_free(other, object);
	snprintf(text, sizeof(text), "wrong-cache free in cache other of an object from %s",
		 s->name);
	expect_report(test, text, object, "blamed_cache_free");
	kmem_cache_free(s, object);
	KUNIT_EXPECT_EQ(test, claim_reports(), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(kinds_share_no_slab, family_gen_params),
	KUNIT_CASE(zeroing_and_array_forms_pass_the_type_on),
	KUNIT_CASE(structure_forms_pass_the_type_on),
	KUNIT_CASE(copying_and_growing_forms_pass_the_type_on),
	KUNIT_CASE(strings_are_variable_data),
	KUNIT_CASE(managed_memory_has_partitions_of_its_own),
#ifdef CONFIG_UNIX
	KUNIT_CASE(socket_memory_passes_the_type_on),
#endif
	KUNIT_CASE(types_are_spread_over_the_partitions),
	KUNIT_CASE(named_caches_are_not_merged),
	KUNIT_CASE(first_use_may_be_atomic),
	KUNIT_CASE(partitions_count_towards_their_cache),
	KUNIT_CASE(only_its_own_cache_takes_an_object_back),
	{}
};

IRONHEAP_SUITE(spatial_partitions, cases);
