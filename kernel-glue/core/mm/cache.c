// SPDX-License-Identifier: GPL-2.0
/* What mm/slab_common.c needs to make, shrink and destroy caches. */

#include <linux/cpu.h>
#include <linux/kmemleak.h>
#include <linux/random.h>
#include <linux/smp.h>

#include "internal.h"

/* compose/heaps.rs reads it. */
static_assert(offsetof(struct kmem_cache, ironheap) == 0);

void *ironheap_zalloc_metadata(size_t bytes, gfp_t gfp)
{
	void *place;

	/* KASAN can tell that a cache has been destroyed only if it was an object. */
	if (IS_ENABLED(CONFIG_KASAN) && slab_is_available())
		return kzalloc(bytes, gfp);
	place = ironheap_alloc_metadata(bytes, gfp);
	return place ? memset(place, 0, bytes) : NULL;
}

void ironheap_free_metadata(void *place)
{
	if (hook_serves_cache(place))
		hook_free_kmem_cache(place);
	else if (IS_ENABLED(CONFIG_KASAN) && virt_to_slab(place))
		kfree(place);
	else
		ironheap_release_metadata(place);
}

slab_flags_t kmem_cache_flags(slab_flags_t flags, const char *name)
{
	for_each_layer(layer) {
		if (layer->forbids_merge && layer->forbids_merge(name))
			flags |= SLAB_NO_MERGE;
	}
	return IS_ENABLED(CONFIG_SLUB_DEBUG) ? ironheap_with_boot_debugging(flags, name) : flags;
}

int do_kmem_cache_create(struct kmem_cache *s, const char *name,
			 unsigned int size, struct kmem_cache_args *args,
			 slab_flags_t flags)
{
	struct ironheap_counts __percpu *counts = ironheap_alloc_counts();
	struct ironheap_cache_spec spec = {
		.cache = s,
		.counts = (__force unsigned long)counts,
		.name = name,
		.size = size,
		.align = args->align,
		.usercopy_offset = args->useroffset,
		.usercopy_size = args->usersize,
		.has_constructor = args->ctor,
		.init_on_free = want_init_on_free(),
	};
	struct ironheap_cache_info info;
	int err;

	if (!counts)
		return -ENOMEM;
	s->counts = counts;
	s->name = name;
	s->flags = kmem_cache_flags(flags, name);
	s->object_size = size;
	s->align = args->align;
	s->ctor = args->ctor;
#ifdef CONFIG_HARDENED_USERCOPY
	s->useroffset = args->useroffset;
	s->usersize = args->usersize;
#endif
	s->allocflags = __GFP_COMP |
			(flags & SLAB_CACHE_DMA ? GFP_DMA : 0) |
			(flags & SLAB_CACHE_DMA32 ? GFP_DMA32 : 0) |
			(flags & SLAB_RECLAIM_ACCOUNT ? __GFP_RECLAIMABLE : 0);

	if (IS_ENABLED(CONFIG_KASAN)) {
		spec.size = ALIGN(size, sizeof(void *));
		kasan_cache_create(s, &spec.size, &s->flags);
	}
	spec.flags = s->flags;
	spec.debugging = ironheap_checks_in(s->flags);
	err = ironheap_cache_create(&spec, GFP_KERNEL, &s->ironheap);
	if (err) {
		free_percpu(counts);
		return err;
	}

	ironheap_cache_describe(s, &info);
	s->flags = (s->flags & ~SLAB_DEBUG_FLAGS) | ironheap_flags_for(info.debugging);
	s->inuse = IS_ENABLED(CONFIG_KASAN) ? size : info.usable_size;
	s->size = info.stride;
	s->delays_reuse = info.is_guarded;
	s->gives_zeros = info.gives_zeros;
	if (info.is_guarded)
		s->allocflags |= __GFP_ZERO;
	s->reciprocal_size = reciprocal_value(info.stride);

	/* Its only reference is in metadata, which kmemleak does not scan. */
	if (!is_kernel_rodata((unsigned long)name) && slab_state >= UP)
		kmemleak_not_leak(name);
	if (IS_ENABLED(CONFIG_SYSFS) && slab_state == FULL)
		ironheap_add_cache_folder(s);
	ironheap_add_traces(s);
	return 0;
}

struct drain {
	struct kmem_cache *cache;
	bool incomplete;
};

static bool has_cached(int cpu, void *data)
{
	struct drain *drain = data;

	return ironheap_cache_has_cached_on(drain->cache, cpu);
}

static void drain_here(void *data)
{
	struct drain *drain = data;

	if (!ironheap_cache_drain(drain->cache))
		WRITE_ONCE(drain->incomplete, true);
}

/* Returns the number of slabs that are left. */
unsigned long ironheap_drain_and_shrink(struct kmem_cache *s)
{
	struct drain drain = { .cache = s };
	unsigned int cpu;

	lockdep_assert_cpus_held();
	on_each_cpu_cond(has_cached, drain_here, &drain, true);

	/* One at a time now: on a busy machine, no round might catch them all. */
	if (drain.incomplete) {
		for_each_online_cpu(cpu) {
			do {
				drain.incomplete = false;
				smp_call_function_single(cpu, drain_here, &drain, true);
			} while (drain.incomplete);
		}
	}
	return ironheap_cache_shrink(s);
}

int __kmem_cache_shrink(struct kmem_cache *s)
{
	unsigned long left;

	cpus_read_lock();
	left = ironheap_drain_and_shrink(s);
	cpus_read_unlock();
	return left != 0;
}

int __kmem_cache_shutdown(struct kmem_cache *s)
{
	void *sampled = ironheap_any_kfence_object(s);
	unsigned long slabs;

	/* Such a cache has no aliases, so its slabs stay for as long as they have dead slots. */
	if (s->delays_reuse && hook_serves_cache(s))
		ironheap_cache_free_dead(s);
	slabs = ironheap_drain_and_shrink(s);

	/* KFENCE would take its object away, and Rust may have pinned it. */
	if (sampled)
		ironheap_log_leftover(s, sampled);
	if (slabs)
		ironheap_cache_log_leftovers(s);
	if (!sampled && !slabs)
		return 0;
	if (IS_ENABLED(CONFIG_PROC_FS))
		ironheap_list_destroyed(s);
	return -EBUSY;
}

void ironheap_log_leftover(struct kmem_cache *s, void *object)
{
	pr_err("Ironheap keeps destroyed cache %s for its live object %p\n",
	       s->name, object);
	ironheap_log_tracks(object);
}

void __kmem_cache_release(struct kmem_cache *s)
{
	/* It has a slab only if someone allocated during its destruction. */
	if (!WARN_ON(!ironheap_cache_destroy(s)))
		free_percpu(s->counts);
}

void ironheap_construct(struct kmem_cache *s, void *object)
{
	object = kasan_init_slab_obj(s, object);
	if (IS_ENABLED(CONFIG_KASAN) && !s->ctor)
		return;
	kasan_unpoison_new_object(s, object);
	s->ctor(object);
	kasan_poison_new_object(s, object);
}

u64 ironheap_random(void)
{
	return get_random_u64();
}
