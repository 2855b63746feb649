/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How the type of an allocation reaches the spatial layer, and where Linux calls into it.
 * Nearly every file includes this one.
 *
 * The macros of kmalloc() and its family work out a partition where they are used, and put
 * its number into the top bits of the flags. So it passes through any wrapper unchanged.
 */
#ifndef _LINUX_IRONHEAP_SPATIAL_H
#define _LINUX_IRONHEAP_SPATIAL_H

#include <linux/compiler.h>
#include <linux/types.h>

#ifdef CONFIG_IRONHEAP_SPATIAL

/* For a cache whose callers each ask for a size of their own, as those of kmalloc() do. */
#define SLAB_ANY_SIZE	__SLAB_FLAG_BIT(_SLAB_ANY_SIZE)

#define SPATIAL_GFP_SHIFT	26
#define SPATIAL_PARTITIONS	64
#define SPATIAL_GFP_NUMBER	((__force gfp_t)(31u << SPATIAL_GFP_SHIFT))

/* The object follows a header of pointers. Such objects have the upper half of the partitions. */
#define __GFP_AFTER_HEADER	((__force gfp_t)(32u << SPATIAL_GFP_SHIFT))
#define GFP_PARTITION_MASK	(SPATIAL_GFP_NUMBER | __GFP_AFTER_HEADER)

/*
 * Each kind has partitions of its own: the first, and the logarithm of how many. Partition 0
 * is for callers that use no macro. The most go to the kind that most objects are of.
 */
#define SPATIAL_KIND(...)		__VA_ARGS__
#ifdef CONFIG_IRONHEAP_SPATIAL_TYPES
#define SPATIAL_FIXED_POINTERS		SPATIAL_KIND(16, 4)
#define SPATIAL_FIXED_UNTYPED		SPATIAL_KIND(2, 1)
#else
#define SPATIAL_FIXED_POINTERS		SPATIAL_KIND(2, 1)
#define SPATIAL_FIXED_UNTYPED		SPATIAL_KIND(16, 4)
#endif
#define SPATIAL_FIXED_DATA		SPATIAL_KIND(8, 1)
#define SPATIAL_VARIABLE_POINTERS	SPATIAL_KIND(12, 2)
#define SPATIAL_VARIABLE_DATA		SPATIAL_KIND(10, 1)
#define SPATIAL_VARIABLE_UNTYPED	SPATIAL_KIND(4, 2)

/* In a token, which is otherwise a hash of the type's name. A token of 0 is no type. */
#define SPATIAL_HAS_POINTERS	(1ULL << 63)

extern u64 spatial_secret;

/* By multiply-shift hashing, so that any two names meet by chance alone. */
static __always_inline gfp_t __gfp_among(u32 name, unsigned int first, unsigned int bits)
{
	/* An x86 instruction holds no larger factor. */
	u64 product = spatial_secret * (name >> 1);

	return (__force gfp_t)((first | (u32)(product >> (64 - bits))) << SPATIAL_GFP_SHIFT);
}

/* All but @gfp are constants. Without a type, what an outer wrapper has found stands. */
static __always_inline gfp_t __gfp_for(gfp_t gfp, u64 token, bool is_fixed, u32 site)
{
	if (!token && (gfp & SPATIAL_GFP_NUMBER))
		return gfp;
	gfp &= ~SPATIAL_GFP_NUMBER;
	if (!token)
		return gfp | (is_fixed ? __gfp_among(site, SPATIAL_FIXED_UNTYPED) :
					 __gfp_among(site, SPATIAL_VARIABLE_UNTYPED));
	if (token & SPATIAL_HAS_POINTERS)
		return gfp | (is_fixed ? __gfp_among(token, SPATIAL_FIXED_POINTERS) :
					 __gfp_among(token, SPATIAL_VARIABLE_POINTERS));
	return gfp | (is_fixed ? __gfp_among(token, SPATIAL_FIXED_DATA) :
				 __gfp_among(token, SPATIAL_VARIABLE_DATA));
}

/*
 * The compiler of a module need not be that of the kernel. Where Clang finds no type, it
 * says so only after it has optimised, and would leave the code for every kind behind.
 */
#if defined(CONFIG_IRONHEAP_SPATIAL_TYPES) && __has_builtin(__builtin_infer_alloc_token)
#define __token_of(size)								\
	__builtin_choose_expr(__builtin_constant_p(__builtin_infer_alloc_token(size)),	\
			      __builtin_infer_alloc_token(size), 0)
#else
#define __token_of(...)	0
#endif

#define __this_site	((u32)(__LINE__ + (sizeof(__FILE__) << 16)) * 0x9e3779b1u)

/* @gfp for an allocation of @size, which is not evaluated. */
#define gfp_for(gfp, size) \
	__gfp_for(gfp, __token_of(size), __builtin_constant_p(size), __this_site)

/* Callers pass the two in either order. */
#define gfp_for_array(gfp, n, size)					\
	__gfp_for(gfp, __token_of(size) ? __token_of(size) : __token_of(n),	\
		  __builtin_constant_p(n) && __builtin_constant_p(size), __this_site)

/* For text, or other bytes that hold no pointer. */
#define gfp_for_bytes(gfp)	__gfp_for(gfp, __this_site | 1, false, 0)

/* __gfp_for(), for Rust. */
gfp_t spatial_gfp_for(gfp_t gfp, u64 token, bool is_fixed);

/*
 * The size to choose a slot by. A canary that is shorter than a word is easily guessed or
 * stepped over. Above 192 bytes, few sizes leave so little that they need a larger slot.
 */
static __always_inline size_t spatial_slot_size(size_t size)
{
	return size > 192 && size < 4096 && size % 8 ? size + 8 : size;
}

/* krealloc() has left @object where it was. */
void spatial_resized(const void *object, size_t size);

/* Sleeps until no CPU can reach a released slab's pages by its alias. */
void spatial_flush_aliases(void);

#else

#define SLAB_ANY_SIZE			__SLAB_FLAG_UNUSED
#define __GFP_AFTER_HEADER		((__force gfp_t)0)
#define GFP_PARTITION_MASK		((__force gfp_t)0)
#define gfp_for(gfp, ...)		(gfp)
#define gfp_for_array(gfp, ...)		(gfp)
#define gfp_for_bytes(gfp)		(gfp)
#define spatial_slot_size(size)		(size)

static inline void spatial_resized(const void *object, size_t size) { }
static inline void spatial_flush_aliases(void) { }

#endif /* CONFIG_IRONHEAP_SPATIAL */
#endif /* _LINUX_IRONHEAP_SPATIAL_H */
