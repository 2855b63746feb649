/* SPDX-License-Identifier: GPL-2.0 */
/* What the spatial layer's C files share. */
#ifndef MM_IRONHEAP_SPATIAL_INTERNAL_H
#define MM_IRONHEAP_SPATIAL_INTERNAL_H

#include "../core/internal.h"
#include "glue.h"

/* cells.c */
size_t spatial_table_bytes(void);

/* fault.c */
bool spatial_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address);

/* files.c */
int spatial_create_files(struct kobject *dir);

/* types.c */
bool spatial_has_known_types(unsigned int partition);

#endif /* MM_IRONHEAP_SPATIAL_INTERNAL_H */
