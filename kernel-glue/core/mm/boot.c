// SPDX-License-Identifier: GPL-2.0
/* The start of the allocator and of its layers. */

#include <linux/init.h>
#include <linux/mm.h>

#include "internal.h"

void __init kmem_cache_init(void)
{
	struct ironheap_machine machine = {
		.direct_map = PAGE_OFFSET,
		.frames = ironheap_possible_frames(),
		.cpus = nr_cpu_ids,
		.nodes = nr_node_ids,
		.max_slab_order = PAGE_ALLOC_COSTLY_ORDER,
	};

	/* Guard pages leave few blocks of a higher order. */
	if (debug_guardpage_minorder())
		machine.max_slab_order = 0;
	for_each_layer(layer) {
		if (layer->plan)
			layer->plan(&machine);
	}
	if (!ironheap_start(&machine, GFP_NOWAIT))
		panic("Ironheap has no memory for its first metadata\n");
	for_each_layer(layer) {
		if (layer->start)
			layer->start(&machine);
	}
	if (IS_ENABLED(CONFIG_IRONHEAP_WINDOWS))
		ironheap_drop_unclaimed_windows();
	ironheap_write_facts();

	slab_state = PARTIAL;
	setup_kmalloc_cache_index_table();
	create_kmalloc_caches();
	ironheap_watch_hotplug();

	pr_info("Ironheap slab allocator: %u CPUs, %u nodes, on_violation=%s\n",
		nr_cpu_ids, nr_node_ids, ironheap_response_name());
}

void __init kmem_cache_init_late(void)
{
	/* With sysfs, FULL says that each cache has its folder there. */
	if (!IS_ENABLED(CONFIG_SYSFS))
		slab_state = FULL;
}
