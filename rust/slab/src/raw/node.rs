// SPDX-License-Identifier: GPL-2.0

//! How slabs move between a node's lists as their slots are taken and put back.
//!
//! A [`NodeSlabs`] is reached only through its lock's guard, so each method runs under the lock.

use super::list::List;
use super::meta::Meta;
use super::queue::{Owned, Queue};
use super::sheaf::Stack;
use super::slot::SlotWithSlab;
use super::types::{Ended, NodeSlabs, Platform, Slab, SlabRef, Slot};
use crate::flags::SlabFlags;
use crate::state::MapEntry;
use core::ptr::{self, NonNull};
use ironheap_base::Cell;

impl<P: Platform> NodeSlabs<P> {
    /// # Safety
    ///
    /// The result is moved into the store, behind a lock, before it is used.
    pub(super) unsafe fn for_store(max_empty: u32) -> Self {
        // SAFETY: The lists and cells move into the store with the result.
        unsafe {
            Self {
                partial: List::for_store(),
                reserved: List::for_store(),
                empty: List::for_store(),
                empty_count: Cell::for_store(0),
                max_empty,
                slabs: Cell::for_store(0),
                slots: Cell::for_store(0),
                free_slots: Cell::for_store(0),
            }
        }
    }

    /// Adds a slab, and takes one of its slots before anyone else can.
    ///
    /// # Safety
    ///
    /// `slab` is new, is in the table, and is of this cache and node.
    pub(super) unsafe fn add(&self, slab: SlabRef<'_, P>) -> Option<Slot<P>> {
        let slots = usize::from(slab.objects);
        self.slabs.set(self.slabs.get() + 1);
        self.slots.set(self.slots.get() + slots);
        self.free_slots.set(self.free_slots.get() + slots);
        // SAFETY: A new slab is on no list. It enters the one that `take_one_from` expects, and
        // can end only after it has left that.
        unsafe {
            self.list_for(&slab).push_front(slab);
            self.take_one_from(slab.as_raw())
        }
    }

    /// Moves up to `most` free slots to `stack`, none of them from the reserves.
    #[inline(always)]
    pub(crate) fn refill(&self, stack: &mut Stack<'_, Slot<P>, P::Store>, most: u32) {
        let mut wanted = most.min(stack.space() as u32);
        while wanted != 0 {
            let Some(slab) = self.first_partial() else {
                break;
            };
            // SAFETY: The slab is on `partial`, and the stack has space for `wanted` more slots.
            let count = unsafe { self.take_from(slab, wanted, |slot| stack.push_unchecked(slot)) };
            wanted = wanted.wrapping_sub(count);
        }
    }

    /// Takes one free slot, from the reserves if there is no other and `request` may use them.
    pub(crate) fn take_one(&self, request: P::Request) -> Option<Slot<P>> {
        let reserved = || (self.reserved.first()).filter(|_| P::may_use_reserves(request));
        let slab = self.first_partial().or_else(reserved)?;
        // SAFETY: The slab is on `partial` or `reserved`.
        unsafe { self.take_one_from(slab) }
    }

    /// Frees a slot of this cache and node. If its slab is then empty and the node has enough of
    /// those, the slab goes to `ended`. [`NodeSlabs::count_freed`] must follow.
    #[inline(always)]
    pub(crate) fn put(&self, slot: SlotWithSlab<P>, ended: &Queue<Slab<P>, Ended>) {
        let slab = slot.slab.meta();
        debug_assert!(self.is_node_of(&slab));
        // SAFETY: The slab is this node's, so it can end only under this lock while it has a free
        // slot. It was on no list if it was full, and is on `list_for` it once the slot is free.
        unsafe {
            if slab.first_free() == MapEntry::END {
                self.list_for(&slab).push_back(slab);
            }
            slab.put_free(slot.slot);
            if slab.taken() == 0 {
                self.emptied(slab, ended);
            }
        }
    }

    /// Accounts for a batch of [`NodeSlabs::put`].
    #[inline(always)]
    pub(crate) fn count_freed(&self, slots: usize) {
        // Slabs that left during the batch may have taken the count below zero.
        (self.free_slots).set(self.free_slots.get().wrapping_add(slots));
    }

    /// Accounts for the end of a slab.
    #[inline(always)]
    pub(crate) fn count_out(&self, slab: &Slab<P>) {
        let free = slab.objects.wrapping_sub(slab.taken());
        self.slabs.set(self.slabs.get() - 1);
        self.slots.set(self.slots.get() - usize::from(slab.objects));
        (self.free_slots).set(self.free_slots.get().wrapping_sub(free.into()));
    }

    /// How many slabs have a free slot, and how many slots of those are not free.
    pub(crate) fn count_listed(&self) -> (usize, usize) {
        let (mut slabs, mut taken) = (0, 0);
        for list in [&self.partial, &self.reserved, &self.empty] {
            // SAFETY: The closure only counts.
            unsafe {
                list.for_each(|slab| {
                    slabs += 1;
                    taken += usize::from(slab.taken());
                })
            }
        }
        (slabs, taken)
    }

    /// Moves every empty slab to `ended`.
    pub(crate) fn end_empty_slabs(&self, ended: &Queue<Slab<P>, Ended>) {
        while let Some(slab) = self.pop_empty() {
            // SAFETY: It has just left `empty`, so all its slots are free.
            unsafe { self.end(Meta::from_raw(slab), ended) };
        }
    }

    /// Moves every slab whose taken slots are all counted as dead to `ended`.
    pub(crate) fn end_dead_slabs(&self, ended: &Queue<Slab<P>, Ended>) {
        for list in [&self.partial, &self.reserved] {
            let unseen = List::on_stack();
            unseen.swap(list);
            while let Some(slab) = unseen.pop_front() {
                // SAFETY: It has a free slot, so it can end only under this lock, and it has just
                // left its list. With the count at `objects`, no dead slot can be claimed.
                unsafe {
                    let slab = Meta::from_raw(slab);
                    if slab.dead.compare_and_swap(slab.taken(), slab.objects) {
                        self.end(slab, ended);
                    } else {
                        list.push_back(slab);
                    }
                }
            }
        }
    }

    fn is_node_of(&self, slab: &Slab<P>) -> bool {
        let own = slab.cache.nodes.get(usize::from(slab.flags().node().0));
        own.is_some_and(|own| {
            let own = ptr::from_ref(own);
            (own as usize..own.wrapping_add(1) as usize).contains(&(ptr::from_ref(self) as usize))
        })
    }

    /// The list that `slab` is on while it has both free and taken slots.
    #[inline(always)]
    fn list_for(&self, slab: &Slab<P>) -> &List<Slab<P>, P::Store> {
        if slab.flags().has(SlabFlags::RESERVES) {
            &self.reserved
        } else {
            &self.partial
        }
    }

    /// If `partial` has no slab, an empty one moves there. The caller then takes a slot from it.
    #[inline(always)]
    fn first_partial(&self) -> Option<NonNull<Slab<P>>> {
        self.partial.first().or_else(|| {
            let slab = self.pop_empty()?;
            // SAFETY: It has just left `empty`, which has no slab from the reserves.
            unsafe { self.partial.push_front(Meta::from_raw(slab)) };
            Some(slab)
        })
    }

    /// # Safety
    ///
    /// `slab` is on [`NodeSlabs::list_for`] it. `receive` leaves the node alone, and does not hand
    /// the slots out.
    #[inline(always)]
    unsafe fn take_from(
        &self,
        slab: NonNull<Slab<P>>,
        most: u32,
        receive: impl FnMut(Slot<P>),
    ) -> u32 {
        // SAFETY: A listed slab has not ended, and cannot while this lock is held.
        unsafe {
            let slab = Meta::from_raw(slab);
            let count = slab.take_free(most, receive);
            (self.free_slots).set(self.free_slots.get().wrapping_sub(count as usize));
            if slab.first_free() == MapEntry::END {
                self.list_for(&slab).remove(slab);
            }
            count
        }
    }

    /// # Safety
    ///
    /// `slab` is on [`NodeSlabs::list_for`] it.
    unsafe fn take_one_from(&self, slab: NonNull<Slab<P>>) -> Option<Slot<P>> {
        let mut taken = None;
        // SAFETY: The slab is on its list, and the closure only stores the slot.
        unsafe { self.take_from(slab, 1, |slot| taken = Some(slot)) };
        taken
    }

    fn pop_empty(&self) -> Option<NonNull<Slab<P>>> {
        let slab = self.empty.pop_front()?;
        self.empty_count.set(self.empty_count.get() - 1);
        Some(slab)
    }

    /// # Safety
    ///
    /// `slab` is on [`NodeSlabs::list_for`] it, and all its slots are free.
    #[inline(never)]
    unsafe fn emptied(&self, slab: SlabRef<'_, P>, ended: &Queue<Slab<P>, Ended>) {
        // SAFETY: The slab leaves the list that it is on, and nobody holds a slot of it.
        unsafe {
            self.list_for(&slab).remove(slab);
            if slab.flags().has(SlabFlags::RESERVES) || self.empty_count.get() >= self.max_empty {
                return self.end(slab, ended);
            }
            self.empty.push_front(slab);
        }
        self.empty_count.set(self.empty_count.get() + 1);
    }

    /// # Safety
    ///
    /// `slab` has just left one of the lists, and nobody holds or can claim a slot of it.
    unsafe fn end(&self, slab: SlabRef<'_, P>, ended: &Queue<Slab<P>, Ended>) {
        self.count_out(&slab);
        // SAFETY: Off the lists, its free slots cannot be taken either, and nobody else ends it.
        ended.push(unsafe { Owned::new(slab) });
    }
}
