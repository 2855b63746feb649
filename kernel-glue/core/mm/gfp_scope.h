/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MM_IRONHEAP_CORE_GFP_SCOPE_H
#define MM_IRONHEAP_CORE_GFP_SCOPE_H

#include <linux/sched/mm.h>

/*
 * Linux allocates page tables with GFP_KERNEL. Until memalloc_flags_restore(), they get no
 * more than @gfp allows. Nor any less: without __GFP_FS, they would never call the OOM killer.
 */
static inline unsigned int ironheap_limit_reclaim_to(gfp_t gfp)
{
	return memalloc_flags_save((gfp & __GFP_IO ? 0 : PF_MEMALLOC_NOIO) |
				   (gfp & __GFP_FS ? 0 : PF_MEMALLOC_NOFS));
}

#endif /* MM_IRONHEAP_CORE_GFP_SCOPE_H */
