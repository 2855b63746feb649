/* SPDX-License-Identifier: GPL-2.0 */
/* What the layer's C files share. */
#ifndef MM_IRONHEAP_KSMAP_INTERNAL_H
#define MM_IRONHEAP_KSMAP_INTERNAL_H

#include <linux/ksmap_hooks.h>

#include "../core/internal.h"
#include "glue.h"

/* From an address in the read-only mapping to the same byte in the writable one. */
#define TO_WRITABLE	(KSMAP_WRITE_MAP - KSMAP_READ_MAP)

/* Ends the task, which has been reported, unless Rust has @done what its caller cannot do without. */
static __always_inline void must(bool done)
{
	if (unlikely(!done))
		ironheap_ksmap_oops();
}

/* caches.c. For an object that Rust has made: whether its cgroup can afford it. */
bool ksmap_admit(struct kmem_cache *s, gfp_t gfp, void *object);
/* Before such an object is freed, as the gate would have to be shut for this. */
void ksmap_uncharge_early(struct kmem_cache *s, const void *object);
void ksmap_shrink_caches(void);

/* cred.c. The random words that logic/secrets.rs is made of. */
extern unsigned long ksmap_secrets[3];

/* fault.c */
bool ksmap_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address);

/* gate.c */
void ksmap_start_gate(enum ironheap_ksmap_gate chosen);
void ksmap_finish_gate(void);
pteval_t ksmap_writable_bits(void);
void ksmap_abandon_window(void);

/* groups.c */
void ksmap_adopt_groups(void);

/* mapping.c */
bool ksmap_reserve_addresses(void);
pud_t *ksmap_hide_writable(void);

/* record.c */
extern struct kmem_cache *ksmap_record_cache, *ksmap_contexts_cache;
void ksmap_make_record_caches(void);

/* sysfs.c */
int ksmap_create_files(struct kobject *dir);

#endif /* MM_IRONHEAP_KSMAP_INTERNAL_H */
