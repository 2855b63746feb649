// SPDX-License-Identifier: GPL-2.0
/*
 * The areas that kvmalloc() takes from vmalloc. A free closes an area: its pages go back
 * at once, and its range of addresses after a scan has found no pointer into it. Until then
 * the range is in none of vmalloc's trees, so /proc/vmallocinfo and /proc/kcore see a hole.
 */

#include <linux/debug_locks.h>
#include <linux/debugobjects.h>
#include <linux/highmem.h>
#include <linux/ironheap_debts.h>
#include <linux/ironheap_outsiders.h>
#include <linux/kmemleak.h>
#include <linux/llist.h>
#include <linux/rbtree_latch.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>

#include "../../internal.h"
#include "internal.h"
#include "outsiders.h"

/* The most that a free wipes without sleeping. That is of the order of a large kfree(). */
#define ATOMIC_WIPE_BYTES	SZ_8M

/* It is made with the area, so that neither a free nor a scan needs memory. */
struct area {
	struct latch_tree_node node;
	/* In the order of their use. */
	union {
		struct work_struct closing;
		struct llist_node link;
		struct rcu_head rcu;
	};
	struct vmap_area *range;
	/* The cgroup that owes what it pins once it is closed, or NULL. */
	struct obj_cgroup *debtor;
	/* Negated, or the scan would take it for a pointer. */
	unsigned long hidden_start;
	/* Without the guard page. */
	size_t bytes;
	unsigned long allocated_by;
	/* 0 while it is live. */
	unsigned long freed_by;
	bool is_wiped;
	/* It is a candidate, and the scan has met no pointer into it. */
	bool is_unseen;
};

static struct kmem_cache *area_cache __ro_after_init;
static struct kmem_cache *range_cache __ro_after_init;

/* All areas. A reader finds one of its two copies whole, wherever a writer has stopped. */
static struct latch_tree_root tree;
static DEFINE_SPINLOCK(tree_lock);

/* The areas that have been closed since the last mark, and what they pin. */
static LLIST_HEAD(closed);
static atomic_long_t closed_bytes;

/* The scan's own. What outlasts a sweep stays on the list, but calls for no further scan. */
static LLIST_HEAD(candidates);
static size_t candidate_bytes;

static void *start_of(const struct area *area)
{
	return (void *)-area->hidden_start;
}

static long offset_in_area(const struct area *area, const void *address)
{
	return (unsigned long)address + area->hidden_start;
}

static struct area *area_of(struct latch_tree_node *node)
{
	return container_of(node, struct area, node);
}

static __always_inline bool is_lower(struct latch_tree_node *a, struct latch_tree_node *b)
{
	return area_of(a)->hidden_start > area_of(b)->hidden_start;
}

/* The guard page counts, and with it a pointer to just past the end. */
static __always_inline int compare(void *address, struct latch_tree_node *node)
{
	long offset = offset_in_area(area_of(node), address);

	return offset < 0 ? -1 : offset >= area_of(node)->bytes + PAGE_SIZE;
}

static const struct latch_tree_ops by_address = { .less = is_lower, .comp = compare };

/* Under RCU, or while no sweep can run. */
static struct area *find_area(const void *address)
{
	struct latch_tree_node *node = latch_tree_find((void *)address, &tree, &by_address);

	return node ? area_of(node) : NULL;
}

bool temporal_is_area(const void *address)
{
	guard(rcu)();
	return find_area(address);
}

bool temporal_outsider_history(const void *address, unsigned long *allocated_by,
			       unsigned long *freed_by)
{
	struct area *area;

	guard(rcu)();
	area = find_area(address);
	/* A fault in the guard page may as well be the overflow of a stack above it. */
	if (!area || !READ_ONCE(area->freed_by) || offset_in_area(area, address) >= area->bytes)
		return false;
	*allocated_by = area->allocated_by;
	*freed_by = READ_ONCE(area->freed_by);
	return true;
}

static bool is_freed(const void *address)
{
	unsigned long allocated_by, freed_by;

	return temporal_outsider_history(address, &allocated_by, &freed_by);
}

void __init temporal_init_areas(struct kmem_cache *ranges)
{
	range_cache = ranges;
	area_cache = kmem_cache_create("kvmalloc_area", sizeof(struct area), NULL,
				       SLAB_NO_MERGE | SLAB_PANIC);
}

void *temporal_alloc_area(size_t size, gfp_t gfp, int node, unsigned long caller)
{
	struct area *area = kmem_cache_zalloc(area_cache, gfp & GFP_RECLAIM_MASK);
	void *start;

	if (!area)
		return NULL;
	start = __vmalloc_node_range_noprof(size, 1, VMALLOC_START, VMALLOC_END, gfp | __GFP_ZERO,
					    PAGE_KERNEL, 0, node, (void *)caller);
	if (!start) {
		kmem_cache_free(area_cache, area);
		return NULL;
	}
	area->range = find_vmap_area((unsigned long)start);
	area->debtor = temporal_get_debtor(gfp);
	area->hidden_start = -(unsigned long)start;
	area->bytes = PAGE_ALIGN(size);
	area->allocated_by = hook_load_address(caller);

	spin_lock(&tree_lock);
	latch_tree_insert(&area->node, &tree, &by_address);
	spin_unlock(&tree_lock);
	return start;
}

/* After a free that could not unmap the area, this looks for writes that have come since. */
static void wipe_page(struct area *area, unsigned int index)
{
	void *page = page_address(area->range->vm->pages[index]);

	if (area->is_wiped) {
		if (!memchr_inv(page, 0, PAGE_SIZE))
			return;
		ironheap_report_outsider_write(start_of(area), index * PAGE_SIZE, page);
	}
	clear_page(page);
}

static void wipe(struct area *area, bool may_sleep)
{
	struct vm_struct *vm = area->range->vm;
	bool is_whole = true;

	/* Its pages may be read-only in the direct map. */
	if (vm->flags & VM_FLUSH_RESET_PERMS)
		return;
	for (unsigned int i = 0; i < vm->nr_pages; i++) {
		/* A socket or a process that has a reference is still owed the bytes. */
		if (page_ref_count(vm->pages[i]) == 1 && !PageHWPoison(vm->pages[i]))
			wipe_page(area, i);
		else
			is_whole = false;
		if (may_sleep)
			cond_resched();
	}
	area->is_wiped = is_whole;
}

/* The page tables that a range of addresses takes. */
static size_t table_bytes(size_t bytes)
{
	return bytes / PTRS_PER_PTE;
}

static long pinned_by(const struct area *area)
{
	return sizeof(*area) + sizeof(*area->range) + table_bytes(area->bytes + PAGE_SIZE);
}

static void await_scan(struct area *area)
{
	long pinned = pinned_by(area);
	size_t total = atomic_long_add_return(pinned, &closed_bytes);

	if (area->debtor)
		temporal_note_debt(area->debtor, pinned, pinned);
	llist_add(&area->link, &closed);
	/* With terabytes of RAM, vmalloc would run out of addresses within the budget. */
	if (total > table_bytes(VMALLOC_TOTAL / 8))
		ironheap_want_scan(IRONHEAP_AT_ONCE);
	ironheap_count_allocated(pinned);
}

static void close_area(struct area *area)
{
	struct vmap_area *range = area->range;
	struct vm_struct *vm = range->vm;

	might_sleep();
	unlink_vmap_range(range);
	debug_check_no_locks_freed(vm->addr, area->bytes);
	debug_check_no_obj_freed(vm->addr, area->bytes);
	/* It flushes the TLBs, which vfree() leaves until after the pages have been reused. */
	vunmap_range(range->va_start, range->va_end);
	if (area->is_wiped || !want_init_on_free())
		wipe(area, true);
	range->vm = NULL;
	vfree_unmapped(vm);
	await_scan(area);
}

static void close_in_worker(struct work_struct *work)
{
	close_area(container_of(work, struct area, closing));
}

static void close_later(struct area *area)
{
	if (area->bytes <= ATOMIC_WIPE_BYTES)
		wipe(area, false);
	INIT_WORK(&area->closing, close_in_worker);
	schedule_work(&area->closing);
}

bool temporal_free_area(const void *address, bool may_sleep, unsigned long caller)
{
	struct area *area;
	bool is_valid;

	rcu_read_lock();
	area = find_area(address);
	is_valid = area && !offset_in_area(area, address) &&
		   !cmpxchg(&area->freed_by, 0, hook_load_address(caller));
	rcu_read_unlock();

	if (is_valid) {
		kmemleak_free(address);
		if (may_sleep)
			close_area(area);
		else
			close_later(area);
	} else if (area && is_freed(address)) {
		ironheap_report_outsider_free(address, caller);
	} else {
		WARN(area, "Trying to vfree() bad address (%p)\n", address);
	}
	return area;
}

void *temporal_realloc_area(const void *old, size_t size, gfp_t gfp, unsigned long caller)
{
	struct vm_struct *vm = size && !is_freed(old) ? find_vm_area(old) : NULL;
	void *new = NULL;

	if (vm && vm->addr == old) {
		/* It stays in place, and what it gives up is wiped. */
		if (size <= get_vm_area_size(vm))
			return vrealloc_noprof(old, size, gfp | __GFP_ZERO);
		new = temporal_alloc_area(size, gfp, NUMA_NO_NODE, caller);
		if (!new)
			return NULL;
		memcpy(new, old, vm->requested_size);
	}
	temporal_free_area(old, !in_interrupt(), caller);
	return new;
}

void temporal_mark_areas(const void *targets)
{
	struct area *area, *next;

	WRITE_ONCE(candidate_bytes, candidate_bytes + atomic_long_xchg(&closed_bytes, 0));
	llist_for_each_entry_safe(area, next, llist_del_all(&closed), link) {
		__llist_add(&area->link, &candidates);
		cond_resched();
	}
	llist_for_each_entry(area, candidates.first, link) {
		WRITE_ONCE(area->is_unseen, true);
		ironheap_add_target(targets, (unsigned long)start_of(area),
				    area->bytes + PAGE_SIZE);
		cond_resched();
	}
}

/*
 * An area's own range points at it, and so does the end of the range below. If the page
 * has changed hands since the scan read it, then the word is gone anyway.
 */
static bool is_page_of_ranges(unsigned long pfn)
{
	struct folio *folio;

	if (!pfn_valid(pfn))
		return false;
	folio = pfn_folio(pfn);
	return folio_test_slab(folio) && READ_ONCE(folio_slab(folio)->slab_cache) == range_cache;
}

void temporal_note_area(unsigned long address, unsigned long source_pfn)
{
	struct area *area = find_area((void *)address);

	if (area && READ_ONCE(area->is_unseen) && !is_page_of_ranges(source_pfn))
		WRITE_ONCE(area->is_unseen, false);
}

static void release_area(struct area *area)
{
	/* First, so that no two areas in the tree ever overlap. */
	spin_lock(&tree_lock);
	latch_tree_erase(&area->node, &tree, &by_address);
	spin_unlock(&tree_lock);
	release_vmap_range(area->range);
	if (area->debtor)
		temporal_note_debt(area->debtor, -pinned_by(area), 0);
	obj_cgroup_put(area->debtor);
	kfree_rcu(area, rcu);
}

void temporal_sweep_areas(void)
{
	struct area *area, *next;

	llist_for_each_entry_safe(area, next, __llist_del_all(&candidates), link) {
		if (area->is_unseen)
			release_area(area);
		else
			__llist_add(&area->link, &candidates);
		cond_resched();
	}
	WRITE_ONCE(candidate_bytes, 0);
}

size_t temporal_area_bytes(void)
{
	return atomic_long_read(&closed_bytes) + READ_ONCE(candidate_bytes);
}
