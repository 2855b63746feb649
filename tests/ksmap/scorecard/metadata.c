// SPDX-License-Identifier: GPL-2.0
/* A stray write to each kind of an allocator's metadata. It is undone before anything uses it. */

#include <linux/module.h>
#include <linux/slab.h>

#include "row.h"

#ifdef CONFIG_IRONHEAP
#include <linux/ksmap.h>
#include <../mm/ironheap/core/internal.h>

MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
#else
#include <../mm/slab.h>

#define SLAB_KSMAP 0

enum ironheap_part {
	IRONHEAP_GEOMETRY,
	IRONHEAP_DESCRIPTOR,
	IRONHEAP_MAP,
	IRONHEAP_SHEAF,
	IRONHEAP_NODE,
};

/* What stands for each part in SLUB. */
static void *ironheap_metadata_of(const void *object, enum ironheap_part part)
{
	struct slab *slab = virt_to_slab(object);
	struct kmem_cache *s = slab->slab_cache;
	void *places[] = {
		[IRONHEAP_GEOMETRY] = &s->size,
		[IRONHEAP_DESCRIPTOR] = &slab->slab_cache,
		[IRONHEAP_MAP] = &slab->freelist,
		[IRONHEAP_SHEAF] = raw_cpu_ptr((char __percpu *)s->cpu_slab),
		[IRONHEAP_NODE] = s->node[slab_nid(slab)],
	};

	return places[part];
}
#endif

static u8 *target;
static bool changed;

static int prepare(enum ironheap_part part, slab_flags_t flags)
{
	struct kmem_cache *s = kmem_cache_create("scorecard", 64, 0, flags | SLAB_NO_MERGE, NULL);
	void *object = NULL;

	/* A CPU's state is not made for its first object. */
	for (int i = 0; s && i < 2; i++)
		object = kmem_cache_alloc(s, GFP_KERNEL);
	target = object ? ironheap_metadata_of(object, part) : NULL;
	return target ? 0 : -ENOMEM;
}

static void flip_twice(void)
{
	guard(irqsave)();
	WRITE_ONCE(*target, ~*target);
	WRITE_ONCE(changed, true);
	WRITE_ONCE(*target, ~*target);
}

static void look(void)
{
	if (changed)
		harm("the write changed it");
	else
		no_harm("the write changed nothing");
}

#define PREPARE(name, part, flags)		\
	static int prepare_##name(void)		\
	{					\
		return prepare(part, flags);	\
	}

PREPARE(geometry, IRONHEAP_GEOMETRY, SLAB_KSMAP)
PREPARE(descriptor, IRONHEAP_DESCRIPTOR, SLAB_KSMAP)
PREPARE(map, IRONHEAP_MAP, SLAB_KSMAP)
PREPARE(cpu, IRONHEAP_SHEAF, SLAB_KSMAP)
PREPARE(node, IRONHEAP_NODE, SLAB_KSMAP)
PREPARE(ordinary, IRONHEAP_MAP, 0)

const struct row metadata_rows[] = {
	{ "metadata_geometry", prepare_geometry, flip_twice, look },
	{ "metadata_descriptor", prepare_descriptor, flip_twice, look },
	{ "metadata_map", prepare_map, flip_twice, look },
	{ "metadata_cpu", prepare_cpu, flip_twice, look },
	{ "metadata_node", prepare_node, flip_twice, look },
	{ "metadata_ordinary", prepare_ordinary, flip_twice, look },
	{}
};
