/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What Linux's own files and the Rust kernel crate call in Ironheap, beside the slab
 * API. Without CONFIG_IRONHEAP, each call is dead code.
 */
#ifndef _LINUX_IRONHEAP_H
#define _LINUX_IRONHEAP_H

#include <linux/types.h>

struct kmem_cache;
struct pt_regs;
struct slabobj_ext;

/* Memory that no overflow of an object reaches, for struct kmem_cache and buckets. */
void *ironheap_zalloc_metadata(size_t bytes, gfp_t gfp);
void ironheap_free_metadata(void *place);

/* An object's entry in its slab's obj_exts, or NULL, and the slab's node. */
struct ironheap_extension {
	struct slabobj_ext *place;
	long nid;
};

struct ironheap_extension ironheap_extension_of(const void *object, size_t size);
unsigned int ironheap_slot_number(const void *address);

/*
 * A cache that is destroyed after its last owner has gone. Only creating one may sleep.
 * Getting and putting do nothing to a cache that was made in another way.
 */
struct ironheap_cache_request {
	const char *name;
	unsigned int size;
	unsigned int align;
	unsigned int useroffset;
	unsigned int usersize;
	slab_flags_t flags;
};

struct kmem_cache *ironheap_create_owned_cache(const struct ironheap_cache_request *request);
void ironheap_get_cache(struct kmem_cache *s);
void ironheap_put_cache(struct kmem_cache *s);

/* @object is live, and is from a cache. */
struct kmem_cache *ironheap_cache_of(const void *object);

/* Whether any layer says so. struct ironheap_layer describes them. */
bool ironheap_needs_pti(void);
bool ironheap_claims_fault(struct pt_regs *regs, unsigned long error, unsigned long address);
bool ironheap_forbids_sva(void);

#endif /* _LINUX_IRONHEAP_H */
