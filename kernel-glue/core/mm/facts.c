// SPDX-License-Identifier: GPL-2.0
/*
 * What the scripts in scripts/ironheap/ read first, from a dump or a live kernel. Debuggers
 * cannot name Rust's generic types, so this has their offsets, in lines of GROUP.NAME=HEX.
 */

#include <linux/init.h>
#include <linux/mm.h>
#include <linux/stackdepot.h>

#include "internal.h"

/* Raise it with any change to what the scripts know by heart, such as a map's entries. */
#define FORMAT	1

char ironheap_facts[SZ_2K] __ro_after_init __visible;

void ironheap_note_fact(const char *group, const char *name, unsigned long value)
{
	size_t used = strlen(ironheap_facts), room = sizeof(ironheap_facts) - used;

	WARN_ON(snprintf(ironheap_facts + used, room, "%s.%s=%lx\n", group, name, value) >= room);
}

void __init ironheap_write_facts(void)
{
	ironheap_note_fact("facts", "format", FORMAT);
	ironheap_note_fact("direct_map", "start", PAGE_OFFSET);
#ifdef CONFIG_IRONHEAP_WINDOWS
	ironheap_note_fact("windows", "start", ironheap_windows.start);
	ironheap_note_fact("windows", "size", ironheap_windows.size);
	ironheap_note_fact("windows", "tables", (unsigned long)ironheap_top_tables);
	ironheap_note_fact("windows", "frame_mask", PTE_PFN_MASK);
#endif
#ifdef CONFIG_STACKDEPOT
	ironheap_note_fact("depot", "index_bits", DEPOT_POOL_INDEX_BITS);
	ironheap_note_fact("depot", "offset_bits", DEPOT_OFFSET_BITS);
	ironheap_note_fact("depot", "align_bits", DEPOT_STACK_ALIGN);
	ironheap_note_fact("depot", "size", offsetof(struct stack_record, size));
	ironheap_note_fact("depot", "entries", offsetof(struct stack_record, entries));
#endif
	ironheap_tell_facts();
}

#ifdef CONFIG_DEBUG_INFO
/* crash opens no dump unless it knows the allocator, and knows SLUB by this type's name. */
struct kmem_cache_node {
	char unused;
};

static struct kmem_cache_node for_crash __used;
#endif
