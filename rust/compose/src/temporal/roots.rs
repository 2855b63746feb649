// SPDX-License-Identifier: GPL-2.0

//! What the heaps and the other layers have for a scan.

use crate::heaps::Heaps;
use core::ops::Range;
use ironheap_base::Address;
use ironheap_slab::{Heap, Platform};
use ironheap_temporal::Roots;

/// # Invariants
///
/// `heap` is the one of `heaps` that serves `kmalloc`.
pub(super) struct KernelRoots<P: Platform> {
    #[cfg_attr(not(CONFIG_IRONHEAP_KSMAP), allow(dead_code))]
    heaps: Heaps,
    heap: &'static Heap<P>,
}

impl<P: Platform> KernelRoots<P> {
    /// # Safety
    ///
    /// `heap` serves `kmalloc`.
    pub(super) unsafe fn new(heaps: Heaps, heap: &'static Heap<P>) -> Self {
        Self { heaps, heap }
    }
}

// SAFETY: The heap that serves `kmalloc` is a static, which every CPU uses.
unsafe impl<P: Platform> Sync for KernelRoots<P> {}

// SAFETY: The heap that serves `kmalloc` gets its scanned slabs from `Aliases`, and its others from
// the direct map. Protected objects that are not hidden have a read-only mapping, and the lists'
// pages can be read where they lie.
unsafe impl<P: Platform> Roots for KernelRoots<P> {
    type Platform = P;

    #[inline(always)]
    fn heap(&self) -> &Heap<P> {
        self.heap
    }

    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    fn unaliased_heap(&self) -> Option<&Heap<impl Platform>> {
        self.heaps.protected_objects()
    }

    #[cfg(not(CONFIG_IRONHEAP_KSMAP))]
    fn unaliased_heap(&self) -> Option<&Heap<impl Platform>> {
        None::<&Heap<P>>
    }

    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    #[inline(always)]
    fn is_in_unaliased_heap(&self, address: Address) -> bool {
        ironheap_ksmap_linux::contains(address)
    }

    #[cfg(not(CONFIG_IRONHEAP_KSMAP))]
    fn is_in_unaliased_heap(&self, _address: Address) -> bool {
        false
    }

    #[allow(unused_mut, unused_variables)] // Without those layers there is none.
    fn for_each_extra_range(&self, mut visit: impl FnMut(Range<Address>)) {
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        ironheap_ksmap_linux::for_each_readable_object(&mut visit);
        #[cfg(CONFIG_IRONHEAP_LISTS)]
        crate::lists::state::for_each_page(&mut visit);
    }
}
