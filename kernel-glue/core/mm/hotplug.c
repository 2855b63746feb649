// SPDX-License-Identifier: GPL-2.0
/* CPUs and memory that come and go. */

#include <linux/cpu.h>
#include <linux/memblock.h>
#include <linux/memory.h>

#include "internal.h"

/*
 * The frame table's root takes 8 bytes for each GiB. Memory can be added at
 * addresses that the firmware never announced, so leave room up to here.
 */
#define HOTPLUG_REACH	SZ_64T

unsigned long __init ironheap_possible_frames(void)
{
	unsigned long frames = max_t(unsigned long, max_pfn, max_possible_pfn);

	if (IS_ENABLED(CONFIG_MEMORY_HOTPLUG))
		frames = max_t(unsigned long, frames,
			       PFN_UP(min_t(u64, PHYSMEM_END, HOTPLUG_REACH)));
	return frames;
}

static int cpu_dead(unsigned int cpu)
{
	struct kmem_cache *s;

	guard(mutex)(&slab_mutex);
	list_for_each_entry(s, &slab_caches, list)
		ironheap_cache_drain_dead_cpu(s, cpu);
	return 0;
}

static int memory_changes(struct notifier_block *self, unsigned long action,
			  void *data)
{
	struct memory_notify *range = data;
	struct kmem_cache *s;

	if (action == MEM_GOING_ONLINE &&
	    range->start_pfn + range->nr_pages > ironheap_frame_limit()) {
		pr_err("Ironheap cannot use memory above frame %#lx\n",
		       ironheap_frame_limit());
		return notifier_from_errno(-ERANGE);
	}
	if (action == MEM_GOING_OFFLINE) {
		guard(mutex)(&slab_mutex);
		list_for_each_entry(s, &slab_caches, list)
			ironheap_drain_and_shrink(s);
	}
	return NOTIFY_OK;
}

void __init ironheap_watch_hotplug(void)
{
	cpuhp_setup_state_nocalls(CPUHP_SLUB_DEAD, "mm/ironheap:dead", NULL,
				  cpu_dead);
	hotplug_memory_notifier(memory_changes, SLAB_CALLBACK_PRI);
}
