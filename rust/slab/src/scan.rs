// SPDX-License-Identifier: GPL-2.0

//! The heap's part in a scan, which frees the dead slots that nothing points at.
//!
//! One task at a time calls [`Heap::mark_candidates`]. Then, while nothing else runs, each pointer
//! goes to [`Heap::note_pointer`]. [`Heap::free_candidates`] frees the slots that were dead
//! before, and that no pointer leads into. Calls in any other order may free a slot that is still
//! pointed at, but leave the heap consistent.

use crate::error::Refused;
use crate::flags::SlabFlags;
use crate::free::return_to_slabs;
use crate::inspect::Object;
use crate::raw::end::EndedSlabs;
use crate::raw::slot::SlotRef;
use crate::raw::types::{Heap, Platform, Slab, Slot};
use crate::state::SlotState;
use core::iter;
use core::ops::Range;
use ironheap_base::{Address, Frame, PAGE_SIZE};

/// A smaller usercopy region is not worth splitting an object for.
const LARGEST_SCANNED_REGION: usize = 64;

/// What a pointer has led a scan to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noted {
    /// Nothing of this heap's.
    NoSlab,
    /// A slab in which no pointer makes a difference.
    NoDeadSlot,
    /// One slot of a slab in which others may.
    Slot,
}

impl<P: Platform> Heap<P> {
    /// Makes each dead slot a candidate for reuse. `cond_resched` is called now and then, with the
    /// task not pinned.
    pub fn mark_candidates(&self, cond_resched: impl FnMut()) {
        self.for_each_slot_of_dead_slabs(cond_resched, |slot| slot.mark_candidate());
    }

    /// Keeps the slot that `address` is in dead, if it is so.
    #[inline(always)]
    pub fn note_pointer(&self, address: Address, pin: &P::Pin) -> Noted {
        let Some(slab) = self.table.slab_at(P::frame_of(address), pin) else {
            return Noted::NoSlab;
        };
        let offset = address.offset_from(slab.base);
        if offset >= slab.bytes() {
            return Noted::NoSlab;
        }
        if slab.dead() == 0 && !is_delayed(&slab) {
            return Noted::NoDeadSlot;
        }
        if let Some(slot) = slab.slot_at(slab.cache.geometry().index_at(offset)) {
            slot.unmark_candidate();
        }
        Noted::Slot
    }

    /// Frees the slots that are still candidates. `cond_resched` is as for
    /// [`Heap::mark_candidates`].
    pub fn free_candidates(&self, cond_resched: impl FnMut()) {
        self.for_each_slot_of_dead_slabs(cond_resched, |slot| {
            if let Some(held) = slot.claim_candidate() {
                self.free_dead(&slot.slab(), held);
            }
        });
    }

    /// Frees each dead slot of [`crate::Reuse::Delayed`] for which `reusable`, called with the task
    /// pinned, says so. Returns how many. It passes over the candidates of a scan.
    pub fn free_dead_if(&self, mut reusable: impl FnMut(&Object<'_, P>) -> bool) -> usize {
        let mut freed = 0;
        self.for_each_slot(SlotState::Dead, |object| {
            let slot = object.slot;
            let is_wanted = is_delayed(&slot.slab()) && reusable(object);
            if let Some(held) = is_wanted.then(|| slot.claim_dead()).flatten() {
                self.free_dead(&slot.slab(), held);
                freed += 1;
            }
        });
        freed
    }

    /// Frees the dead slot of [`crate::Reuse::Delayed`] that starts at `address`. It refuses the
    /// candidates of a scan.
    pub fn free_dead_at(&self, address: Address) -> Result<(), Refused> {
        let pin = P::pin();
        let slot = self.slot_starting_at(address, None, &pin).ok_or(Refused)?;
        self.free_dead(&slot.slab(), slot.claim_dead().ok_or(Refused)?);
        Ok(())
    }

    /// Puts a slot that was dead on the free list of `slab`, which is its own.
    fn free_dead(&self, slab: &Slab<P>, slot: Slot<P>) {
        P::count_dead(slab.slot_bytes().wrapping_neg());
        let ended = EndedSlabs::new();
        return_to_slabs(&slab.cache, iter::once(slot), &ended);
        self.retire_all(&ended);
    }

    /// Shows the live objects of the slab that starts at `frame`, as few ranges. Under
    /// [`crate::Policy::holds_user_data`], a large usercopy region is left out.
    #[inline]
    pub fn for_each_live_range(
        &self,
        frame: Frame,
        pin: &P::Pin,
        mut visit: impl FnMut(Range<Address>),
    ) {
        let Some(slab) = (self.table.slab_at(frame, pin)).filter(|slab| slab.frame == frame) else {
            return;
        };
        let (region, bytes) = (&slab.cache.usercopy_region, slab.slot_bytes());
        let skips = region.len() > LARGEST_SCANNED_REGION && slab.cache.policy.holds_user_data;
        let mut run = slab.base..slab.base;
        let mut add = |part: Range<Address>| {
            if part.start != run.end {
                visit(core::mem::replace(&mut run, part.start..part.start));
            }
            run.end = part.end;
        };
        for slot in slab
            .slots()
            .filter(|slot| slot.entry().state() == SlotState::Live)
        {
            let start = slot.address();
            if skips {
                add(start..start.plus(region.start));
                add(start.plus(region.end)..start.plus(bytes));
            } else {
                add(start..start.plus(bytes));
            }
        }
        visit(run);
    }

    /// The address that the heap gave out for the byte at `address`, which may be in another
    /// mapping of the same frame.
    pub fn own_address(&self, address: Address) -> Option<Address> {
        let (frame, pin) = (P::frame_of(address), P::pin());
        let slab = self.table.slab_at(frame, &pin)?;
        let page = slab.base.plus((frame.0 - slab.frame.0) * PAGE_SIZE);
        Some(page.plus(address.0 % PAGE_SIZE))
    }

    /// For the slabs that may have dead slots and have not ended.
    fn for_each_slot_of_dead_slabs(
        &self,
        cond_resched: impl FnMut(),
        mut visit: impl FnMut(SlotRef<'_, P>),
    ) {
        self.for_each_slab(cond_resched, |slab| {
            if is_delayed(&slab) || (1..slab.objects).contains(&slab.dead()) {
                slab.slots().for_each(&mut visit);
            }
        });
    }
}

/// Such a slab does not count its dead slots.
#[inline(always)]
fn is_delayed<P: Platform>(slab: &Slab<P>) -> bool {
    slab.flags().has(SlabFlags::DELAYED)
}
