// SPDX-License-Identifier: GPL-2.0
/* Which frames a scan reads: the RAM at boot, and what comes and goes later. */

#include <linux/ioport.h>
#include <linux/memblock.h>
#include <linux/memory.h>
#include <linux/memory_hotplug.h>

#include "internal.h"

static int __init add_online_sections(unsigned long pfn, unsigned long pages, void *unused)
{
	for (unsigned long end = pfn + pages, next; pfn < end; pfn = next) {
		next = min(end, ALIGN(pfn + 1, PAGES_PER_SECTION));
		if (online_section_nr(pfn_to_section_nr(pfn)) &&
		    !ironheap_add_ram(pfn, next - pfn, GFP_KERNEL))
			return -ENOMEM;
	}
	return 0;
}

#ifdef CONFIG_MEMORY_HOTPLUG
static int memory_changes(struct notifier_block *self, unsigned long action, void *data)
{
	struct memory_notify *range = data;
	/* A block's struct pages may lie at its start, before the range. */
	unsigned long first = ALIGN_DOWN(range->start_pfn, PHYS_PFN(memory_block_size_bytes()));
	unsigned long pages = range->start_pfn + range->nr_pages - first;

	/* By MEM_ONLINE, the pages may hold pointers already. */
	if (action == MEM_GOING_ONLINE && !ironheap_add_ram(first, pages, GFP_KERNEL))
		return notifier_from_errno(-ENOMEM);
	if (action == MEM_CANCEL_ONLINE || action == MEM_OFFLINE)
		ironheap_remove_ram(first, pages);
	return NOTIFY_OK;
}
#endif

int __init temporal_watch_ram(void)
{
#ifdef CONFIG_MEMORY_HOTPLUG
	hotplug_memory_notifier(memory_changes, SLAB_CALLBACK_PRI);
#endif
	return walk_system_ram_range(0, max_pfn, NULL, add_online_sections);
}
