// SPDX-License-Identifier: GPL-2.0

//! What the heaps and the other layers have for a scan.

use crate::heaps::Heaps;
use core::ops::Range;
use ironheap_base::{Address, Frame};
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_slab::{Heap, Platform};
use ironheap_temporal::Roots;
use ironheap_temporal_linux::roots as outsiders;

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
    /// `heap` serves `kmalloc`, and the result is given only to the layer.
    pub(super) unsafe fn new(heaps: Heaps, heap: &'static Heap<P>) -> Self {
        Self { heaps, heap }
    }
}

// SAFETY: The heap that serves `kmalloc` is a static, which every CPU uses.
unsafe impl<P: Platform> Sync for KernelRoots<P> {}

// SAFETY: The heap that serves `kmalloc` gets its scanned slabs from `Aliases`, and its others from
// the direct map. An extra range is in the direct map's page for its frame, or in the read-only one
// of protected memory.
unsafe impl<P: Platform<Owner = KmemCache>> Roots for KernelRoots<P> {
    type Platform = P;
    type Owner = KmemCache;

    #[inline(always)]
    fn heap(&self) -> &Heap<P> {
        self.heap
    }

    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    fn unaliased_heap(&self) -> Option<&Heap<impl Platform<Owner = impl Sync>>> {
        self.heaps.protected_objects()
    }

    #[cfg(not(CONFIG_IRONHEAP_KSMAP))]
    fn unaliased_heap(&self) -> Option<&Heap<impl Platform<Owner = impl Sync>>> {
        None::<&Heap<P>>
    }

    #[allow(unused_variables)] // Without those layers there is none.
    fn for_each_extra_range(&self, frame: Frame, visit: &mut dyn FnMut(Range<Address>)) {
        let page = ironheap_linux::machine::machine().direct_address(frame);
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        // SAFETY: The layer asks only about RAM.
        let page = match unsafe { ironheap_ksmap_linux::protected_page(frame) } {
            Some(protected) => {
                ironheap_ksmap_linux::for_each_readable_range(protected, &mut *visit);
                protected
            }
            None => page,
        };
        #[cfg(CONFIG_IRONHEAP_LISTS)]
        if crate::lists::state::has_magazines(page) {
            visit(page..page.plus(ironheap_base::PAGE_SIZE))
        }
    }

    fn mark_outsiders(&self, visit: &dyn Fn(Range<Address>)) {
        // SAFETY: Only a scan calls this and the next two, and it keeps their order.
        unsafe { outsiders::mark_outsiders(visit) }
    }

    fn note_outsider(&self, address: Address, source: Frame) {
        // SAFETY: As above.
        unsafe { outsiders::note_outsider(address, source) }
    }

    fn sweep_outsiders(&self) {
        // SAFETY: As above.
        unsafe { outsiders::sweep_outsiders() }
    }
}
