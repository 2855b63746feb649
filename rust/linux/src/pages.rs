// SPDX-License-Identifier: GPL-2.0

//! The page allocator.

use crate::abi::pointer;
use crate::cpu::cond_resched;
use crate::glue::{
    self, gfp_t, ironheap_block, IRONHEAP_GFP_DIRECT_RECLAIM as DIRECT_RECLAIM,
    IRONHEAP_GFP_HIGH as HIGH, IRONHEAP_GFP_KSWAPD_RECLAIM as KSWAPD_RECLAIM,
    IRONHEAP_GFP_NOFAIL as NOFAIL, IRONHEAP_GFP_NOMEMALLOC as NOMEMALLOC,
    IRONHEAP_GFP_NORETRY as NORETRY, IRONHEAP_GFP_NOWARN as NOWARN,
    IRONHEAP_GFP_RETRY_MAYFAIL as RETRY_MAYFAIL, IRONHEAP_GFP_THISNODE as THISNODE,
    IRONHEAP_GFP_ZERO as ZERO,
};
use crate::kmem_cache::KmemCache;
use crate::machine::machine;
use core::ffi::{c_int, c_uint};
use core::mem::MaybeUninit;
use ironheap_base::{Address, Block, Effort, Frame, Node, Placement, Purpose};

const NO_NODE: c_int = -1;

/// The node that a caller names, unless it has no memory that a slab could come from.
#[inline]
pub fn usable_node(node: c_int) -> Option<Node> {
    let possible = usize::try_from(node).is_ok_and(|node| node < machine().nodes);
    // SAFETY: The node is in range.
    (possible && unsafe { glue::ironheap_node_has_memory(node) }).then_some(Node(node as u16))
}

/// The caller's flags, cut down to `effort`.
#[inline(always)]
pub fn flags_for(effort: Effort, gfp: gfp_t) -> gfp_t {
    let without_waiting = gfp & !(DIRECT_RECLAIM | NOFAIL) | NOWARN | NOMEMALLOC;
    match effort {
        Effort::Opportunistic => without_waiting & !KSWAPD_RECLAIM,
        Effort::Modest => without_waiting,
        Effort::Patient => gfp & !NOFAIL | RETRY_MAYFAIL | NOWARN,
        Effort::Full => gfp,
    }
}

/// The page allocator does not take `__GFP_NOFAIL` for blocks this large, so this does what it
/// would: reclaim hard, then use part of the reserves, until it succeeds.
///
/// # Safety
///
/// `out` can be written, and `node` is possible or [`NO_NODE`].
unsafe fn get_metadata_pages(
    out: *mut ironheap_block,
    gfp: gfp_t,
    order: c_uint,
    node: c_int,
) -> bool {
    // SAFETY: `out` can be written and the node is valid. The shim takes any flags but NOFAIL
    // for such blocks.
    let get = |gfp| unsafe { glue::ironheap_get_metadata_pages(out, gfp & !NOFAIL, order, node) };
    if gfp & (NOFAIL | DIRECT_RECLAIM) != NOFAIL | DIRECT_RECLAIM {
        return get(gfp);
    }
    let mut found = get(gfp | NOWARN | RETRY_MAYFAIL);
    while !found {
        cond_resched();
        found = get(gfp | NOWARN | HIGH);
    }
    true
}

#[inline(always)]
fn block_from(block: ironheap_block, order: u8) -> Block {
    Block {
        base: Address(block.address as usize),
        frame: Frame(block.pfn as usize),
        order,
        node: Node(block.node as u16),
        from_reserves: block.pfmemalloc,
    }
}

/// `ironheap_slab::Platform::alloc_spare_metadata`
pub(crate) fn alloc_spare_metadata(order: u8, placement: Placement, gfp: gfp_t) -> Option<Block> {
    const ORDER: u8 = glue::IRONHEAP_SPARE_ORDER as u8;
    // Scattered pages split the direct map for good, so one round of reclaim comes first.
    let once = gfp & !(NOFAIL | RETRY_MAYFAIL) | NORETRY | NOWARN;
    if let Some(block) = alloc(Purpose::Metadata, order, placement, Effort::Full, once) {
        return Some(block);
    }
    let mut block = MaybeUninit::<ironheap_block>::uninit();
    // SAFETY: `block` can be written, and the shim fills it in if it succeeds.
    unsafe {
        (order <= ORDER && glue::ironheap_get_spare_block(block.as_mut_ptr(), gfp))
            .then(|| block_from(block.assume_init(), ORDER))
    }
}

/// `ironheap_base::PageSource::alloc`
#[inline]
pub(crate) fn alloc(
    purpose: Purpose<KmemCache>,
    order: u8,
    placement: Placement,
    effort: Effort,
    gfp: gfp_t,
) -> Option<Block> {
    let gfp = flags_for(effort, gfp);
    let (node, gfp) = match placement {
        Placement::Prefer(node) if usize::from(node.0) < machine().nodes => (node.0.into(), gfp),
        Placement::Only(node) => (usable_node(node.0.into())?.0.into(), gfp | THISNODE),
        Placement::Anywhere | Placement::Prefer(_) => (NO_NODE, gfp),
    };
    let mut block = MaybeUninit::<ironheap_block>::uninit();
    let (out, shift) = (block.as_mut_ptr(), order.into());
    // SAFETY: `out` can be written, the node is possible, and an owner is a valid cache.
    let found = unsafe {
        match purpose {
            Purpose::Slab { owner, objects } => {
                glue::ironheap_get_slab_pages(out, gfp, shift, node, owner.as_ptr(), objects.into())
            }
            Purpose::Large => glue::ironheap_get_large_pages(out, gfp, shift, node),
            Purpose::Metadata => get_metadata_pages(out, gfp & !ZERO, shift, node),
        }
    };
    // SAFETY: A shim that succeeds fills the block in.
    found.then(|| block_from(unsafe { block.assume_init() }, order))
}

/// # Safety
///
/// `block` came from [`alloc`] or [`alloc_spare_metadata`] for `purpose`, and is not used again.
#[inline]
pub(crate) unsafe fn release(purpose: Purpose<KmemCache>, block: Block) {
    let (pfn, order) = (block.frame.0 as _, block.order.into());
    // SAFETY: The block came from the shim that each of these undoes.
    unsafe {
        match purpose {
            Purpose::Slab { owner, .. } => {
                glue::ironheap_put_slab_pages(pfn, order, owner.as_ptr())
            }
            Purpose::Large => glue::ironheap_put_large_pages(pfn, order),
            Purpose::Metadata if glue::ironheap_put_scattered_block(pointer(block.base)) => {}
            Purpose::Metadata => glue::ironheap_put_metadata_pages(pfn, order),
        }
    }
}

/// `2^order` pages of the direct map, on any node, that are counted and marked as metadata.
pub fn get_metadata(order: u8, gfp: gfp_t) -> Option<Block> {
    alloc(
        Purpose::Metadata,
        order,
        Placement::Anywhere,
        Effort::Full,
        gfp,
    )
}

/// The same, zeroed no more than once.
pub fn get_zeroed_metadata(order: u8, gfp: gfp_t) -> Option<Block> {
    let mut block = MaybeUninit::<ironheap_block>::uninit();
    // SAFETY: `block` can be written, and the shim fills it in if it succeeds.
    unsafe {
        (get_metadata_pages(block.as_mut_ptr(), gfp | ZERO, order.into(), NO_NODE))
            .then(|| block_from(block.assume_init(), order))
    }
}

/// Undoes [`get_metadata`]. Of the block, only the base, the frame and the order matter.
///
/// # Safety
///
/// `block` came from there, and is not used again.
pub unsafe fn put_metadata(block: Block) {
    // SAFETY: `get_metadata` got it for this purpose.
    unsafe { release(Purpose::Metadata, block) }
}
