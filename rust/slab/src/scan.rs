// SPDX-License-Identifier: GPL-2.0

//! The heap's part in a scan, which frees the dead slots that nothing points at.
//!
//! One task at a time calls [`Heap::mark_candidates`]. Then, while nothing else runs, each pointer
//! goes to [`Heap::note_pointer`]. [`Heap::free_candidates`] frees the slots that were dead
//! before, and that no pointer has struck out.

use crate::heap::Heap;
use crate::platform::Platform;
use crate::slab::{Route, Slab, SlotView};
use crate::state::{MapEntry, SlotState};
use core::ops::Range;
use ironheap_base::{Address, Frame, PAGE_SIZE};

/// A smaller user window is not worth splitting an object for.
const LARGEST_SCANNED_WINDOW: usize = 64;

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
    /// Nominates each dead slot. `cond_resched` is called now and then, with the task not pinned.
    pub fn mark_candidates(&self, cond_resched: impl FnMut()) {
        self.for_each_slot_of_dead_slabs(cond_resched, |view| {
            let index = view.index as u16;
            // Only the scanning task changes a dead entry.
            if view.entry() == MapEntry::dead(index) {
                view.entry.set(MapEntry::nominated(index).0);
            }
        });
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
        if slab.dead.get() == 0 && !withholds(&slab) {
            return Noted::NoDeadSlot;
        }
        if let Some(view) = slab.slot_at(slab.cache.geometry().index_at(offset)) {
            let index = view.index as u16;
            if view.entry() == MapEntry::nominated(index) {
                view.entry.set(MapEntry::dead(index).0);
            }
        }
        Noted::Slot
    }

    /// Frees the slots that are still nominated. `cond_resched` is as for [`Heap::mark_candidates`].
    pub fn free_candidates(&self, cond_resched: impl FnMut()) {
        self.for_each_slot_of_dead_slabs(cond_resched, |view| {
            let nominated = MapEntry::nominated(view.index as u16);
            if view.entry() != nominated || !(withholds(&view.slab) || uncount_one(&view.slab)) {
                return;
            }
            if let Some(slot) = view.claim(nominated) {
                self.free_dead(view.slab, slot);
            }
        });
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
        let (window, bytes) = (slab.cache.usercopy_region(), slab.slot_bytes());
        let skips = window.len() > LARGEST_SCANNED_WINDOW && slab.cache.policy.holds_user_data;
        let mut run = slab.base..slab.base;
        let mut add = |part: Range<Address>| {
            if part.start != run.end {
                visit(core::mem::replace(&mut run, part.start..part.start));
            }
            run.end = part.end;
        };
        for view in slab
            .slots()
            .filter(|view| view.entry().state() == SlotState::Live)
        {
            let start = view.address;
            if skips {
                add(start..start.plus(window.start));
                add(start.plus(window.end)..start.plus(bytes));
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
        mut visit: impl FnMut(SlotView<P>),
    ) {
        self.table.for_each_slab(cond_resched, |slab, _pin| {
            if withholds(&slab) || (1..slab.objects).contains(&slab.dead.get()) {
                slab.slots().for_each(&mut visit);
            }
        });
    }
}

/// Such a slab does not count its dead slots.
#[inline(always)]
fn withholds<P: Platform>(slab: &Slab<P>) -> bool {
    slab.route().has(Route::DELAYED)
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
