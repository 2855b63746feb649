// SPDX-License-Identifier: GPL-2.0

//! A slot's changes of state, other than entering and leaving the free list.

use super::meta::{Held, Meta};
use super::types::{Cache, Platform, Slab, SlabRef, Slot};
use crate::flags::SlabFlags;
use crate::state::{MapEntry, SlotState};
use core::ptr::NonNull;
use ironheap_base::{Address, Cell};

/// A slot that the borrower need not hold, so its state may change at any time.
///
/// # Invariants
///
/// `address` and `entry` are those of the slot numbered `index` in `slab`.
pub(crate) struct SlotRef<'a, P: Platform> {
    slab: SlabRef<'a, P>,
    index: usize,
    address: Address,
    pub(super) entry: Meta<'a, Cell<u16, P::Store>>,
}

impl<P: Platform> Clone for SlotRef<'_, P> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Platform> Copy for SlotRef<'_, P> {}

impl<'a, P: Platform> SlabRef<'a, P> {
    /// The slot numbered `index`, whoever holds it.
    #[inline(always)]
    pub(crate) fn slot_at(self, index: usize) -> Option<SlotRef<'a, P>> {
        (index < self.objects.into()).then(|| SlotRef {
            slab: self,
            index,
            address: (self.base).plus(index.wrapping_mul(self.cache.geometry.stride())),
            // SAFETY: `index` is below `objects`, and `Slab::place` has filled the map.
            entry: unsafe { self.entry(index) },
        })
    }

    #[inline(always)]
    pub(crate) fn slots(self) -> impl Iterator<Item = SlotRef<'a, P>> {
        (0..usize::from(self.objects)).map_while(move |index| self.slot_at(index))
    }
}

impl<'a, P: Platform> SlotRef<'a, P> {
    #[inline(always)]
    pub(crate) fn slab(&self) -> SlabRef<'a, P> {
        self.slab
    }

    #[inline(always)]
    pub(crate) fn cache(&self) -> &'a Cache<P> {
        &self.slab.into_ref().cache
    }

    #[inline(always)]
    pub(crate) fn index(&self) -> usize {
        self.index
    }

    #[inline(always)]
    pub(crate) fn address(&self) -> Address {
        self.address
    }

    #[inline(always)]
    pub(crate) fn entry(&self) -> MapEntry {
        MapEntry(self.entry.get())
    }

    /// Where its map entry is.
    pub(crate) fn entry_place(&self) -> NonNull<u8> {
        self.entry.as_raw().cast()
    }

    /// Takes a live slot. Of all who try any claim at once, exactly one succeeds.
    #[inline(always)]
    pub(crate) fn claim_live(&self) -> Option<Slot<P>> {
        // SAFETY: A slab with a live slot has not ended, and the slot is not counted as dead.
        unsafe { self.claim(MapEntry::LIVE) }
    }

    /// Takes a live slot of a debugged cache.
    pub(crate) fn claim_debugged(&self) -> Option<Slot<P>> {
        // SAFETY: A slab with a live slot has not ended, and the slot is not counted as dead.
        unsafe { self.claim(MapEntry::LIVE_DEBUGGED) }
    }

    /// Takes a dead slot of [`SlabFlags::DELAYED`].
    #[inline]
    pub(crate) fn claim_dead(&self) -> Option<Slot<P>> {
        if !self.slab.flags().has(SlabFlags::DELAYED) {
            return None;
        }
        // SAFETY: Such a slab does not count its dead slots, and does not end while it has one.
        let claim = |entry: fn(u16) -> MapEntry| unsafe { self.claim(entry(self.index as u16)) };
        // A scan may be turning either into the other.
        while self.entry().state() == SlotState::Dead {
            if let Some(slot) = claim(MapEntry::dead).or_else(|| claim(MapEntry::candidate)) {
                return Some(slot);
            }
        }
        None
    }

    /// Takes a candidate, unless its slab has ended.
    #[inline]
    pub(crate) fn claim_candidate(&self) -> Option<Slot<P>> {
        let candidate = MapEntry::candidate(self.index as u16);
        if self.entry() != candidate
            || !(self.slab.flags().has(SlabFlags::DELAYED) || uncount_one(&self.slab))
        {
            return None;
        }
        // SAFETY: Either the slab does not count its dead slots, or its count has just been lowered
        // for this one, and so cannot reach the number that ends the slab.
        unsafe { self.claim(candidate) }
    }

    /// Makes a dead slot a candidate for reuse, and says whether it is one. Other slots are spared
    /// the locked instruction.
    #[inline(always)]
    pub(crate) fn mark_candidate(&self) -> bool {
        let (dead, candidate) = (
            MapEntry::dead(self.index as u16),
            MapEntry::candidate(self.index as u16),
        );
        self.entry().state() == SlotState::Dead
            && (self.entry.compare_and_swap(dead.0, candidate.0) || self.entry() == candidate)
    }

    /// Undoes [`SlotRef::mark_candidate`].
    #[inline(always)]
    pub(crate) fn unmark_candidate(&self) {
        let index = self.index as u16;
        if self.entry() == MapEntry::candidate(index) {
            (self.entry).compare_and_swap(MapEntry::candidate(index).0, MapEntry::dead(index).0);
        }
    }

    /// Keeps a live slot so for good, and says whether it was live.
    pub(crate) fn leak(&self) -> bool {
        [MapEntry::LIVE, MapEntry::LIVE_DEBUGGED, MapEntry::LEAKED]
            .iter()
            .any(|live| self.entry.compare_and_swap(live.0, MapEntry::LEAKED.0))
    }

    /// Makes a live slot dead without counting it, and says whether it was live.
    #[inline(always)]
    pub(super) fn make_dead(&self) -> bool {
        (self.entry).compare_and_swap(MapEntry::LIVE.0, MapEntry::dead(self.index as u16).0)
    }

    /// # Safety
    ///
    /// The descriptor is not freed while the result is used.
    #[inline(always)]
    pub(super) unsafe fn extend<'b>(self) -> SlotRef<'b, P> {
        // SAFETY: The descriptor stays, and the map is freed only with it.
        unsafe {
            SlotRef {
                slab: Meta::from_raw(self.slab.as_raw()),
                index: self.index,
                address: self.address,
                entry: Meta::from_raw(self.entry.as_raw()),
            }
        }
    }

    /// # Safety
    ///
    /// If the entry is `expected`, the slot is live or dead, its slab has not ended, and the slab's
    /// count of dead slots leaves it out.
    #[inline(always)]
    unsafe fn claim(&self, expected: MapEntry) -> Option<Slot<P>> {
        let cached = MapEntry::freed(self.index as u16);
        (self.entry.compare_and_swap(expected.0, cached.0)).then(|| Slot {
            address: self.address,
            // SAFETY: The slot is neither free nor counted as dead, so its slab cannot end.
            entry: unsafe { self.entry.hold() },
        })
    }
}

/// Takes a dead slot off the slab's count, so that the slab cannot end. Fails if it has ended.
fn uncount_one<P: Platform>(slab: &Slab<P>) -> bool {
    loop {
        let dead = slab.dead.get();
        if !(1..slab.objects).contains(&dead) {
            return false;
        }
        if slab.dead.compare_and_swap(dead, dead - 1) {
            return true;
        }
    }
}

impl<P: Platform> Slot<P> {
    #[inline(always)]
    pub(super) fn index(&self) -> u16 {
        MapEntry(self.entry.get()).index()
    }

    #[inline(always)]
    pub(crate) fn slab(&self) -> SlabRef<'_, P> {
        let offset = Slab::<P>::entry_offset(self.index().into()) as isize;
        // SAFETY: A cached entry holds its own index, so this leads back to the descriptor.
        unsafe { self.entry.meta().neighbour(offset.wrapping_neg()) }
    }

    pub(crate) fn as_ref(&self) -> SlotRef<'_, P> {
        SlotRef {
            slab: self.slab(),
            index: self.index().into(),
            address: self.address,
            entry: self.entry.meta(),
        }
    }

    #[inline(always)]
    pub(crate) fn with_slab(self) -> SlotWithSlab<P> {
        SlotWithSlab {
            // SAFETY: The slot goes with it, and keeps the slab from ending.
            slab: unsafe { self.slab().hold() },
            slot: self,
        }
    }

    /// Makes the slot live.
    #[inline(always)]
    pub(crate) fn hand_out(self) -> Address {
        self.entry.publish(MapEntry::LIVE.0);
        self.address
    }

    /// Makes the slot live in a way that the fast paths do not free.
    pub(crate) fn hand_out_debugged(self) -> Address {
        self.entry.publish(MapEntry::LIVE_DEBUGGED.0);
        self.address
    }
}

/// A [`Slot`] whose descriptor has been looked up.
///
/// # Invariants
///
/// `slab` is the slab of `slot`.
#[must_use]
pub(crate) struct SlotWithSlab<P: Platform> {
    pub(super) slab: Held<Slab<P>>,
    pub(super) slot: Slot<P>,
}

impl<P: Platform> SlotWithSlab<P> {
    #[inline(always)]
    pub(crate) fn slab(&self) -> SlabRef<'_, P> {
        self.slab.meta()
    }
}
