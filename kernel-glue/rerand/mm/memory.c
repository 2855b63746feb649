// SPDX-License-Identifier: GPL-2.0
/* Pages and counters for the mover. */

#include <linux/kmemleak.h>
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/vmalloc.h>

#include "moving.h"

/* It stays in the direct map and has no type, so the temporal layer scans a stack on it. */
unsigned long ironheap_new_region_page(gfp_t gfp)
{
	struct page *page = alloc_page(gfp | __GFP_ZERO);

	return page ? page_to_pfn(page) : 0;
}

void ironheap_free_region_page(unsigned long pfn)
{
	__free_page(pfn_to_page(pfn));
}

unsigned long ironheap_code_frame(unsigned long home)
{
	return vmalloc_to_pfn((void *)home);
}

unsigned long ironheap_new_counters(void)
{
	void __percpu *counters = __alloc_percpu_gfp(2 * sizeof(long), 2 * sizeof(long),
						     GFP_KERNEL | __GFP_NOWARN);

	/* Only pages that it does not scan point at them, so it must forget them. */
	kmemleak_free_percpu(counters);
	return (__force unsigned long)counters;
}

unsigned long ironheap_sum_counters(unsigned long counters, size_t offset)
{
	unsigned long __percpu *counter = (__force unsigned long __percpu *)(counters + offset);
	unsigned long sum = 0;
	unsigned int cpu;

	cond_resched();
	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(counter, cpu));
	/* The next sum must be read after this one. */
	smp_rmb();
	return sum;
}
