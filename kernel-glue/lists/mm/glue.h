/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every function of the lists that crosses between C and Rust. Those that other code
 * calls are declared in <linux/ilist_magazines.h>, which bindgen reads through this file.
 */
#ifndef MM_IRONHEAP_LISTS_GLUE_H
#define MM_IRONHEAP_LISTS_GLUE_H

#include <linux/ilist_magazines.h>
#include <linux/types.h>

/* All but the first count magazines. They are exact only while no list changes. */
struct ironheap_lists_usage {
	unsigned long pages;
	unsigned long magazines;
	unsigned long listed;
	unsigned long reserved;
	unsigned long retired;
};

/* Defined in C: shims.c */
void ironheap_lists_start_grace_period(void);
void ironheap_lists_show_to_kmemleak(const void *pages, size_t bytes, gfp_t gfp);
void ironheap_lists_hide_from_kmemleak(const void *pages);

/* Defined in Rust, and described there: compose/lists/ */
bool ironheap_lists_start(gfp_t gfp);
void ironheap_lists_grace_period_ended(void);
void ironheap_lists_get_usage(struct ironheap_lists_usage *usage);

#endif /* MM_IRONHEAP_LISTS_GLUE_H */
