// SPDX-License-Identifier: GPL-2.0
/*
 * What memcg and allocation profiling keep for each object. Their arrays come
 * from the metadata store, where an overflow cannot reach them.
 */

#include <linux/alloc_tag.h>
#include <linux/export.h>
#include <linux/mm.h>

#include "internal.h"

#ifdef CONFIG_SLAB_OBJ_EXT
void ironheap_attach_extension(unsigned long pfn, void *array)
{
	struct slab *slab = page_slab(pfn_to_page(pfn));
	unsigned long exts = (unsigned long)array;

#ifdef CONFIG_MEMCG
	exts |= MEMCG_DATA_OBJEXTS;
#endif
	/*
	 * Callers that race here all store the same value. Whoever reads it
	 * must find the array zeroed and the slab's frees watched.
	 */
	smp_store_release(&slab->obj_exts, exts);
}

/* The caller holds one of the slab's objects. */
int alloc_slab_obj_exts(struct slab *slab, struct kmem_cache *s, gfp_t gfp,
			bool new_slab)
{
	size_t words = sizeof(struct slabobj_ext) / sizeof(long);
	void *array = ironheap_extend_slab(slab_address(slab), words, gfp & ~__GFP_NOFAIL);

	if (!array)
		return -ENOMEM;
	ironheap_attach_extension(page_to_pfn(slab_page(slab)), array);
	return 0;
}
#endif /* CONFIG_SLAB_OBJ_EXT */

#ifdef CONFIG_MEM_ALLOC_PROFILING
void ironheap_tag(struct kmem_cache *s, void *object, gfp_t gfp)
{
	struct slab *slab = virt_to_slab(object);
	struct slabobj_ext *ext;

	if (s->flags & (SLAB_NO_OBJ_EXT | SLAB_NOLEAKTRACE))
		return;
	if (!slab_obj_exts(slab) && alloc_slab_obj_exts(slab, s, gfp, false))
		return;
	ext = slab_obj_exts(slab) + obj_to_index(s, slab, object);
	alloc_tag_add(&ext->ref, current->alloc_tag, s->size);
}
#endif

#ifdef CONFIG_MEMCG
/* Apart from its callers, which would get a stack canary for &object. */
bool ironheap_charge_slowly(struct kmem_cache *s, struct list_lru *lru,
			    gfp_t gfp, void *object)
{
	return __memcg_slab_post_alloc_hook(s, lru, gfp, 1, &object);
}

static bool charge_large(struct folio *folio, gfp_t gfp)
{
	long bytes = folio_size(folio);

	if (folio_memcg_kmem(folio))
		return true;
	if (__memcg_kmem_charge_page(&folio->page, gfp, folio_order(folio)))
		return false;

	/* The node has counted it already, and the cgroup has not. */
	lruvec_stat_mod_folio(folio, NR_SLAB_UNRECLAIMABLE_B, bytes);
	node_stat_mod_folio(folio, NR_SLAB_UNRECLAIMABLE_B, -bytes);
	return true;
}

/* With its lowest bit set, the word is a note on an earlier object in the slot. */
static bool is_charged(const struct slabobj_ext *ext)
{
	return ext && ext->objcg && IS_ALIGNED((unsigned long)ext->objcg, 2);
}

static bool charge_later(void *object, gfp_t gfp)
{
	struct slab *slab = virt_to_slab(object);
	struct slabobj_ext *ext;
	struct kmem_cache *s;

	if (!slab)
		return charge_large(virt_to_folio(object), gfp);

	/* Callers know that SLUB never charges these. */
	s = slab->slab_cache;
	if (is_kmalloc_normal(s))
		return true;

	if (is_kfence_address(object))
		ext = slab_obj_exts(slab);
	else
		ext = ironheap_extension_of(object, sizeof(*ext)).place;
	return is_charged(ext) || ironheap_charge(s, NULL, gfp, object);
}
#endif /* CONFIG_MEMCG */

/* A cgroup does not pay for the quarantine. The node goes on counting the folio. */
void ironheap_uncharge_large(struct folio *folio)
{
#ifdef CONFIG_MEMCG
	long bytes = folio_size(folio);

	if (!folio_memcg_kmem(folio))
		return;
	lruvec_stat_mod_folio(folio, NR_SLAB_UNRECLAIMABLE_B, -bytes);
	node_stat_mod_folio(folio, NR_SLAB_UNRECLAIMABLE_B, bytes);
	__memcg_kmem_uncharge_page(&folio->page, folio_order(folio));
#endif
}

bool kmem_cache_charge(void *object, gfp_t gfp)
{
#ifdef CONFIG_MEMCG
	if (memcg_kmem_online())
		return charge_later(object, gfp);
#endif
	return true;
}
EXPORT_SYMBOL(kmem_cache_charge);
