// SPDX-License-Identifier: GPL-2.0

//! The slabs of one cache on one NUMA node.

use crate::list::List;
use crate::meta::Meta;
use crate::platform::Unplaced;
use crate::platform::{Cell, Platform};
use crate::slab::{Route, Slab, Slot};
use ironheap_base::PlainStore;

pub(crate) type SlabList<P> = List<Slab<P>, P>;

/// Slabs on their way out, on the stack of whoever will retire them.
pub(crate) type Unwanted<P> = List<Slab<P>, P, PlainStore>;

/// What a node's lock guards. A full slab is on no list; the frame table finds it.
pub(crate) struct NodeSlabs<P: Platform> {
    /// Slabs with free and taken slots, those that have been so the longest first.
    partial: SlabList<P>,
    /// The same, for slabs from the reserves.
    reserved: SlabList<P>,
    empty: SlabList<P>,
    empty_count: Cell<u32, P>,
    empty_kept: u32,
    pub(crate) slabs: Cell<usize, P>,
    pub(crate) slots: Cell<usize, P>,
    pub(crate) free_slots: Cell<usize, P>,
}

impl<P: Platform> NodeSlabs<P> {
    pub(crate) fn new(empty_kept: u32) -> Self {
        Self {
            partial: List::new(),
            reserved: List::new(),
            empty: List::new(),
            empty_count: Cell::<_, P>::unplaced(0),
            empty_kept,
            slabs: Cell::<_, P>::unplaced(0),
            slots: Cell::<_, P>::unplaced(0),
            free_slots: Cell::<_, P>::unplaced(0),
        }
    }

    /// Adds a new slab, and takes one of its slots before anyone else can.
    pub(crate) fn add(&self, slab: Meta<Slab<P>>) -> Option<Slot<P>> {
        let slots = usize::from(slab.objects);
        self.slabs.set(self.slabs.get() + 1);
        self.slots.set(self.slots.get() + slots);
        self.free_slots.set(self.free_slots.get() + slots);
        self.list_for(&slab).push_front(slab);
        self.take_one_from(slab)
    }

    /// Passes up to `most` free slots to `receive`, none of them from the reserves.
    #[inline(always)]
    pub(crate) fn take(&self, most: u32, mut receive: impl FnMut(Slot<P>)) {
        let mut wanted = most;
        while wanted != 0 {
            let Some(slab) = self.slab_to_take_from() else {
                break;
            };
            wanted = wanted.wrapping_sub(self.take_from(slab, wanted, &mut receive));
        }
    }

    /// Takes one free slot, from the reserves if there is no other and `entitled` says so.
    pub(crate) fn take_one(&self, entitled: impl FnOnce() -> bool) -> Option<Slot<P>> {
        let slab = self.slab_to_take_from();
        self.take_one_from(slab.or_else(|| self.reserved.first().filter(|_| entitled()))?)
    }

    /// Frees a slot of `slab`, which is on this node, and moves the slab to `unwanted` if it is
    /// then empty and not worth keeping. [`NodeSlabs::count_freed`] must follow.
    #[inline(always)]
    pub(crate) fn put(&self, slab: Meta<Slab<P>>, slot: Slot<P>, unwanted: &Unwanted<P>) {
        if slab.is_full() {
            self.list_for(&slab).push_back(slab);
        }
        slab.put_free(slot);
        if slab.is_empty() {
            self.emptied(slab, unwanted);
        }
    }

    /// Accounts for a batch of [`NodeSlabs::put`].
    #[inline(always)]
    pub(crate) fn count_freed(&self, slots: usize) {
        // Slabs that left during the batch may have taken the count below zero.
        self.free_slots
            .set(self.free_slots.get().wrapping_add(slots));
    }

    /// Shows each slab that has a free slot.
    pub(crate) fn for_each_listed(&self, mut visit: impl FnMut(Meta<Slab<P>>)) {
        for list in [&self.partial, &self.reserved, &self.empty] {
            list.for_each(&mut visit);
        }
    }

    /// Moves every empty slab to `unwanted`.
    pub(crate) fn give_up_empty(&self, unwanted: &Unwanted<P>) {
        while let Some(slab) = self.pop_empty() {
            self.give_up(slab, unwanted);
        }
    }

    /// Moves every slab whose taken slots are all dead to `unwanted`.
    pub(crate) fn give_up_lifeless(&self, unwanted: &Unwanted<P>) {
        for list in [&self.partial, &self.reserved] {
            let unseen = Unwanted::<P>::new();
            unseen.swap(list);
            while let Some(slab) = unseen.pop_front() {
                if slab.dead.compare_and_swap(slab.taken(), slab.objects) {
                    self.give_up(slab, unwanted);
                } else {
                    list.push_back(slab);
                }
            }
        }
    }

    #[inline(always)]
    fn list_for(&self, slab: &Slab<P>) -> &SlabList<P> {
        if slab.route().has(Route::RESERVES) {
            &self.reserved
        } else {
            &self.partial
        }
    }

    #[inline(always)]
    fn slab_to_take_from(&self) -> Option<Meta<Slab<P>>> {
        self.partial.first().or_else(|| {
            let slab = self.pop_empty()?;
            self.partial.push_front(slab);
            Some(slab)
        })
    }

    #[inline(always)]
    fn take_from(&self, slab: Meta<Slab<P>>, most: u32, receive: impl FnMut(Slot<P>)) -> u32 {
        let count = slab.take_free(most, receive);
        self.free_slots
            .set(self.free_slots.get().wrapping_sub(count as usize));
        if slab.is_full() {
            self.list_for(&slab).remove(slab);
        }
        count
    }

    fn take_one_from(&self, slab: Meta<Slab<P>>) -> Option<Slot<P>> {
        let mut taken = None;
        self.take_from(slab, 1, |slot| taken = Some(slot));
        taken
    }

    fn pop_empty(&self) -> Option<Meta<Slab<P>>> {
        let slab = self.empty.pop_front()?;
        self.empty_count.set(self.empty_count.get() - 1);
        Some(slab)
    }

    #[inline(never)]
    fn emptied(&self, slab: Meta<Slab<P>>, unwanted: &Unwanted<P>) {
        self.list_for(&slab).remove(slab);
        if slab.route().has(Route::RESERVES) || self.empty_count.get() >= self.empty_kept {
            return self.give_up(slab, unwanted);
        }
        self.empty.push_front(slab);
        self.empty_count.set(self.empty_count.get() + 1);
    }

    fn give_up(&self, slab: Meta<Slab<P>>, unwanted: &Unwanted<P>) {
        self.count_out(&slab);
        unwanted.push_back(slab);
    }

    /// Accounts for the end of a slab that is on no list.
    #[inline(always)]
    pub(crate) fn count_out(&self, slab: &Slab<P>) {
        let free = slab.objects.wrapping_sub(slab.taken());
        self.slabs.set(self.slabs.get() - 1);
        self.slots.set(self.slots.get() - usize::from(slab.objects));
        self.free_slots
            .set(self.free_slots.get().wrapping_sub(free.into()));
    }
}
