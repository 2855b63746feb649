// SPDX-License-Identifier: GPL-2.0

//! The way for a layer to give slabs addresses of their own, outside the direct map.

use crate::glue::gfp_t;
use ironheap_base::{Address, Block, Effort, Frame, PageSource, Placement, Purpose, Violation};
use ironheap_slab::History;

/// What a heap asks for its caches with [`ironheap_slab::Reuse::Scanned`].
///
/// # Safety
///
/// [`Aliasing::alloc`] gives a block of `P` for that purpose, of which only the base may differ.
/// That maps the same frames, as does the address from [`Aliasing::realias`], and
/// [`Aliasing::frame_of`] leads to them. A large block comes zeroed.
pub unsafe trait Aliasing: 'static {
    /// Whether any slab can have an alias. If not, the fast paths are a little shorter.
    const IS_POSSIBLE: bool;

    /// [`ironheap_slab::Platform::alloc_aliased`]
    ///
    /// # Safety
    ///
    /// For that purpose, `P` gives blocks of the page allocator at their place in the direct map.
    unsafe fn alloc<P: PageSource<Request = gfp_t>>(
        purpose: Purpose<P::Owner>,
        order: u8,
        placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block>;

    /// [`ironheap_slab::Platform::unalias`]
    ///
    /// # Safety
    ///
    /// `block` is from [`Aliasing::alloc`], and no copy of its address remains.
    unsafe fn unmap_unused(_block: &Block) {}

    /// [`ironheap_slab::Platform::realias`]
    ///
    /// # Safety
    ///
    /// The caller owns `block`, which is from [`Aliasing::alloc`].
    unsafe fn realias(_block: &Block, _effort: Effort, _gfp: gfp_t) -> Option<Address> {
        None
    }

    /// Whether `address` is where aliases are.
    #[inline(always)]
    fn contains(_address: Address) -> bool {
        false
    }

    /// The frame that such an address is mapped to, if any.
    #[inline(always)]
    fn frame_of(_address: Address) -> Option<Frame> {
        None
    }

    /// [`ironheap_slab::Platform::pace`]
    fn pace(_bytes: usize, _gfp: gfp_t) {}

    /// [`ironheap_slab::Platform::may_await_scan`]
    fn may_await_scan(_gfp: gfp_t) -> bool {
        false
    }

    /// [`ironheap_slab::Platform::await_scan`]
    fn await_scan() -> bool {
        false
    }

    /// [`ironheap_slab::Platform::count_quarantined`]
    fn count_quarantined(_bytes: usize) -> bool {
        true
    }

    /// Sleeps until the slabs that are in the quarantine have left it.
    fn drain_quarantine() {}

    /// Whether `address` led to a slab, and now faults.
    fn is_closed(_address: Address) -> bool {
        false
    }

    /// Explains the free of an alias that has been closed.
    fn explain_stale_free(_address: Address) -> Option<Violation> {
        None
    }

    /// What is known of the freed object at `address`, if no heap has that any more.
    fn history(_address: Address) -> Option<History> {
        None
    }
}

/// Every slab is used at its place in the direct map.
pub struct NoAliases;

// SAFETY: The block is `P`'s, unchanged.
unsafe impl Aliasing for NoAliases {
    const IS_POSSIBLE: bool = false;

    #[inline(always)]
    unsafe fn alloc<P: PageSource<Request = gfp_t>>(
        purpose: Purpose<P::Owner>,
        order: u8,
        placement: Placement,
        effort: Effort,
        gfp: gfp_t,
    ) -> Option<Block> {
        P::alloc(purpose, order, placement, effort, gfp)
    }
}
