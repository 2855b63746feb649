// SPDX-License-Identifier: GPL-2.0

//! The state of `temporal`, and what the heaps ask of it. Their types depend on this module.

use crate::memory::Memory;
use ironheap_base::{Address, Block, Effort, Frame, PageSource, Placement, Purpose, Violation};
use ironheap_linux::aliasing::Aliasing;
use ironheap_linux::glue::gfp_t;
use ironheap_slab::History;
use ironheap_temporal_linux::layer::Layer;

pub(crate) use ironheap_temporal_linux::boot::adjust;

#[link_section = ".data..ro_after_init"]
pub(crate) static TEMPORAL: Layer<Memory> = Layer::off();

/// Slabs at addresses in the windows.
pub(crate) struct Aliases;

// SAFETY: The layer changes only a block's base, to where it has mapped the block's frames. It
// finds them again in the page tables, and asks for large blocks to be zeroed.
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
        // SAFETY: The blocks come from the page allocator.
        unsafe { TEMPORAL.alloc::<P>(purpose, order, placement, effort, gfp) }
    }

    unsafe fn unmap_unused(block: &Block) {
        // SAFETY: The block is from `alloc` above, and no copy of its address remains.
        unsafe { TEMPORAL.unmap_unused(block) }
    }

    #[inline(always)]
    unsafe fn realias(block: &Block, effort: Effort, gfp: gfp_t) -> Option<Address> {
        // SAFETY: The caller owns the block, which came from the page allocator.
        unsafe { TEMPORAL.map(block, effort, gfp) }
    }

    #[inline(always)]
    fn contains(address: Address) -> bool {
        TEMPORAL.contains(address)
    }

    #[inline(always)]
    fn frame_of(address: Address) -> Option<Frame> {
        TEMPORAL.frame_of(address)
    }

    #[inline]
    fn pace(bytes: usize, gfp: gfp_t) {
        TEMPORAL.pace(bytes, gfp)
    }

    fn may_await_scan(gfp: gfp_t) -> bool {
        TEMPORAL.may_await_scan(gfp)
    }

    fn await_scan() -> bool {
        TEMPORAL.await_scan()
    }

    #[inline(always)]
    fn count_quarantined(bytes: usize) -> bool {
        TEMPORAL.count_quarantined(bytes)
    }

    fn drain_quarantine() {
        TEMPORAL.drain_quarantine()
    }

    #[inline]
    fn is_closed(address: Address) -> bool {
        TEMPORAL.is_closed(address)
    }

    fn explain_stale_free(address: Address) -> Option<Violation> {
        TEMPORAL.explain_stale_free(address)
    }

    fn history(address: Address) -> Option<History> {
        TEMPORAL.history(address)
    }
}
