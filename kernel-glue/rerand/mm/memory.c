// SPDX-License-Identifier: GPL-2.0
/* Pages and counters for the mover. */

#include <linux/kmemleak.h>
#include <linux/mm.h>
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/set_memory.h>
#include <linux/vmalloc.h>

#include "glue.h"

/* It stays in the direct map and has no type, so a scan of memory covers a stack on it. */
unsigned long rerand_alloc_page(gfp_t gfp)
{
	struct page *page = alloc_page(gfp | __GFP_ZERO);

	return page ? page_to_pfn(page) : 0;
}

void rerand_free_page(unsigned long pfn)
{
	__free_page(pfn_to_page(pfn));
}

unsigned long rerand_code_frame(unsigned long load_address)
{
	return vmalloc_to_pfn((void *)load_address);
}

bool rerand_set_nx(unsigned long load_address, size_t pages)
{
	return !set_memory_nx(load_address, pages);
}

unsigned long rerand_alloc_counters(void)
{
	void __percpu *counters = __alloc_percpu_gfp(2 * sizeof(long), 2 * sizeof(long),
						     GFP_KERNEL | __GFP_NOWARN);

	/* Only pages that it does not scan point at them, so it must forget them. */
	kmemleak_free_percpu(counters);
	return (__force unsigned long)counters;
}

unsigned long rerand_sum_counters(unsigned long counters, size_t offset)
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
