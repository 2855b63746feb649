/* SPDX-License-Identifier: GPL-2.0 */
/* The layer's part in the allocator. core/hooks.h describes each hook. */
#ifndef MM_IRONHEAP_RERAND_HOOKS_H
#define MM_IRONHEAP_RERAND_HOOKS_H

extern const struct ironheap_layer rerand_layer;

#endif /* MM_IRONHEAP_RERAND_HOOKS_H */
