// SPDX-License-Identifier: GPL-2.0
/* Caches with SLAB_KSMAP. Of the kernel's hooks, only failslab, memcg and kmemleak apply. */

#include <linux/export.h>
#include <linux/fault-inject.h>
#include <linux/kmemleak.h>
#include <linux/sched/mm.h>

#include "../../internal.h"
#include "../internal.h"

#define LARGEST_OBJECT SZ_512K

char ksmap_caches[KSMAP_CACHES][KSMAP_CACHE_BYTES] __aligned(sizeof(long));
static DECLARE_BITMAP(in_use, KSMAP_CACHES);

struct kmem_cache *ksmap_alloc_kmem_cache(void)
{
	for (unsigned int i = 0; i < KSMAP_CACHES; i++) {
		if (!test_and_set_bit_lock(i, in_use))
			return memset(ksmap_caches[i], 0, KSMAP_CACHE_BYTES);
	}
	pr_err("Ironheap has room for only %d protected caches\n", KSMAP_CACHES);
	return NULL;
}

void ksmap_free_kmem_cache(struct kmem_cache *s)
{
	clear_bit_unlock(((char *)s - ksmap_caches[0]) / KSMAP_CACHE_BYTES, in_use);
}

/* The same is refused while the layer is off, so that what works there works everywhere. */
int ksmap_check_spec(struct ironheap_cache_spec *spec, slab_flags_t flags)
{
	const char *mistake = NULL;

	if (!(flags & SLAB_KSMAP))
		mistake = flags & SLAB_KSMAP_HIDDEN ? "SLAB_KSMAP_HIDDEN without SLAB_KSMAP" : NULL;
	else if (spec->has_constructor)
		mistake = "SLAB_KSMAP with a constructor";
	else if (spec->user_size)
		mistake = "SLAB_KSMAP with a usercopy window";
	else if (spec->typesafe_by_rcu)
		mistake = "SLAB_KSMAP with SLAB_TYPESAFE_BY_RCU";
	else if (flags & (SLAB_CACHE_DMA | SLAB_CACHE_DMA32))
		mistake = "SLAB_KSMAP with a DMA flag";
	else if (max(spec->size, spec->align) > LARGEST_OBJECT)
		mistake = "SLAB_KSMAP with objects above 512 KiB";
	if (mistake) {
		pr_err("Ironheap refuses cache %s: %s\n", spec->name, mistake);
		return -EINVAL;
	}

	spec->hidden = flags & SLAB_KSMAP_HIDDEN;
	if (is_protected(spec->owner))
		spec->watch_frees = IS_ENABLED(CONFIG_DEBUG_KMEMLEAK) || ironheap_wipes_on_free();
	return 0;
}

bool ksmap_protects(const struct kmem_cache *s)
{
	return is_protected(s);
}
EXPORT_SYMBOL_GPL(ksmap_protects);

static bool charge(struct kmem_cache *s, gfp_t gfp, void *object)
{
#ifdef CONFIG_MEMCG
	size_t words = sizeof(struct slabobj_ext) / sizeof(long);
	int err;

	if (!must_charge(s, gfp))
		return true;
	err = memcg_slab_charge(s, gfp, object);
	if (err == -ENOENT && ironheap_extend_slab(object, words, gfp))
		err = memcg_slab_charge(s, gfp, object);
	return !err;
#else
	return true;
#endif
}

void *ksmap_cache_alloc(struct kmem_cache *s, gfp_t gfp)
{
	void *object;

	might_alloc(gfp & gfp_allowed_mask);
	if (should_failslab(s, gfp & gfp_allowed_mask))
		return NULL;
	object = ironheap_protected_alloc(s, gfp);
	if (!object)
		return NULL;
	/* Scanned for pointers, but never reported: the graveyard's links are not scanned. */
	if (!(s->flags & SLAB_KSMAP_HIDDEN))
		kmemleak_alloc(object, s->object_size, 0, gfp & gfp_allowed_mask);
	if (charge(s, gfp, object))
		return object;
	ironheap_protected_free(s, object, true, _THIS_IP_);
	return NULL;
}

void ksmap_cache_free(struct kmem_cache *s, void *object, unsigned long caller)
{
	ironheap_protected_free(s, object, false, caller);
}

void ksmap_cache_free_bulk(struct kmem_cache *s, size_t count, void **objects,
			   unsigned long caller)
{
	for (size_t i = 0; i < count; i++)
		ksmap_cache_free(s, objects[i], caller);
}

int ksmap_cache_alloc_bulk(struct kmem_cache *s, gfp_t gfp, size_t count, void **objects)
{
	for (size_t i = 0; i < count; i++) {
		objects[i] = ksmap_cache_alloc(s, gfp);
		if (!objects[i]) {
			ksmap_cache_free_bulk(s, i, objects, _THIS_IP_);
			return 0;
		}
	}
	return count;
}

bool ironheap_wipes_on_free(void)
{
	return want_init_on_free();
}

void ironheap_protected_freed(struct kmem_cache *s, void *object, void *extension, size_t index)
{
#ifdef CONFIG_MEMCG
	struct slabobj_ext *ext = extension;

	if (ext && ext[index].objcg)
		memcg_slab_uncharge(s, 0, &ext[index]);
#endif
	if (!(s->flags & SLAB_KSMAP_HIDDEN))
		kmemleak_free(object);
}

int ksmap_write(struct kmem_cache *s, const void *to, const void *from, size_t size)
{
	if (is_protected(s))
		return ironheap_protected_copy(s, to, from, size, true, _RET_IP_) ? 0 : -EFAULT;
	memcpy((void *)to, from, size);
	return 0;
}
EXPORT_SYMBOL_GPL(ksmap_write);

int ksmap_read(struct kmem_cache *s, void *to, const void *from, size_t size)
{
	if (is_protected(s))
		return ironheap_protected_copy(s, from, to, size, false, _RET_IP_) ? 0 : -EFAULT;
	memcpy(to, from, size);
	return 0;
}
EXPORT_SYMBOL_GPL(ksmap_read);
