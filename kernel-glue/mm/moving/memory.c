// SPDX-License-Identifier: GPL-2.0
/* Records, pages and counters for the mover. */

#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "moving.h"

/* A move that has no memory is tried again soon, so it is not worth an OOM kill. */
#define GFP_MOVER	(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* Such a size is aligned to itself. */
void *ironheap_keep(size_t bytes)
{
	return kmalloc(roundup_pow_of_two(bytes), GFP_MOVER);
}

/* It stays in the direct map and has no type, so the temporal layer scans a stack on it. */
unsigned long ironheap_new_region_page(void)
{
	struct page *page = alloc_page(GFP_MOVER | __GFP_ZERO);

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
	return (__force unsigned long)__alloc_percpu_gfp(2 * sizeof(long), 2 * sizeof(long),
							 GFP_KERNEL | __GFP_NOWARN);
}

unsigned long ironheap_sum_counters(unsigned long counters, size_t offset)
{
	unsigned long __percpu *counter = (__force unsigned long __percpu *)(counters + offset);
	unsigned long sum = 0;
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(counter, cpu));
	/* The next sum must be read after this one. */
	smp_rmb();
	return sum;
}
