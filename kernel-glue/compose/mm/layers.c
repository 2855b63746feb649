// SPDX-License-Identifier: GPL-2.0
/* The configured layers, in the order in which they start. */

#include "core/hooks.h"

const struct ironheap_layer *const ironheap_layers[] = {
#ifdef CONFIG_IRONHEAP_SPATIAL
	/* First, as every cache needs its say. It also knows best what a fault beside a slab is. */
	&spatial_layer,
#endif
#ifdef CONFIG_IRONHEAP_KSMAP
	/* Before the rest, which keep their metadata in its memory. */
	&ksmap_layer,
#endif
#ifdef CONFIG_IRONHEAP_TEMPORAL
	&temporal_layer,
#endif
#ifdef CONFIG_IRONHEAP_RERAND
	&rerand_layer,
#endif
	NULL
};
