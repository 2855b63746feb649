// SPDX-License-Identifier: GPL-2.0
/* What a scan does for the freed objects that lie in no slab. */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/kfence.h>

#include "internal.h"
#include "outsiders.h"

/* All that has been freed so far becomes a candidate. It may sleep, and allocates nothing. */
void ironheap_mark_outsiders(const void *targets)
{
	temporal_mark_areas(targets);
	if (IS_ENABLED(CONFIG_KFENCE))
		temporal_mark_samples(targets);
}

/* For a word that the scan has read. Other CPUs may be stopped anywhere, so it takes no lock. */
void ironheap_note_outsider(unsigned long address, unsigned long source_pfn)
{
	if (IS_ENABLED(CONFIG_KFENCE) && is_kfence_address((void *)address))
		temporal_note_sample(address);
	else
		temporal_note_area(address, source_pfn);
}

/* Releases the candidates that nobody has noted. It may sleep. */
void ironheap_sweep_outsiders(void)
{
	temporal_sweep_areas();
	if (IS_ENABLED(CONFIG_KFENCE))
		temporal_sweep_samples();
}

/* Samples do not count, as nothing else could use KFENCE's pool. */
size_t ironheap_outsider_bytes(void)
{
	return temporal_area_bytes();
}
EXPORT_SYMBOL_IF_KUNIT(ironheap_outsider_bytes);
