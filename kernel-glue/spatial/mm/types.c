// SPDX-License-Identifier: GPL-2.0
/* The other side of <linux/ironheap_spatial.h>: the secret, and what is not inline. */

#include <linux/export.h>

#include "internal.h"

static_assert(___GFP_LAST_BIT <= SPATIAL_GFP_SHIFT);
static_assert((u64)SPATIAL_PARTITIONS << SPATIAL_GFP_SHIFT == BIT_ULL(BITS_PER_TYPE(gfp_t)));

u64 spatial_secret __ro_after_init;
EXPORT_SYMBOL(spatial_secret);

gfp_t spatial_gfp_for(gfp_t gfp, u64 token, bool is_fixed)
{
	return __gfp_for(gfp, token, is_fixed, 0);
}
EXPORT_SYMBOL(spatial_gfp_for);

static bool is_among(unsigned int number, unsigned int first, unsigned int bits)
{
	return number >> bits == first >> bits;
}

bool spatial_has_known_types(unsigned int partition)
{
	unsigned int number = partition % (SPATIAL_PARTITIONS / 2);

	return is_among(number, SPATIAL_FIXED_POINTERS) || is_among(number, SPATIAL_FIXED_DATA) ||
	       is_among(number, SPATIAL_VARIABLE_POINTERS) ||
	       is_among(number, SPATIAL_VARIABLE_DATA);
}

void spatial_resized(const void *object, size_t size)
{
	if (hook_bounds_objects())
		ironheap_resize(object, size);
}
