// SPDX-License-Identifier: GPL-2.0
/* Starting the lists, their grace periods, kmemleak, and failures on demand. */

#include <linux/fault-inject.h>
#include <linux/gfp.h>
#include <linux/ilist.h>
#include <linux/init.h>
#include <linux/kmemleak.h>
#include <linux/panic.h>
#include <linux/printk.h>
#include <linux/rcupdate.h>

#include "glue.h"

static int __init start(void)
{
	if (!ironheap_lists_start(GFP_KERNEL))
		panic("Ironheap has no memory for its lists");
	pr_info("Ironheap keeps lists in magazines\n");
	return 0;
}
early_initcall(start);

static void grace_period_ended(struct rcu_head *head)
{
	ironheap_lists_grace_period_ended();
}

void ironheap_lists_start_grace_period(void)
{
	static struct rcu_head head;

	call_rcu_hurry(&head, grace_period_ended);
}

/* A magazine may hold the only pointer to an entry. */
void ironheap_lists_show_to_kmemleak(const void *pages, size_t bytes, gfp_t gfp)
{
	kmemleak_alloc(pages, bytes, 0, gfp);
}

void ironheap_lists_hide_from_kmemleak(const void *pages)
{
	kmemleak_free(pages);
}

#ifdef CONFIG_FAULT_INJECTION
static DECLARE_FAULT_ATTR(fail_ilist);

bool ilist_should_fail(gfp_t gfp)
{
	return !(gfp & __GFP_NOFAIL) && should_fail(&fail_ilist, 1);
}
EXPORT_SYMBOL_GPL(ilist_should_fail);

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
static int __init offer_failures(void)
{
	fault_create_debugfs_attr("fail_ilist", NULL, &fail_ilist);
	return 0;
}
late_initcall(offer_failures);
#endif
#endif
