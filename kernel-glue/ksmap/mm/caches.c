// SPDX-License-Identifier: GPL-2.0
/* Caches with SLAB_KSMAP. Of the kernel's hooks, only failslab, memcg and kmemleak apply. */

#include <linux/cpu.h>
#include <linux/export.h>
#include <linux/fault-inject.h>
#include <linux/kmemleak.h>
#include <linux/sched/mm.h>

#include "../../internal.h"
#include "internal.h"

char ksmap_caches[IRONHEAP_KSMAP_CACHES][KSMAP_CACHE_BYTES] __aligned(sizeof(long));
static DECLARE_BITMAP(in_use, IRONHEAP_KSMAP_CACHES);

struct kmem_cache *ksmap_alloc_kmem_cache(void)
{
	for (unsigned int i = 0; i < IRONHEAP_KSMAP_CACHES; i++) {
		if (!test_and_set_bit_lock(i, in_use))
			return memset(ksmap_caches[i], 0, KSMAP_CACHE_BYTES);
	}
	pr_err("Ironheap has room for only %d protected caches\n", IRONHEAP_KSMAP_CACHES);
	return NULL;
}

void ksmap_free_kmem_cache(struct kmem_cache *s)
{
	clear_bit_unlock(((char *)s - ksmap_caches[0]) / KSMAP_CACHE_BYTES, in_use);
}

bool ksmap_has_hidden_caches(void)
{
	unsigned int i;

	for_each_set_bit(i, in_use, IRONHEAP_KSMAP_CACHES) {
		/* A cache that is being made has no objects yet. */
		if (data_race(((struct kmem_cache *)ksmap_caches[i])->flags) & SLAB_KSMAP_HIDDEN)
			return true;
	}
	return false;
}

void ksmap_shrink_caches(void)
{
	struct kmem_cache *s;

	guard(cpus_read_lock)();
	guard(mutex)(&slab_mutex);
	list_for_each_entry(s, &slab_caches, list) {
		if (hook_serves_cache(s))
			ironheap_drain_and_shrink(s);
	}
}

void ironheap_ksmap_log_refusal(const char *cache, const char *reason)
{
	pr_err("Ironheap refuses cache %s: %s\n", cache, reason);
}

bool ksmap_protects(const struct kmem_cache *s)
{
	return hook_serves_cache(s);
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

bool ksmap_admit(struct kmem_cache *s, gfp_t gfp, void *object)
{
	/* Scanned for pointers, but never reported: a handle is an offset. */
	if (!(s->flags & SLAB_KSMAP_HIDDEN))
		kmemleak_alloc(object, s->object_size, 0, gfp & gfp_allowed_mask);
	return charge(s, gfp, object);
}

void *ksmap_cache_alloc(struct kmem_cache *s, gfp_t gfp, unsigned long caller)
{
	void *object;

	might_alloc(gfp & gfp_allowed_mask);
	if (should_failslab(s, gfp & gfp_allowed_mask))
		return NULL;
	object = ironheap_protected_alloc(s, gfp, caller);
	if (!object || ksmap_admit(s, gfp, object))
		return object;
	ironheap_protected_free(s, object, true, _THIS_IP_);
	return NULL;
}

void ksmap_cache_free(struct kmem_cache *s, void *object, unsigned long caller)
{
	ironheap_protected_free(s, object, false, caller);
}

bool ironheap_ksmap_wipes_on_free(struct kmem_cache *s)
{
	return want_init_on_free() && !gives_zeros(s);
}

static void uncharge(struct kmem_cache *s, struct slabobj_ext *ext)
{
#ifdef CONFIG_MEMCG
	if (ext && ext->objcg) {
		bool was_open = ksmap_suspend_window();

		ironheap_uncharge(s, 0, ext);
		if (was_open)
			ksmap_resume_window();
	}
#endif
}

void ksmap_uncharge_early(struct kmem_cache *s, const void *object)
{
	if (memcg_kmem_online())
		uncharge(s, ironheap_extension_of(object, sizeof(struct slabobj_ext)).place);
}

void ironheap_protected_freed(struct kmem_cache *s, void *object, void *extension, size_t index)
{
	if (extension)
		uncharge(s, (struct slabobj_ext *)extension + index);
	if (IS_ENABLED(CONFIG_DEBUG_KMEMLEAK) && !(s->flags & SLAB_KSMAP_HIDDEN)) {
		bool was_open = ksmap_suspend_window();

		kmemleak_free(object);
		if (was_open)
			ksmap_resume_window();
	}
}

int ksmap_write(struct kmem_cache *s, const void *to, const void *from, size_t size)
{
	if (ksmap_protects(s))
		return ironheap_protected_copy(s, to, from, size, true, _RET_IP_) ? 0 : -EFAULT;
	memcpy((void *)to, from, size);
	return 0;
}
EXPORT_SYMBOL_GPL(ksmap_write);

int ksmap_read(struct kmem_cache *s, void *to, const void *from, size_t size)
{
	if (ksmap_protects(s))
		return ironheap_protected_copy(s, from, to, size, false, _RET_IP_) ? 0 : -EFAULT;
	memcpy(to, from, size);
	return 0;
}
EXPORT_SYMBOL_GPL(ksmap_read);
