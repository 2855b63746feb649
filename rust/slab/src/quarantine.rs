// SPDX-License-Identifier: GPL-2.0

//! The end of slots and slabs under [`crate::Reuse::Scanned`].
//!
//! A freed slot is dead. A slab whose slots are all dead waits in the quarantine, where a second
//! free is still told apart, until the platform has closed its address.

use crate::free::Refused;
use crate::heap::Heap;
use crate::meta::Meta;
use crate::node::Unwanted;
use crate::platform::Platform;
use crate::slab::{Slab, Slot, SlotView};
use crate::state::MapEntry;
use ironheap_base::{Block, Name};

/// Slabs that have left the quarantine and the table. Dropping it leaks them.
#[must_use]
pub struct Quarantined<'heap, P: Platform> {
    heap: &'heap Heap<P>,
    slabs: Unwanted<P>,
}

impl<P: Platform> Heap<P> {
    /// Makes `slot` dead.
    #[inline(always)]
    pub(crate) fn bury(&self, slab: Meta<Slab<P>>, slot: Slot<P>, pin: P::Pin) {
        slot.withhold();
        self.count_buried(slab, pin)
    }

    /// The same in one step, for a slot that should be live and whose free nobody watches.
    #[inline(always)]
    pub(crate) fn bury_live(&self, view: SlotView<P>, pin: P::Pin) -> Result<(), Refused> {
        let dead = MapEntry::dead(view.index as u16);
        let was_live = view.entry.compare_and_swap(MapEntry::LIVE.0, dead.0);
        was_live
            .then(|| self.count_buried(view.slab, pin))
            .ok_or(Refused)
    }

    /// The pin has kept a scan from seeing the slot before it is counted.
    #[inline(always)]
    fn count_buried(&self, slab: Meta<Slab<P>>, _pin: P::Pin) {
        P::count_dead(slab.cache.geometry().stride());
        let objects = slab.objects;
        loop {
            let before = slab.dead.get();
            let after = before.wrapping_add(1);
            if slab.dead.compare_and_swap(before, after) {
                if after == objects {
                    self.end_dead_slab(slab);
                }
                return;
            }
        }
    }

    /// It has no free slot, so it is on no list.
    #[inline(never)]
    fn end_dead_slab(&self, slab: Meta<Slab<P>>) {
        let slabs = slab.cache.node(slab.route().node());
        slabs.lock().count_out(&slab);
        self.retire(slab);
    }

    /// Empties the quarantine.
    pub fn take_quarantined(&self) -> Quarantined<'_, P> {
        let slabs = Unwanted::new();
        self.retired.take_quarantined(&slabs);
        slabs.for_each(|slab| {
            if slab.cache.is_debugged() {
                // SAFETY: Its pages stay until it is released. They could be written until now.
                unsafe { crate::debug::validate(slab) };
            }
            self.table.remove(&slab)
        });
        Quarantined { heap: self, slabs }
    }
}

impl<P: Platform> Quarantined<'_, P> {
    /// Shows each slab's block, and the name of its cache.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(&Block, Name)) {
        self.slabs
            .for_each(|slab| visit(&slab.block(), slab.cache.name()));
    }

    /// Frees the slabs, and passes the size of each to `released`.
    ///
    /// # Safety
    ///
    /// A grace period has passed since they were taken, and their addresses no longer lead to
    /// their pages.
    #[inline]
    pub unsafe fn release(self, mut released: impl FnMut(usize)) {
        while let Some(slab) = self.slabs.pop_front() {
            let bytes = slab.bytes();
            // SAFETY: The caller vouches for it, and `retire` has kept the pages.
            unsafe { self.heap.forget(slab, true) };
            released(bytes);
        }
    }
}
