/* SPDX-License-Identifier: GPL-2.0 */
/* The layer's part in the allocator. core/hooks.h describes each hook. */
#ifndef MM_IRONHEAP_RERAND_HOOKS_H
#define MM_IRONHEAP_RERAND_HOOKS_H

#include <linux/ironheap_rerand.h>

extern const struct ironheap_layer rerand_layer;

#define hook_load_address hook_load_address
static inline unsigned long hook_load_address(unsigned long address)
{
	return rerand_unalias(address);
}

#endif /* MM_IRONHEAP_RERAND_HOOKS_H */
