/* SPDX-License-Identifier: GPL-2.0 */
/* Every place where the allocator's C gives a layer a say. Without layers, all is empty. */
#ifndef MM_IRONHEAP_CORE_HOOKS_H
#define MM_IRONHEAP_CORE_HOOKS_H

#include <linux/mm_types.h>

#include "../layers.h"
#include "glue.h"

struct kobject;

/* Protection keys for supervisor pages: CPUID.7.0:ECX[31], which Linux reads but has no name for. */
#define FEATURE_PKS	(CPUID_7_ECX * 32 + 31)
#define MSR_PKRS	0x6e1
#define CR4_PKS		BIT(24)

/* What any number of layers may do, none of it often. Each member may be NULL. */
struct ironheap_layer {
	/* Before the direct map is made: how large the windows should be, or 0. */
	size_t (*wants_windows)(void);
	/* Then too: how many addresses it may take from vmalloc, which the windows must leave. */
	size_t (*wants_vmalloc)(void);
	/* As the CPU's bugs are settled. */
	bool (*needs_pti)(void);
	/* Before the heap starts. */
	void (*plan)(struct ironheap_machine *machine);
	/* After that, and before the first cache is made. */
	void (*start)(const struct ironheap_machine *machine);
	/* In /sys/kernel/ironheap/. */
	int (*create_files)(struct kobject *dir);
	/* Sees each fault on a kernel address. If it is claimed, a fixup or an oops follows. */
	bool (*claims_fault)(struct pt_regs *regs, unsigned long error, unsigned long address);
	/* Whether a device must not walk the kernel's page tables. */
	bool (*forbids_sva)(void);
	/* Whether a new cache of this name must not be merged with another. */
	bool (*forbids_merge)(const char *name);
};

/* It ends with NULL. */
extern const struct ironheap_layer *const ironheap_layers[];

#define for_each_layer(layer) \
	for (const struct ironheap_layer *const *next = ironheap_layers, *layer; (layer = *next++);)

/*
 * The hooks below are inline, and belong to one layer at most. As in asm-generic, that
 * layer's hooks.h defines a group, and a macro with the name of its first function.
 */

/* Whether the layer allocates and frees the objects of @s itself, and @s too. */
#ifndef hook_serves_cache
static inline bool hook_serves_cache(const struct kmem_cache *s) { return false; }
static inline void *hook_cache_alloc(struct kmem_cache *s, gfp_t gfp, unsigned long caller)
{
	return NULL;
}

static inline void hook_cache_free(struct kmem_cache *s, void *object, unsigned long caller) { }
static inline void hook_free_kmem_cache(struct kmem_cache *s) { }
#endif

/* Whether the layer has its own fast paths for all other caches. */
#ifndef hook_replaces_heap
static inline bool hook_replaces_heap(void) { return false; }
static inline void *hook_alloc(struct kmem_cache *s, gfp_t gfp, int node, unsigned long caller)
{
	return NULL;
}

static inline void hook_free(const void *object, unsigned long caller) { }
static inline void hook_free_to(struct kmem_cache *s, void *object, unsigned long caller) { }
#endif

/*
 * Whether any cache can be guarded, which is a constant. The other two are for the charges
 * of such a cache: as an object is freed, and as a slab ends.
 */
#ifndef hook_guards_caches
static inline bool hook_guards_caches(void) { return false; }
static inline void hook_uncharge(struct kmem_cache *s, int node, struct slabobj_ext *ext) { }
static inline void hook_settle(struct kmem_cache *s, void *extension, unsigned int objects) { }
#endif

/*
 * Whether the layer allocates from all caches that no other serves, and keeps each object
 * within the size that was asked for. It zeroes the object under __GFP_ZERO. hook_widen()
 * gives an object the rest of its slot, and hook_plain_gfp() removes the layer's own flags.
 */
#ifndef hook_bounds_objects
static inline bool hook_bounds_objects(void) { return false; }
static inline void *hook_alloc_bounded(struct kmem_cache *s, gfp_t gfp, int node, size_t size,
				       unsigned long caller)
{
	return NULL;
}

static inline void hook_widen(const void *object) { }
static inline gfp_t hook_plain_gfp(gfp_t gfp) { return gfp; }
#endif

/* Where the code that runs at @address was loaded. */
#ifndef hook_load_address
static inline unsigned long hook_load_address(unsigned long address) { return address; }
#endif

/* For other layers: whether a large page is too much for one dirty bit. */
#ifndef hook_tracks_writes
static inline bool hook_tracks_writes(void) { return false; }
#endif

/* For other layers: the top table that has all kernel mappings, and bits that PKRS must keep. */
#ifndef hook_whole_tables
static inline pgd_t *hook_whole_tables(void) { return init_mm.pgd; }
static inline u32 hook_shut_pks_rights(void) { return 0; }
#endif

/* For other layers: what else PKRS must hold. */
#ifndef hook_pks_rights
static inline u32 hook_pks_rights(void) { return 0; }
#endif

/* For other layers, during boot: whether SMAP must stay on. */
#ifndef hook_needs_smap
static inline bool hook_needs_smap(void) { return false; }
#endif

#endif /* MM_IRONHEAP_CORE_HOOKS_H */
