// SPDX-License-Identifier: GPL-2.0

//! The heaps that the collector works on, and what a scan reads beside RAM's ordinary pages.

use super::dead::Dead;
use super::machine::Stopped;
use super::ram::Words;
use core::ops::Range;
use ironheap_base::{Address, Cpus, Frame, Name};
use ironheap_slab::{Heap, Platform, Quarantined};

/// What the rest of the allocator has for a scan.
///
/// # Safety
///
/// - Each slab of [`Roots::heap`] under [`ironheap_slab::Reuse::Scanned`] has an alias from the
///   machine's [`crate::Windows`].
/// - While the machine is stopped, that heap's live objects and the extra ranges are RAM that is
///   mapped at those addresses, or is poisoned.
pub unsafe trait Roots: Sync {
    /// The platform of [`Roots::heap`].
    type Platform: Platform;

    /// The heap whose slabs are the machine's slab pages.
    fn heap(&self) -> &Heap<Self::Platform>;

    /// A heap without aliases, whose dead slots wait for a scan too. It lies above the windows. Its
    /// live objects are read only as far as they are extra ranges.
    fn unaliased_heap(&self) -> Option<&Heap<impl Platform>>;

    /// Whether `address` is in the memory of that heap.
    fn is_in_unaliased_heap(&self, address: Address) -> bool;

    /// Shows the parts of metadata pages that hold pointers to objects.
    fn for_each_extra_range(&self, visit: impl FnMut(Range<Address>));
}

/// Shows the live objects of the slab that starts at `frame`.
#[inline(always)]
pub(crate) fn for_each_live<'a, R: Roots>(
    roots: &R,
    frame: Frame,
    _: &'a Stopped,
    mut visit: impl FnMut(Words<'a>),
) {
    let pin = R::Platform::pin();
    // SAFETY: The machine is stopped during `'a`, so a live object is mapped or poisoned.
    (roots.heap()).for_each_live_range(frame, &pin, |range| visit(unsafe { Words::new(range) }));
}

#[inline(always)]
pub(crate) fn for_each_extra<'a>(
    roots: &impl Roots,
    _: &'a Stopped,
    mut visit: impl FnMut(Words<'a>),
) {
    // SAFETY: The machine is stopped during `'a`, so an extra range is mapped or poisoned.
    roots.for_each_extra_range(|range| visit(unsafe { Words::new(range) }));
}

/// # Invariants
///
/// The slabs were in the quarantine of a [`Roots::heap`].
pub(crate) struct DeadSlabs<'a, R: Roots>(Quarantined<'a, R::Platform>);

impl<'a, R: Roots> DeadSlabs<'a, R> {
    /// Empties the quarantine.
    pub(crate) fn take(roots: &'a R) -> Self {
        Self(roots.heap().take_quarantined())
    }
}

// SAFETY: Only scanned slabs enter the quarantine, each once, and each of those has an alias.
unsafe impl<R: Roots> Dead for DeadSlabs<'_, R> {
    #[inline]
    fn for_each(&self, mut visit: impl FnMut(Address, u8, Name)) {
        (self.0).for_each(|block, name| visit(block.base, block.order, name));
    }

    unsafe fn release(self) -> usize {
        let mut released = 0;
        // SAFETY: The slabs were taken before this value was made, and so before its grace period
        // began. Their aliases are closed.
        unsafe { self.0.release(|bytes| released += bytes) };
        released
    }
}
