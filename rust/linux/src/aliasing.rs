// SPDX-License-Identifier: GPL-2.0

//! The way for a layer to give slabs addresses of their own, outside the direct map.

use crate::glue::gfp_t;
use ironheap_base::{Address, Block, Effort, PageSource, Placement, Purpose, Violation};

/// What a heap asks for its caches with [`ironheap_slab::Reuse::Scanned`].
///
/// # Safety
///
/// [`Aliasing::alloc`] gives a block of `P` for that purpose, of which only the base may differ.
/// That maps the same frames, and `alias_mask` in `struct ironheap_machine` leads to them.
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

    /// Precedes a new slab that gets no alias, but whose dead slots wait for a scan. It may sleep
    /// if `gfp` allows that.
    fn throttle(_order: u8, _gfp: gfp_t) {}

    /// [`ironheap_slab::Platform::count_quarantined`]
    fn count_quarantined(_bytes: usize) {}

    /// Sleeps until the slabs that are in the quarantine have left it.
    fn drain_quarantine() {}

    /// Whether `address` led to a slab, and now faults.
    fn is_closed(_address: Address) -> bool {
        false
    }

    /// Explains the free of an alias whose slab has left the heap. Its frame may be in another.
    fn explain_stale_free(_address: Address, _frame_has_slab: bool) -> Option<Violation> {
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
