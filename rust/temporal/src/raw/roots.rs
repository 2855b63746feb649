// SPDX-License-Identifier: GPL-2.0

//! The heaps that rotations and scans work on, and what else has pointers or waits for a scan.

use super::ram::{RamPage, Words};
use core::ops::Range;
use ironheap_base::{Address, Frame};
use ironheap_slab::{Heap, Platform};

/// What the rest of the system has for a scan.
///
/// # Safety
///
/// - Each slab of [`Roots::heap`] under [`ironheap_slab::Reuse::Scanned`] has an alias from the
///   machine's [`crate::Windows`].
/// - The extra ranges of a frame are in a mapping of that frame.
pub unsafe trait Roots: Sync {
    /// The platform of [`Roots::heap`].
    type Platform: Platform<Owner = Self::Owner>;

    /// What that knows of a cache.
    type Owner: Copy + Sync;

    /// The heap whose slabs are the machine's slab pages.
    fn heap(&self) -> &Heap<Self::Platform>;

    /// A heap without aliases, whose dead slots wait for a scan too. It numbers its frames in its
    /// own way, and its live objects are read only as far as they are extra ranges.
    fn unaliased_heap(&self) -> Option<&Heap<impl Platform<Owner = impl Sync>>>;

    /// Shows the parts of a page that hold pointers to objects, though it is metadata or is not
    /// mapped where the others are. It takes no lock, and the task is pinned.
    fn for_each_extra_range(&self, frame: Frame, visit: &mut dyn FnMut(Range<Address>));

    /// Makes candidates of the *outsiders*, which are freed objects in no heap, and shows each. It
    /// may sleep.
    fn mark_outsiders(&self, visit: &dyn Fn(Range<Address>));

    /// Keeps the outsider that `address` is in, if any. The pointer was read from `source`. It
    /// takes no lock.
    fn note_outsider(&self, address: Address, source: Frame);

    /// Frees the outsiders that are still candidates. It may sleep.
    fn sweep_outsiders(&self);
}

/// `page` is not poisoned.
#[inline(always)]
pub(crate) fn for_each_extra(roots: &impl Roots, page: RamPage<'_>, mut visit: impl FnMut(Words)) {
    roots.for_each_extra_range(page.frame(), &mut |range| {
        // SAFETY: Each range is in a mapping of that page of RAM.
        visit(unsafe { Words::new(range) });
    });
}
