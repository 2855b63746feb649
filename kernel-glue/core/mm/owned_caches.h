/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MM_IRONHEAP_CORE_OWNED_CACHES_H
#define MM_IRONHEAP_CORE_OWNED_CACHES_H

/* Waits until each cache that has lost its last owner is destroyed. */
void ironheap_flush_dropped_caches(void);

#endif /* MM_IRONHEAP_CORE_OWNED_CACHES_H */
