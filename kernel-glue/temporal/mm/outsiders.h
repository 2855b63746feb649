/* SPDX-License-Identifier: GPL-2.0 */
/* The objects that lie in no slab: kvmalloc()'s areas, and KFENCE's samples. */
#ifndef MM_IRONHEAP_TEMPORAL_OUTSIDERS_H
#define MM_IRONHEAP_TEMPORAL_OUTSIDERS_H

#include <linux/types.h>

/* areas.c. outsiders.c describes the steps of a scan. */
void temporal_mark_areas(const void *targets);
void temporal_note_area(unsigned long address, unsigned long source_pfn);
void temporal_sweep_areas(void);
size_t temporal_area_bytes(void);

/* samples.c; without KFENCE, their calls are dead code. */
void temporal_mark_samples(const void *targets);
void temporal_note_sample(unsigned long address);
void temporal_sweep_samples(void);

#endif /* MM_IRONHEAP_TEMPORAL_OUTSIDERS_H */
