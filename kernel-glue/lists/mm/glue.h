/* SPDX-License-Identifier: GPL-2.0 */
/* What Rust and the shims of the lists use of each other, beside <linux/ilist.h>. */
#ifndef MM_IRONHEAP_LISTS_GLUE_H
#define MM_IRONHEAP_LISTS_GLUE_H

#include <linux/types.h>

/* All but the first count magazines. They are exact only while no list changes. */
struct ilist_usage {
	unsigned long pages;
	unsigned long magazines;
	unsigned long listed;
	unsigned long reserved;
	unsigned long retired;
};

/* shims.c */
void ilist_start_grace_period(void);
void ilist_show_to_kmemleak(const void *pages, size_t bytes, gfp_t gfp);
void ilist_hide_from_kmemleak(const void *pages);

#ifndef __BINDGEN__
/* linux/lists.rs */
bool ilist_start(gfp_t gfp);
void ilist_grace_period_ended(void);
void ilist_get_usage(struct ilist_usage *usage);
#endif

#endif /* MM_IRONHEAP_LISTS_GLUE_H */
