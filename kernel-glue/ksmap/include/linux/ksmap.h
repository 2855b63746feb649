/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Caches whose objects a stray write cannot change.
 *
 * Make one with kmem_cache_create() and SLAB_KSMAP, and use kmem_cache_alloc()
 * and kmem_cache_free() as usual. Read an object directly, and write it only
 * with ksmap_write() or ksmap_set(). With SLAB_KSMAP_HIDDEN as well, read it
 * only with ksmap_read().
 *
 * Such a cache has no constructor, usercopy region, DMA flag or
 * SLAB_TYPESAFE_BY_RCU, and objects of at most 512 KiB. They are outside the
 * direct map: kfree(), ksize() and virt_to_page() do not take them.
 *
 * While the layer is off, the same calls work on an ordinary cache.
 */
#ifndef _LINUX_KSMAP_H
#define _LINUX_KSMAP_H

#include <linux/ksmap_map.h>
#include <linux/ksmap_rare.h>
#include <linux/slab.h>
#include <linux/string.h>

#ifdef CONFIG_IRONHEAP_KSMAP

#define SLAB_KSMAP		__SLAB_FLAG_BIT(_SLAB_KSMAP)
#define SLAB_KSMAP_HIDDEN	__SLAB_FLAG_BIT(_SLAB_KSMAP_HIDDEN)

bool ksmap_protects(const struct kmem_cache *s);
int ksmap_write(struct kmem_cache *s, const void *to, const void *from, size_t size);
int ksmap_read(struct kmem_cache *s, void *to, const void *from, size_t size);

#else

#define SLAB_KSMAP		__SLAB_FLAG_UNUSED
#define SLAB_KSMAP_HIDDEN	__SLAB_FLAG_UNUSED

/**
 * ksmap_protects - Whether a cache's objects lie in protected memory
 * @s: The cache
 */
static inline bool ksmap_protects(const struct kmem_cache *s)
{
	return false;
}

/**
 * ksmap_write - Copy into an object
 * @s: Its cache
 * @to: Where in the object
 * @from: Kernel memory that can be read directly, and does not overlap @to
 * @size: How many bytes
 *
 * It works in any context but NMI. It is not atomic: the caller keeps readers out.
 *
 * Return: 0, or -EFAULT after a report if the bytes are not in one live object of @s.
 */
static inline int ksmap_write(struct kmem_cache *s, const void *to, const void *from, size_t size)
{
	memcpy((void *)to, from, size);
	return 0;
}

/**
 * ksmap_read - Copy out of an object, which may be hidden
 * @s: Its cache
 * @to: Kernel memory that is not protected
 * @from: Where in the object
 * @size: How many bytes
 *
 * Return: As for ksmap_write().
 */
static inline int ksmap_read(struct kmem_cache *s, void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
	return 0;
}

#endif /* CONFIG_IRONHEAP_KSMAP */

/* ksmap_write() as an assignment: ksmap_set(cache, policy->mode, 0600). */
#define ksmap_set(s, place, value)					\
({									\
	typeof((void)0, (place)) __value = (value);			\
									\
	ksmap_write(s, &(place), &__value, sizeof(__value));		\
})

#endif /* _LINUX_KSMAP_H */
