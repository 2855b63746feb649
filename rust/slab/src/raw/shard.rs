// SPDX-License-Identifier: GPL-2.0

//! How slabs move between a shard's lists as their slots are taken and put back, and from one
//! shard to another.
//!
//! A [`Shard`] is reached only through its lock's guard, so each method runs under the lock.

use super::list::List;
use super::meta::Meta;
use super::queue::{Owned, Queue};
use super::sheaf::Stack;
use super::slot::SlotWithSlab;
use super::types::{Ended, Platform, Shard, Slab, SlabRef, Slot};
use crate::flags::SlabFlags;
use crate::state::MapEntry;
use core::ptr::NonNull;
use ironheap_base::{Cell, PlainStore};

/// A CPU with many slabs also keeps one slot in this many. Its needs vary by more than a few slabs,
/// and a slab that it gives away with live objects has two users.
const KEPT_DIVISOR: usize = 8;

/// Slabs that have left one shard for another, and what they add to its counts.
#[must_use]
pub(super) struct Moving<P: Platform> {
    list: List<Slab<P>, PlainStore>,
    slabs: usize,
    slots: usize,
    free_slots: usize,
}

impl<P: Platform> Shard<P> {
    /// # Safety
    ///
    /// The result is moved into the store, behind a lock, before it is used.
    pub(super) unsafe fn for_store(number: u16, max_empty: u16, keeps: u16) -> Self {
        // SAFETY: The lists and cells move into the store with the result.
        unsafe {
            Self {
                partial: List::for_store(),
                reserved: List::for_store(),
                empty: List::for_store(),
                empty_count: Cell::for_store(0),
                max_empty: Cell::for_store(max_empty),
                number,
                keeps: Cell::for_store(keeps),
                slabs: Cell::for_store(0),
                slots: Cell::for_store(0),
                free_slots: Cell::for_store(0),
            }
        }
    }

    /// Sets how many empty slabs it keeps, and how many free slots it keeps from others.
    pub(super) fn set_limits(&self, max_empty: u16, keeps: u16) {
        self.max_empty.set(max_empty);
        self.keeps.set(keeps);
    }

    /// Adds a slab, and takes one of its slots before anyone else can.
    ///
    /// # Safety
    ///
    /// `slab` is new, is in the table, and is of this cache and node.
    pub(super) unsafe fn add(&self, slab: SlabRef<'_, P>) -> Option<Slot<P>> {
        let slots = usize::from(slab.objects);
        slab.shard.set(self.number);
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

    /// How many free slots it has that are not from the reserves, up to `most`.
    #[inline]
    pub(crate) fn ordinary_slots(&self, most: usize) -> usize {
        self.find_slot(most).map_or_else(|found| found, |_| most)
    }

    /// Takes the free slot that comes after `skipped` others, none of them from the reserves.
    #[inline]
    pub(crate) fn take_after(&self, skipped: usize) -> Option<Slot<P>> {
        let (listed, steps) = self.find_slot(skipped).ok()?;
        // SAFETY: A listed slab cannot end while this lock is held. One that has no slot taken is on
        // `empty`, and leaves it for the list that `take_one_from` expects.
        unsafe {
            let slab = Meta::from_raw(listed);
            if slab.taken() == 0 {
                self.empty.remove(slab);
                self.empty_count.set(self.empty_count.get() - 1);
                self.partial.push_back(slab);
            }
            slab.put_first(steps);
            self.take_one_from(listed)
        }
    }

    /// The slab of that slot and its place in the free list, or else how many there are.
    #[inline]
    fn find_slot(&self, skipped: usize) -> Result<(NonNull<Slab<P>>, usize), usize> {
        let mut before = 0;
        let mut has_slot = |slab: &Slab<P>| {
            let after = before + usize::from(slab.objects.wrapping_sub(slab.taken()));
            after > skipped || {
                before = after;
                false
            }
        };
        // SAFETY: The closure only counts.
        let found = unsafe {
            (self.partial.find(&mut has_slot)).or_else(|| self.empty.find(&mut has_slot))
        };
        found.map(|slab| (slab, skipped - before)).ok_or(before)
    }

    /// Frees a slot of one of its slabs. If that slab is then empty and the shard has enough of
    /// those, the slab goes to `ended`. [`Shard::count_freed`] must follow.
    #[inline(always)]
    pub(crate) fn put(&self, slot: SlotWithSlab<P>, ended: &Queue<Slab<P>, Ended>) {
        let slab = slot.slab.meta();
        debug_assert_eq!(slab.shard(), self.number);
        // SAFETY: The slab is this shard's, so it can end only under this lock while it has a free
        // slot. A full one was on no list and not moving, and is on `list_for` it afterwards.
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

    /// Accounts for a batch of [`Shard::put`].
    #[inline(always)]
    pub(crate) fn count_freed(&self, slots: usize) {
        // Slabs that left during the batch may have taken the count below zero.
        (self.free_slots).set(self.free_slots.get().wrapping_add(slots));
    }

    /// Whether it has more free slots than it keeps for itself.
    #[inline(always)]
    pub(crate) fn has_spare_slots(&self) -> bool {
        let (free, keeps) = (self.free_slots.get(), usize::from(self.keeps.get()));
        free > keeps && (keeps == 0 || free - keeps > self.slots.get() / KEPT_DIVISOR)
    }

    /// Whether it has a free slot that is not from the reserves.
    pub(crate) fn has_ordinary_slots(&self) -> bool {
        !self.partial.is_empty() || !self.empty.is_empty()
    }

    /// Gives up slabs until they have `wanted` free slots, or it has no more to spare.
    ///
    /// # Safety
    ///
    /// `to` is the number of another shard of this cache and node, which will get the result.
    pub(super) unsafe fn give(&self, to: u16, wanted: usize) -> Moving<P> {
        let mut moving = Moving {
            list: List::on_stack(),
            slabs: 0,
            slots: 0,
            free_slots: 0,
        };
        while moving.free_slots < wanted && self.has_spare_slots() {
            // A CPU goes on using the objects in its partial slabs, so its empty ones go first.
            let empty = (self.keeps.get() != 0).then(|| self.pop_empty()).flatten();
            let Some(slab) =
                empty.or_else(|| self.partial.pop_front().or_else(|| self.pop_empty()))
            else {
                break;
            };
            // SAFETY: It has just left its list. With a free slot and on no shard's list, it cannot
            // end until it has been received.
            let slab = unsafe {
                let slab = Meta::from_raw(slab);
                moving.list.push_back(slab);
                slab
            };
            self.count_out(&slab);
            moving.slabs += 1;
            moving.slots += usize::from(slab.objects);
            moving.free_slots += usize::from(slab.objects - slab.taken());
            slab.is_moving.set(1);
            // From here on, its slots are put back under the other lock.
            slab.shard.publish(to);
        }
        moving
    }

    /// # Safety
    ///
    /// The slabs were given to this shard.
    pub(super) unsafe fn receive(&self, moving: Moving<P>) {
        self.slabs.set(self.slabs.get() + moving.slabs);
        self.slots.set(self.slots.get() + moving.slots);
        self.count_freed(moving.free_slots);
        while let Some(slab) = moving.list.pop_front() {
            // SAFETY: A moving slab has not ended, has a free slot, and is not from the reserves.
            // It has just left the only list that it was on.
            unsafe {
                let slab = Meta::from_raw(slab);
                slab.is_moving.set(0);
                if slab.taken() == 0 {
                    self.push_empty(slab);
                } else {
                    self.partial.push_back(slab);
                }
            }
        }
    }

    /// Accounts for a slab that ends or leaves.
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

    /// Looks at up to `most` slabs of each list, and moves those whose taken slots are all counted
    /// as dead to `ended`. The others go to the back. Says whether it has seen them all.
    pub(crate) fn end_dead_slabs(&self, most: usize, ended: &Queue<Slab<P>, Ended>) -> bool {
        let go_through = |list: &List<Slab<P>, P::Store>| {
            let mut first_kept = None;
            for _ in 0..most {
                if list.first() == first_kept {
                    break;
                }
                let Some(first) = list.pop_front() else { break };
                // SAFETY: It has a free slot, so it can end only under this lock, and it has just
                // left its list. With the count at `objects`, no dead slot can be claimed.
                unsafe {
                    let slab = Meta::from_raw(first);
                    if slab.dead.compare_and_swap(slab.taken(), slab.objects) {
                        self.end(slab, ended);
                    } else {
                        list.push_back(slab);
                        first_kept.get_or_insert(first);
                    }
                }
            }
            list.first() == first_kept
        };
        [&self.partial, &self.reserved].map(go_through) == [true; 2]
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
    /// `slab` is on [`Shard::list_for`] it. `receive` leaves the shard alone, and does not hand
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
    /// `slab` is on [`Shard::list_for`] it.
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
    /// `slab` is this shard's and is on no list. All its slots are free.
    #[inline(always)]
    unsafe fn push_empty(&self, slab: SlabRef<'_, P>) {
        // SAFETY: It is on no list, and ends only after it has left this one.
        unsafe { self.empty.push_front(slab) };
        self.empty_count.set(self.empty_count.get() + 1);
    }

    /// # Safety
    ///
    /// `slab` is moving or is on [`Shard::list_for`] it, and all its slots are free.
    #[inline(never)]
    unsafe fn emptied(&self, slab: SlabRef<'_, P>, ended: &Queue<Slab<P>, Ended>) {
        if slab.is_moving.get() != 0 {
            return;
        }
        // SAFETY: The slab leaves the list that it is on, and nobody holds a slot of it.
        unsafe {
            self.list_for(&slab).remove(slab);
            if slab.flags().has(SlabFlags::RESERVES)
                || self.empty_count.get() >= self.max_empty.get()
            {
                return self.end(slab, ended);
            }
            self.push_empty(slab);
        }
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
