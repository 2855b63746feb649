// SPDX-License-Identifier: GPL-2.0

//! The protected caches' part in the temporal layer's scan.

use super::boot::{mode, protected_heap, Mode};
use super::platform::Protected;
use core::ops::Range;
use ironheap_base::{Address, Cpus};
use ironheap_slab::{Heap, SlotState};

/// Runs `work` if there is a domain.
pub(crate) fn with_protected_heap(work: impl FnOnce(&Heap<Protected>)) {
    if mode() != Mode::Off {
        work(protected_heap());
    }
}

/// Keeps the slot that `address` is in dead, if it is so.
#[inline(never)]
pub(crate) fn note_pointer(address: Address) {
    with_protected_heap(|heap| _ = heap.note_pointer(address, &Protected::pin()));
}

/// Shows the live objects of protected caches, but for hidden ones.
pub(crate) fn for_each_readable_object(mut visit: impl FnMut(Range<Address>)) {
    with_protected_heap(|heap| {
        heap.for_each_slot(SlotState::Live, |object| {
            if object.owner().is_some_and(|owner| !owner.hidden) {
                visit(object.address()..object.address().plus(object.bytes()));
            }
        })
    });
}
