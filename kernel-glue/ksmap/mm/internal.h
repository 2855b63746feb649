/* SPDX-License-Identifier: GPL-2.0 */
/* What the layer's C files share. */
#ifndef MM_IRONHEAP_KSMAP_INTERNAL_H
#define MM_IRONHEAP_KSMAP_INTERNAL_H

#include <linux/ksmap_hooks.h>

#include "../core/internal.h"
#include "glue.h"

/* From an address in the read-only mapping to the same byte in the writable one. */
#define TO_WRITABLE	(KSMAP_WRITE_MAP - KSMAP_READ_MAP)

/* fault.c */
bool ksmap_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address);

/* groups.c */
void ksmap_adopt_groups(void);

/* mapping.c */
bool ksmap_reserve_addresses(void);

/* sysfs.c */
int ksmap_create_files(struct kobject *dir);

#endif /* MM_IRONHEAP_KSMAP_INTERNAL_H */
