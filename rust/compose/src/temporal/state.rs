// SPDX-License-Identifier: GPL-2.0

//! The state of `temporal`, and what the heaps ask of it. Their types depend on this module.

use crate::memory::Memory;
use ironheap_base::{Address, Block, Effort, PageSource, Placement, Purpose, Violation};
use ironheap_linux::aliasing::Aliasing;
use ironheap_linux::glue::gfp_t;
use ironheap_temporal_linux::layer::Layer;

pub(crate) use ironheap_temporal_linux::boot::adjust;

#[link_section = ".data..ro_after_init"]
pub(super) static TEMPORAL: Layer<Memory> = Layer::off();

/// Slabs at addresses in the windows.
pub(crate) struct Aliases;

// SAFETY: The layer changes only a block's base, to the block's offset in a window. Each window is
// a multiple of its size away from the direct map, and `alias_mask` is that size less 1.
unsafe impl Aliasing for Aliases {
    const IS_POSSIBLE: bool = true;

    #[inline(never)]
    unsafe fn alloc<P: PageSource<Request = gfp_t>>(
        purpose: Purpose<P::Owner>,
        order: u8,
        placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block> {
        // SAFETY: The blocks come from the page allocator, and can be written in the direct map.
        unsafe { TEMPORAL.alloc::<P>(purpose, order, placement, effort, gfp) }
    }

    unsafe fn unmap_unused(block: &Block) {
        // SAFETY: The block is from `alloc` above, and no copy of its address remains.
        unsafe { TEMPORAL.unmap_unused(block) }
    }

    #[inline]
    fn throttle(order: u8, gfp: gfp_t) {
        TEMPORAL.throttle(order, gfp)
    }

    #[inline(always)]
    fn count_quarantined(bytes: usize) {
        TEMPORAL.count_quarantined(bytes)
    }

    fn drain_quarantine() {
        TEMPORAL.drain_quarantine()
    }

    #[inline]
    fn is_closed(address: Address) -> bool {
        TEMPORAL.is_closed(address)
    }

    fn explain_stale_free(address: Address, frame_has_slab: bool) -> Option<Violation> {
        TEMPORAL.explain_stale_free(address, frame_has_slab)
    }
}
