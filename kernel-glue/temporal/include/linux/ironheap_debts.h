/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A freed slot that the temporal layer keeps from reuse is a debt of the memory cgroup
 * that it was charged to, until it is allocated again or its slab ends. Its slabobj_ext
 * keeps the reference to the cgroup, with a tag. mm/ironheap/temporal/debts.c has the rules.
 */
#ifndef _LINUX_IRONHEAP_DEBTS_H
#define _LINUX_IRONHEAP_DEBTS_H

#include <linux/ironheap_temporal.h>
#include <linux/memcontrol.h>
#include <linux/percpu.h>
#include <linux/sizes.h>
#include <linux/spinlock_types.h>

struct seq_buf;

#if defined(CONFIG_IRONHEAP_TEMPORAL) && defined(CONFIG_MEMCG)

#define OBJCG_DEBT		1UL
/* With it, on an object that is about to be freed because its charge has failed. */
#define OBJCG_REFUSED		2UL

#define DEBT_BATCH_BYTES	((long)SZ_128K)
/* For each CPU, which fills the holes of some cgroups while it makes those of others. */
#define DEBT_BATCHES		4

/* A cgroup's account, in bytes. */
struct memcg_debts {
	/* With those of its descendants. CPUs book out of order, so either can dip below 0. */
	atomic_long_t owed;
	atomic_long_t charged;
	/* Its own batches, until they come to enough to be booked. */
	atomic_long_t pending_owed;
	atomic_long_t pending_dead;

	/* Writers of the rest hold it. A cgroup without a limit has no use for them. */
	raw_spinlock_t lock;
	bool is_offline;
	/* The part of @charged that its own limit has caused. */
	long own_charge;
	/* What it may still run up, but never so little that it would ask for scan after scan. */
	long room;
	/* Since scan number @scans ended: what has died in slabs that live on. */
	size_t scans;
	long dead;
	bool has_asked_for_scan;
	/* How often @dead has changed, and how often it had when an OOM kill last waited. */
	unsigned long changes;
	unsigned long changes_at_oom;
};

/* Changes to the fields of these names, yet to be booked. It holds a reference. */
struct debt_batch {
	struct obj_cgroup *debtor;
	long owed;
	long dead;
};

DECLARE_PER_CPU(struct debt_batch, temporal_debt_batches[DEBT_BATCHES]);
DECLARE_PER_CPU(long, temporal_bytes_until_pacing);

/* mm/memcontrol.c has this, and temporal_uncharge(). */
struct memcg_debts *memcg_debts(struct mem_cgroup *memcg);

/*
 * For the allocator, in any context. Both may free other objects. The first stands in
 * for memcg_slab_uncharge(), and must return before the slot's slab can end.
 */
void temporal_uncharge(struct kmem_cache *s, int nid, struct slabobj_ext *ext);
void temporal_settle_slab(struct kmem_cache *s, void *extension, unsigned int objects);

/* For memcg. */
void temporal_open_debts(struct mem_cgroup *memcg);
void temporal_close_debts(struct mem_cgroup *memcg);
void temporal_recover_debts(struct mem_cgroup *memcg);
void temporal_show_debts(struct mem_cgroup *memcg, struct seq_buf *text);
void temporal_note_debt(struct obj_cgroup *debtor, long owed, long dead);
void temporal_debt_freed(struct kmem_cache *s, struct slabobj_ext *ext);

void __temporal_settle_slot(struct kmem_cache *s, struct slabobj_ext *ext);
void __temporal_reassign_slot(struct kmem_cache *s, void *object, struct obj_cgroup *refused);
int __temporal_pace(struct obj_cgroup *owner, gfp_t gfp);

/* With the allocator's records of it, and its share of page tables and of its slab's waste. */
static __always_inline long temporal_debt_of_slot(unsigned int size)
{
	return size + size / 32 + 32;
}

/* For this and the next, interrupts are off. */
static __always_inline struct debt_batch *temporal_find_batch(struct obj_cgroup *debtor)
{
	struct debt_batch *batches = this_cpu_ptr(temporal_debt_batches);

	for (unsigned int i = 0; i < DEBT_BATCHES; i++) {
		if (batches[i].debtor == debtor)
			return &batches[i];
	}
	return NULL;
}

/* temporal_note_debt(), if that changes only a batch of this CPU's. */
static __always_inline bool temporal_add_to_batch(struct obj_cgroup *debtor, long owed, long dead)
{
	struct debt_batch *batch = temporal_find_batch(debtor);

	if (!batch)
		return false;
	owed += batch->owed;
	dead += batch->dead;
	if (owed < -DEBT_BATCH_BYTES || owed > DEBT_BATCH_BYTES ||
	    dead < -DEBT_BATCH_BYTES || dead > DEBT_BATCH_BYTES)
		return false;
	batch->owed = owed;
	batch->dead = dead;
	return true;
}

static __always_inline void temporal_set_debtor(struct slabobj_ext *ext, struct obj_cgroup *debtor,
						unsigned long tags)
{
	ext->objcg = (struct obj_cgroup *)((unsigned long)debtor | OBJCG_DEBT | tags);
}

/* It can be so for a live object too, if that was allocated without __GFP_ACCOUNT. */
static __always_inline bool temporal_is_debt(const struct slabobj_ext *ext)
{
	return (unsigned long)ext->objcg & OBJCG_DEBT;
}

/* Before a new owner is stored in @ext. */
static __always_inline void temporal_settle_slot(struct kmem_cache *s, struct slabobj_ext *ext)
{
	if (temporal_is_debt(ext))
		__temporal_settle_slot(s, ext);
}

/*
 * For new objects that are not charged: they are the root cgroup's, or their charge to
 * @refused has failed, which then owes their slots.
 */
static __always_inline void temporal_reassign_slots(struct kmem_cache *s, size_t count,
						    void **objects, struct obj_cgroup *refused)
{
	for (size_t i = 0; temporal_enabled() && i < count; i++)
		__temporal_reassign_slot(s, objects[i], refused);
}

/* Who would be charged for an allocation with @gfp, with a reference. It may be NULL. */
static inline struct obj_cgroup *temporal_get_debtor(gfp_t gfp)
{
	return memcg_kmem_online() && (gfp & __GFP_ACCOUNT) ? get_obj_cgroup_from_current() : NULL;
}

/* Before @owner is charged @bytes. If @gfp allows, it may sleep. It fails as a charge does. */
static __always_inline int temporal_pace(struct obj_cgroup *owner, gfp_t gfp, long bytes)
{
	if (!temporal_enabled() ||
	    likely(this_cpu_sub_return(temporal_bytes_until_pacing, bytes) > 0))
		return 0;
	return __temporal_pace(owner, gfp);
}

#else

static inline void temporal_uncharge(struct kmem_cache *s, int nid, struct slabobj_ext *ext) { }
static inline void temporal_settle_slab(struct kmem_cache *s, void *extension,
					unsigned int objects) { }
static inline void temporal_open_debts(struct mem_cgroup *memcg) { }
static inline void temporal_close_debts(struct mem_cgroup *memcg) { }
static inline void temporal_recover_debts(struct mem_cgroup *memcg) { }
static inline void temporal_show_debts(struct mem_cgroup *memcg, struct seq_buf *text) { }
static inline void temporal_note_debt(struct obj_cgroup *debtor, long owed, long dead) { }
static inline struct obj_cgroup *temporal_get_debtor(gfp_t gfp) { return NULL; }
static inline bool temporal_add_to_batch(struct obj_cgroup *debtor, long owed,
					 long dead) { return true; }
static inline bool temporal_is_debt(const struct slabobj_ext *ext) { return false; }
static inline void temporal_settle_slot(struct kmem_cache *s, struct slabobj_ext *ext) { }
static inline void temporal_reassign_slots(struct kmem_cache *s, size_t count, void **objects,
					   struct obj_cgroup *refused) { }
static inline int temporal_pace(struct obj_cgroup *owner, gfp_t gfp, long bytes) { return 0; }

#endif /* CONFIG_IRONHEAP_TEMPORAL && CONFIG_MEMCG */
#endif /* _LINUX_IRONHEAP_DEBTS_H */
