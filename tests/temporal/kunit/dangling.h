/* SPDX-License-Identifier: GPL-2.0 */
/* What the suites of the temporal layer share. */
#ifndef MM_IRONHEAP_TESTS_TEMPORAL_DANGLING_H
#define MM_IRONHEAP_TESTS_TEMPORAL_DANGLING_H

#include <linux/ironheap_temporal.h>
#include <linux/mm.h>
#include <linux/uaccess.h>

#include "../../temporal/glue.h"
#include "../core/fixture.h"

/* The least that kmalloc() takes straight from the page allocator. */
#define LARGE	(2 * KMALLOC_MAX_CACHE_SIZE)

/* With the layer off these do nothing, and the case goes on to see the harm. */
static inline void force_rotation(void)
{
	if (temporal_enabled())
		temporal_rotate();
}

static inline void force_scan(void)
{
	if (temporal_enabled())
		temporal_scan();
}

#define statistic(name) ironheap_temporal_statistic(IRONHEAP_##name)

/* Fails a case at once, if without the layer it would harm what is not its own. */
static inline void require_layer(struct kunit *test)
{
	KUNIT_ASSERT_TRUE_MSG(test, temporal_enabled(), "the temporal layer is off");
}

static inline void close_dead_slabs(struct kmem_cache *s)
{
	kmem_cache_shrink(s);
	force_rotation();
}

/* Enough for one routine rotation, and not for two. */
static inline void overfill_quarantine(void)
{
	unsigned long limit = statistic(QUARANTINE_LIMIT);

	for (unsigned long freed = 0; freed < limit + limit / 2; freed += SZ_64K) {
		void *object = kmalloc(SZ_64K, GFP_KERNEL);

		/* The compiler may leave out an allocation that nothing uses. */
		barrier_data(object);
		kfree(object);
	}
}

/* An address in a form that the scan does not recognise. */
static inline unsigned long hide(const void *address)
{
	unsigned long hidden = ~(unsigned long)address;

	OPTIMIZER_HIDE_VAR(hidden);
	return hidden;
}

static inline void *unhide(unsigned long hidden)
{
	OPTIMIZER_HIDE_VAR(hidden);
	return (void *)~hidden;
}

/* Live objects, linked through their last word. It leaves no pointer to them anywhere. */
struct chain {
	size_t size;
	unsigned long first;
};

#define CHAIN(object_size) { .size = object_size, .first = ~0UL }

static inline void chain_push(struct chain *chain, void *object)
{
	*(unsigned long *)(object + chain->size - sizeof(long)) = chain->first;
	chain->first = hide(object);
}

static inline void *chain_pop(struct chain *chain)
{
	void *object = unhide(chain->first);

	if (object)
		chain->first = *(unsigned long *)(object + chain->size - sizeof(long));
	return object;
}

static inline void chain_free(struct chain *chain)
{
	void *object;

	while ((object = chain_pop(chain)))
		kfree(object);
}

/* The spatial layer makes a slab while free slots are left. So many further objects take those. */
static inline size_t leftover_allocations(const struct kmem_cache *s)
{
	return spatial_enabled() ? SZ_512K / s->object_size : 0;
}

static inline size_t count_readable(void **objects, size_t count)
{
	size_t readable = 0;

	for (size_t i = 0; i < count; i++)
		readable += can_read(objects[i]);
	return readable;
}

/* A plain write that survives its fault. It leaves a wiped object as it is. */
static noinline __maybe_unused bool stale_write(void *address)
{
	u8 zero = 0;

	__put_kernel_nofault(address, &zero, u8, blocked);
	return true;
blocked:
	return false;
}

#endif /* MM_IRONHEAP_TESTS_TEMPORAL_DANGLING_H */
