/* SPDX-License-Identifier: GPL-2.0 */
/* What Rust uses of the protected domain's shims. rust.h has the other direction. */
#ifndef MM_IRONHEAP_DOMAIN_GLUE_H
#define MM_IRONHEAP_DOMAIN_GLUE_H

/* As in <linux/ksmap_map.h> and <linux/ksmap_cred.h>, which boot.c asserts. */
static const unsigned long IRONHEAP_VIEW = 0xfffffe8000000000UL;
#define IRONHEAP_MAP_SHIFT	37
#define IRONHEAP_RECORD_SIZE	2048

/* How many caches hold group lists. */
#define IRONHEAP_GROUP_SIZES	8

/* 2 MiB that have left the direct map: one run of pages, or else page tables for single ones. */
struct ironheap_fresh_block {
	struct page *run;
	void *view_table;
	void *alias_table;
};

enum ironheap_waiter {
	IRONHEAP_GUARDED_SLABS,
	IRONHEAP_PROTECTED_SLABS,
	IRONHEAP_DEAD_CREDS,
	IRONHEAP_WAITERS,
};

enum ironheap_access {
	IRONHEAP_READ,
	IRONHEAP_WRITE,
	IRONHEAP_USER_COPY,
};

/* mapping.c */
bool ironheap_take_block(struct ironheap_fresh_block *block, bool readable, gfp_t gfp);
void ironheap_return_block(struct ironheap_fresh_block *block);
bool ironheap_make_tables(unsigned long view, bool for_one_page, gfp_t gfp);
void ironheap_map_block(struct ironheap_fresh_block *block, unsigned long view, bool readable);
void ironheap_map_page_again(unsigned long view, unsigned long second_view);

/* sync.c */
unsigned long ironheap_interrupts_off(void);
void ironheap_interrupts_restore(unsigned long flags);
void ironheap_start_domain_grace_period(enum ironheap_waiter waiter);
void ironheap_want_top_up(void);

/* caches.c */
bool ksmap_protects(const struct kmem_cache *s);
bool ironheap_wipes_on_free(void);
void ironheap_protected_freed(struct kmem_cache *s, void *object, void *extension, size_t index);

/* cred.c */
void ironheap_release_cred(void *tail);

/* fault.c */
unsigned long ironheap_outside_caller(void);
void ironheap_oops(void);

#endif /* MM_IRONHEAP_DOMAIN_GLUE_H */
