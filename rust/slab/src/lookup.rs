// SPDX-License-Identifier: GPL-2.0

//! From an address to its slot.

use crate::raw::pinned::PinnedSlot;
use crate::raw::slot::SlotRef;
use crate::raw::types::{Cache, Heap, Platform, SlabRef};
use core::ops::Range;
use core::ptr;
use ironheap_base::{Address, Frame};

impl<P: Platform> Heap<P> {
    /// The slab that has the page at `address`, in that mapping or another.
    #[inline(always)]
    pub(crate) fn slab_near<'pin>(
        &self,
        address: Address,
        pin: &'pin P::Pin,
    ) -> Option<SlabRef<'pin, P>> {
        let key = (self.alias_key(address)).unwrap_or_else(|| P::frame_of(address));
        self.table.slab_at(key, pin)
    }

    /// Where the table has `address`, if not under its frame alone.
    #[inline(always)]
    pub(crate) fn alias_key(&self, address: Address) -> Option<Frame> {
        P::alias_page(address).map(|number| self.table.alias_key(number))
    }

    /// The one way from an address to its slot. An address outside the slab's own mapping of the
    /// frame can give any slot, so the caller compares the two.
    #[inline(always)]
    pub(crate) fn slot_around<'pin>(
        &self,
        address: Address,
        pin: &'pin P::Pin,
    ) -> Option<SlotRef<'pin, P>> {
        let slab = self.slab_near(address, pin)?;
        slab.slot_at(slab.cache.geometry.index_at(address.offset_from(slab.base)))
    }

    /// The slot that starts at `address`, unless its cache is another than `expected`.
    #[inline(always)]
    pub(crate) fn slot_starting_at<'pin>(
        &self,
        address: Address,
        expected: Option<&Cache<P>>,
        pin: &'pin P::Pin,
    ) -> Option<SlotRef<'pin, P>> {
        let slot = self.slot_around(address, pin)?;
        let is_expected = expected.map_or(true, |expected| ptr::eq(expected, &*slot.slab().cache));
        (slot.address() == address && is_expected).then_some(slot)
    }

    /// [`Heap::slot_starting_at`] with a pin of its own.
    #[inline(always)]
    pub(crate) fn pin_slot(
        &self,
        address: Address,
        expected: Option<&Cache<P>>,
    ) -> Result<PinnedSlot<P>, P::Pin> {
        PinnedSlot::find(
            #[inline(always)]
            |pin| self.slot_starting_at(address, expected, pin),
        )
    }

    /// Calls `visit`, with the task pinned, once for each slab that is there throughout, and
    /// `cond_resched` now and then between them.
    pub(crate) fn for_each_slab(
        &self,
        cond_resched: impl FnMut(),
        mut visit: impl FnMut(SlabRef<'_, P>),
    ) {
        self.table.for_each_frame(cond_resched, |frame, slab| {
            if slab.frame == frame {
                visit(slab)
            }
        })
    }

    /// The same for the slabs that start in `frames`, with `cond_resched` after each.
    #[inline(always)]
    pub(crate) fn for_each_slab_in(
        &self,
        frames: Range<Frame>,
        cond_resched: impl Fn(),
        mut visit: impl FnMut(SlabRef<'_, P>),
    ) {
        let mut next = frames.start;
        while let Some(frame) = self.table.first_in_use(next..frames.end) {
            next = Frame(frame.0 + 1);
            if let Some(slab) = self.table.slab_at(frame, &P::pin()) {
                next = Frame(slab.frame.0 + (1 << slab.order)).max(next);
                if slab.frame == frame {
                    visit(slab)
                }
            }
            cond_resched();
        }
    }
}
