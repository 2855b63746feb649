// SPDX-License-Identifier: GPL-2.0
/*
 * Makes a memory cgroup pay for the slots that it has left unusable.
 *
 * A cgroup and its descendants may owe its limit plus an allowance, and are charged for
 * the rest. A scan does not settle a slot, which then still serves only its own cache.
 * But it lets the cgroup fill its holes instead of making more, so a cgroup asks for
 * scans, helps with them and at worst waits for them, before it comes to be charged.
 *
 * Slots are noted in batches on each CPU, and batches are booked in the cgroups' accounts.
 */

#include <linux/ironheap_debts.h>
#include <linux/irqflags.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/seq_buf.h>
#include <linux/sizes.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "internal.h"
#include "../../memcontrol-v1.h"

#define PACING_BYTES	((long)SZ_64K)
#define PENDING_BYTES	((long)SZ_32K)

DEFINE_PER_CPU(struct debt_batch, temporal_debt_batches[DEBT_BATCHES]);
DEFINE_PER_CPU(long, temporal_bytes_until_pacing);
static DEFINE_PER_CPU(unsigned int, evictions);

static bool is_limited(struct mem_cgroup *memcg)
{
	return READ_ONCE(memcg->memory.max) < totalram_pages();
}

static long allowed_debt(struct mem_cgroup *memcg)
{
	unsigned long limit = READ_ONCE(memcg->memory.max);

	if (limit >= totalram_pages() || memcg_debts(memcg)->is_offline)
		return LONG_MAX / 4;
	return limit * PAGE_SIZE + ironheap_cgroup_allowance();
}

/* Charges what is owed beyond @allowed, or gives back what is not. Returns the change. */
static long adjust_charge(struct mem_cgroup *memcg, struct memcg_debts *debts, long allowed)
{
	long unpaid = atomic_long_read(&debts->owed) - atomic_long_read(&debts->charged);
	long change = max(round_down(unpaid - allowed, PAGE_SIZE), -debts->own_charge);

	WRITE_ONCE(debts->room, max3(allowed - unpaid, allowed / 8, DEBT_BATCH_BYTES));
	if (!change)
		return 0;

	if (change < 0) {
		mem_cgroup_cancel_charge(memcg, -change >> PAGE_SHIFT);
	} else {
		page_counter_charge(&memcg->memory, change >> PAGE_SHIFT);
		if (do_memsw_account())
			page_counter_charge(&memcg->memsw, change >> PAGE_SHIFT);
	}
	WRITE_ONCE(debts->own_charge, debts->own_charge + change);
	atomic_long_add(change, &debts->charged);
	return change;
}

/*
 * Says whether to ask for a scan. A growing debt has by then taken half of the room that
 * the last scan left it. A cgroup that fills its old holes keeps its room, and asks less often.
 */
static bool count_dead(struct memcg_debts *debts, long dead)
{
	size_t scans = ironheap_temporal_statistic(IRONHEAP_SCANS);

	if (debts->scans != scans) {
		WRITE_ONCE(debts->has_asked_for_scan, false);
		WRITE_ONCE(debts->dead, 0);
		WRITE_ONCE(debts->scans, scans);
	}
	WRITE_ONCE(debts->changes, debts->changes + 1);
	WRITE_ONCE(debts->dead, max(debts->dead + dead, 0L));
	if (debts->has_asked_for_scan || debts->dead < debts->room)
		return false;
	WRITE_ONCE(debts->has_asked_for_scan, true);
	return true;
}

/* Returns the change in the cgroup's own charge. */
static long review(struct mem_cgroup *memcg, struct memcg_debts *debts, long dead)
{
	unsigned long flags;
	bool wants_scan;
	long change;

	raw_spin_lock_irqsave(&debts->lock, flags);
	change = adjust_charge(memcg, debts, allowed_debt(memcg));
	wants_scan = dead && count_dead(debts, dead);
	raw_spin_unlock_irqrestore(&debts->lock, flags);

	if (wants_scan)
		ironheap_want_scan(IRONHEAP_AT_ONCE);
	return change;
}

/* Ancestors count a debt from the start, so nothing moves when its obj_cgroup is reparented. */
static void book(struct mem_cgroup *memcg, long owed, long dead)
{
	long charged = 0;

	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		struct memcg_debts *debts = memcg_debts(memcg);

		atomic_long_add(owed, &debts->owed);
		if (charged)
			atomic_long_add(charged, &debts->charged);
		if (is_limited(memcg) || READ_ONCE(debts->own_charge))
			charged += review(memcg, debts, dead);
	}
}

static void book_pending(struct mem_cgroup *memcg)
{
	struct memcg_debts *debts = memcg_debts(memcg);

	book(memcg, atomic_long_xchg(&debts->pending_owed, 0),
	     atomic_long_xchg(&debts->pending_dead, 0));
}

/* Among many cgroups, a batch may be one slot. That must not reach the ancestors they share. */
static void book_batch(const struct debt_batch *batch)
{
	struct memcg_debts *debts;
	struct mem_cgroup *memcg;
	long owed, dead;

	if (!batch->debtor)
		return;
	rcu_read_lock();
	memcg = obj_cgroup_memcg(batch->debtor);
	debts = memcg_debts(memcg);
	/* Their barriers pair with those in temporal_close_debts(). */
	owed = atomic_long_add_return(batch->owed, &debts->pending_owed);
	dead = atomic_long_add_return(batch->dead, &debts->pending_dead);
	if (abs(owed) >= PENDING_BYTES || abs(dead) >= PENDING_BYTES ||
	    READ_ONCE(debts->is_offline))
		book_pending(memcg);
	rcu_read_unlock();
	obj_cgroup_put(batch->debtor);
}

/* Interrupts are off. */
static void book_local_batches(void *unused)
{
	struct debt_batch *batches = this_cpu_ptr(temporal_debt_batches);

	for (unsigned int i = 0; i < DEBT_BATCHES; i++) {
		struct debt_batch batch = {};

		swap(batch, batches[i]);
		book_batch(&batch);
	}
}

/* If it takes a fresh batch, the one that makes way is booked. */
void temporal_note_debt(struct obj_cgroup *debtor, long owed, long dead)
{
	struct debt_batch batch = { debtor, owed, dead }, *place;

	scoped_guard(irqsave) {
		if (temporal_add_to_batch(debtor, owed, dead))
			return;
		place = temporal_find_batch(debtor) ?: this_cpu_ptr(temporal_debt_batches) +
			__this_cpu_inc_return(evictions) % DEBT_BATCHES;
		obj_cgroup_get(debtor);
		swap(batch, *place);
	}
	book_batch(&batch);
}

static __always_inline struct obj_cgroup *untagged(struct obj_cgroup *word)
{
	return (struct obj_cgroup *)((unsigned long)word & ~(OBJCG_DEBT | OBJCG_REFUSED));
}

void __temporal_settle_slot(struct kmem_cache *s, struct slabobj_ext *ext)
{
	struct obj_cgroup *debtor = untagged(ext->objcg);

	ext->objcg = NULL;
	temporal_note_debt(debtor, -temporal_debt_of_slot(s->size), 0);
	obj_cgroup_put(debtor);
}

/* Failed allocations use slots up too, and at its limit a cgroup can have any number of them. */
void __temporal_reassign_slot(struct kmem_cache *s, void *object, struct obj_cgroup *refused)
{
	struct slabobj_ext *ext;

	if (!s->delays_reuse)
		return;
	ext = ironheap_extension_of(object, sizeof(*ext)).place;
	if (!ext)
		return;

	temporal_settle_slot(s, ext);
	if (unlikely(refused)) {
		long bytes = temporal_debt_of_slot(s->size);

		obj_cgroup_get(refused);
		temporal_set_debtor(ext, refused, OBJCG_REFUSED);
		temporal_note_debt(refused, bytes, bytes);
	}
}

/* For the free of an object whose slot is a debt already. */
void temporal_debt_freed(struct kmem_cache *s, struct slabobj_ext *ext)
{
	/* If it was not refused, an allocation that memcg never saw has filled the hole. */
	if ((unsigned long)ext->objcg & OBJCG_REFUSED)
		temporal_set_debtor(ext, untagged(ext->objcg), 0);
	else
		__temporal_settle_slot(s, ext);
}

void temporal_settle_slab(struct kmem_cache *s, void *extension, unsigned int objects)
{
	struct slabobj_ext *ext = extension, *end = ext + objects;

	while (ext < end) {
		struct obj_cgroup *word = ext->objcg;
		struct slabobj_ext *first = ext;
		long bytes;

		do
			ext++->objcg = NULL;
		while (ext < end && ext->objcg == word);
		if (!word)
			continue;

		bytes = (ext - first) * temporal_debt_of_slot(s->size);
		temporal_note_debt(untagged(word), -bytes, -bytes);
		percpu_ref_put_many(&untagged(word)->refcnt, ext - first);
	}
}

static bool awaits_scan(struct memcg_debts *debts)
{
	return READ_ONCE(debts->has_asked_for_scan) &&
	       READ_ONCE(debts->scans) == ironheap_temporal_statistic(IRONHEAP_SCANS);
}

static bool may_wait(gfp_t gfp)
{
	return ironheap_may_help(gfp) && (current_gfp_context(gfp) & GFP_KERNEL) == GFP_KERNEL &&
	       !fatal_signal_pending(current);
}

/*
 * Helps at a rate that reads everything within a quarter of the room. Help cannot hasten
 * grace periods, though, and holes among others' objects stay for as long as those do. So a
 * cgroup that has outrun the scan waits, rather than be charged for good.
 */
static void keep_pace_with_scan(struct memcg_debts *debts, gfp_t gfp)
{
	long room = max(READ_ONCE(debts->room), DEBT_BATCH_BYTES);
	size_t work = max_t(size_t, ironheap_temporal_statistic(IRONHEAP_LAST_SCAN_BYTES), room);

	if (READ_ONCE(debts->dead) >= 3 * room && may_wait(gfp))
		temporal_await_next_scan(READ_ONCE(debts->scans));
	else
		ironheap_help_scan(work * PACING_BYTES / (room / 4), gfp);
}

static bool is_overdrawn(struct mem_cgroup *memcg)
{
	return atomic_long_read(&memcg_debts(memcg)->charged) > 0 &&
	       page_counter_read(&memcg->memory) > READ_ONCE(memcg->memory.max);
}

/*
 * What a free refunds to this CPU's stock pays for the next allocation, so a cgroup could
 * run up charges without ever meeting its limit. Have each allocation meet it.
 */
static int enforce_limit(struct mem_cgroup *memcg, gfp_t gfp)
{
	int err;

	this_cpu_write(temporal_bytes_until_pacing, 0);
	err = try_charge(memcg, gfp, 1);
	if (!err)
		mem_cgroup_cancel_charge(memcg, 1);
	return err;
}

/* A CPU's allocations come here in turn, so each cgroup does in proportion to its bytes. */
int __temporal_pace(struct obj_cgroup *owner, gfp_t gfp)
{
	struct mem_cgroup *own = get_mem_cgroup_from_objcg(owner);
	int err = 0;

	gfp &= gfp_allowed_mask;
	this_cpu_write(temporal_bytes_until_pacing, PACING_BYTES);
	for (struct mem_cgroup *memcg = own; memcg && !err; memcg = parent_mem_cgroup(memcg)) {
		if (!is_limited(memcg))
			continue;
		if (awaits_scan(memcg_debts(memcg)))
			keep_pace_with_scan(memcg_debts(memcg), gfp);
		if (is_overdrawn(memcg))
			err = enforce_limit(memcg, gfp);
	}
	mem_cgroup_put(own);
	return err;
}

static void book_everything(struct mem_cgroup *top)
{
	struct mem_cgroup *memcg;

	on_each_cpu(book_local_batches, NULL, true);
	for_each_mem_cgroup_tree(memcg, top) {
		book_pending(memcg);
		cond_resched();
	}
}

/* Before an OOM kill in @memcg. A scan may find slabs that hold nothing but its debts. */
void temporal_recover_debts(struct mem_cgroup *memcg)
{
	struct memcg_debts *debts = memcg_debts(memcg);
	unsigned long changes;

	if (atomic_long_read(&debts->charged) <= 0)
		return;

	/* A few frees can have emptied many slabs. With none, it would find what the last did. */
	book_everything(memcg);
	changes = READ_ONCE(debts->changes);
	if (changes == READ_ONCE(debts->changes_at_oom))
		return;

	if (ironheap_await_scanner(IRONHEAP_AT_ONCE)) {
		guard(raw_spinlock_irqsave)(&debts->lock);
		WRITE_ONCE(debts->changes_at_oom, changes);
	}
	book_everything(memcg);
}

void temporal_open_debts(struct mem_cgroup *memcg)
{
	raw_spin_lock_init(&memcg_debts(memcg)->lock);
}

/* Much of what a cgroup's last tasks held is freed by way of work items and RCU. */
static void scan_after_removal(struct work_struct *work)
{
	kvfree_rcu_barrier();
	rcu_barrier();
	ironheap_want_scan(IRONHEAP_AT_LEISURE);
}

static DECLARE_DELAYED_WORK(removal_work, scan_after_removal);

/* As @memcg goes offline. Its charge is dropped, and its ancestors' limits decide afresh. */
void temporal_close_debts(struct mem_cgroup *memcg)
{
	struct memcg_debts *debts = memcg_debts(memcg);

	if (!temporal_enabled())
		return;

	scoped_guard(raw_spinlock_irqsave, &debts->lock)
		WRITE_ONCE(debts->is_offline, true);
	book_pending(memcg);
	if (atomic_long_read(&debts->owed) > (long)ironheap_cgroup_allowance() / 4)
		queue_delayed_work(system_unbound_wq, &removal_work, HZ);
}

void temporal_show_debts(struct mem_cgroup *memcg, struct seq_buf *text)
{
	struct memcg_debts *debts = memcg_debts(memcg);

	if (temporal_enabled())
		seq_buf_printf(text, "slab_debt %ld\nslab_debt_charged %ld\n",
			       max(atomic_long_read(&debts->owed), 0L),
			       max(atomic_long_read(&debts->charged), 0L));
}
