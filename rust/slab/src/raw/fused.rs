// SPDX-License-Identifier: GPL-2.0

//! The fast paths for a store behind a gate, each of which opens it once. They keep interrupts out
//! by turning them off, since marking the sheaf as open would take two more writes.

use super::sheaf::{swap_out, Top};
use super::slot::SlotRef;
use super::types::{Cache, Platform, Slot};
use crate::flags::SlabFlags;
use crate::state::MapEntry;
use core::mem::{size_of, ManuallyDrop};
use core::ptr::NonNull;
use ironheap_base::{Address, Node, Store};

impl<P: Platform> Cache<P> {
    /// Shows `take` this CPU's local slots, if there are any and they are on `node`.
    #[inline(always)]
    fn with_slots<R>(
        &self,
        node: Option<Node>,
        pin: &P::Pin,
        take: impl FnOnce(Top<'_, Slot<P>, P::Store>, usize) -> R,
    ) -> Option<R> {
        assert!(P::Store::is_gated());
        let sheaf = self.local_sheaf(pin)?;
        P::Store::uninterrupted(
            #[inline(always)]
            move || {
                let top = (sheaf.top()).filter(|top| node.unwrap_or(top.node) == top.node)?;
                let newest = top.len.get().checked_sub(1)?;
                Some(take(top, newest as usize))
            },
        )
    }

    /// Makes the newest slot of this CPU's sheaf live.
    #[inline(always)]
    pub(crate) fn hand_out_at_once(&self, node: Option<Node>, pin: &P::Pin) -> Option<Address> {
        self.with_slots(node, pin, |top, newest| {
            // SAFETY: The slot is initialised, and nothing else runs on the sheaf's CPU until the
            // lower length keeps it from being read again.
            let slot = unsafe { top.bottom.as_ptr().add(newest).read() };
            P::Store::pop_and_mark(top.len, &slot.entry, MapEntry::LIVE.0);
            slot.address
        })
    }

    /// Takes that slot, and says where the one after it is, if there is one.
    #[inline(always)]
    pub(crate) fn pop_at_once(
        &self,
        node: Option<Node>,
        pin: &P::Pin,
    ) -> Option<(Slot<P>, Address)> {
        self.with_slots(node, pin, |top, newest| {
            top.len.set(newest as u32);
            // SAFETY: The slots up to `newest` are initialised, and nothing else runs on the
            // sheaf's CPU. The lower length keeps that one from being read again.
            unsafe {
                let next = (*top.bottom.as_ptr().add(newest.saturating_sub(1))).address;
                (top.bottom.as_ptr().add(newest).read(), next)
            }
        })
    }

    /// [`Cache::pop_at_random`]
    #[inline(always)]
    pub(crate) fn pop_at_random_at_once(
        &self,
        node: Option<Node>,
        last_resort: bool,
        pin: &P::Pin,
    ) -> Option<Slot<P>> {
        self.with_slots(
            node,
            pin,
            #[inline(always)]
            move |top, newest| {
                let len = newest.wrapping_add(1);
                if len < self.choices.into() && !last_resort {
                    return None;
                }
                let index = self.choose_place(len).min(newest);
                Some(P::Store::batch(
                    #[inline(always)]
                    move || {
                        top.len.set(newest as u32);
                        // SAFETY: The slots up to `newest` are initialised, and nothing else runs
                        // on the sheaf's CPU. The length has been lowered.
                        unsafe { swap_out::<_, P::Store>(top.bottom, index, newest) }
                    },
                ))
            },
        )?
    }
}

impl<P: Platform> SlotRef<'_, P> {
    /// Frees a live slot that can go straight into this CPU's sheaf, and says whether it has.
    #[inline(always)]
    pub(super) fn free_at_once(&self, pin: &P::Pin) -> bool {
        let is_plain = |node| self.slab().flags() == SlabFlags::plain(node);
        // SAFETY: A live slot is anyone's to claim.
        unsafe { self.push_at_once(MapEntry::LIVE, is_plain, pin) }
    }

    /// Pushes the slot on the local stack of this CPU's sheaf, if its entry is `expected`, and that
    /// stack has space and is for the slot's shard and a node that `accepts`. Says whether it has.
    ///
    /// # Safety
    ///
    /// `expected` is live, or is the entry of a slot that the caller has freed and then gives up.
    #[inline(always)]
    pub(super) unsafe fn push_at_once(
        &self,
        expected: MapEntry,
        accepts: impl FnOnce(Node) -> bool,
        pin: &P::Pin,
    ) -> bool {
        assert!(P::Store::is_gated() && size_of::<Slot<P>>() == 2 * size_of::<usize>());
        let Some(sheaf) = self.cache().local_sheaf(pin) else {
            return false;
        };
        let fits = |top: &Top<'_, Slot<P>, P::Store>| {
            accepts(top.node)
                && top.len.get() < top.capacity
                && sheaf.takes(self.slab().shard(), P::tick)
        };
        let claim = [expected.0, MapEntry::freed(self.index() as u16).0];
        P::Store::uninterrupted(|| {
            // SAFETY: The place above the stack's slots is unused, and nothing else runs on the
            // sheaf's CPU. The `Slot` counts only if the claim succeeds, and then keeps its slab.
            sheaf.top().filter(fits).is_some_and(|top| unsafe {
                let place = NonNull::new_unchecked(top.bottom.as_ptr().add(top.len.get() as usize));
                let slot = ManuallyDrop::new(Slot {
                    address: self.address(),
                    entry: self.entry.hold(),
                });
                P::Store::swap_and_push(&self.entry, claim, top.len, place, slot)
            })
        })
    }
}
