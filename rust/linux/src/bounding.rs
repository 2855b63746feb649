// SPDX-License-Identifier: GPL-2.0

//! The way for a layer to keep objects within bounds.

use crate::glue::gfp_t;
use ironheap_base::{Address, Block};

/// What a heap asks for its caches with [`ironheap_slab::Bounds`], and for each block of objects.
///
/// # Safety
///
/// The address from [`Bounding::map`] is the block's own, or else one that this
/// [`Bounding::contains`]. That is aligned to the block's size, and maps its frames until
/// [`Bounding::unmap`]. Pages there have numbers in a row.
pub unsafe trait Bounding: 'static {
    /// [`ironheap_slab::Platform::BOUNDS`]
    const IS_POSSIBLE: bool;

    /// Where a block of objects is to be used, unless there is no memory for mapping it.
    ///
    /// # Safety
    ///
    /// The caller has just had the block from the page allocator.
    #[inline(always)]
    unsafe fn map(block: &Block, _gfp: gfp_t) -> Option<Address> {
        Some(block.base)
    }

    /// Undoes a [`Bounding::map`] that has given another address.
    ///
    /// # Safety
    ///
    /// That is the block's base, and is not used again.
    unsafe fn unmap(_block: &Block) {}

    /// [`ironheap_slab::Platform::alias_page`]
    #[inline(always)]
    fn page_number(_address: Address) -> Option<usize> {
        None
    }

    /// Whether `address` is where such blocks are mapped.
    #[inline(always)]
    fn contains(address: Address) -> bool {
        Self::page_number(address).is_some()
    }

    /// [`ironheap_slab::Platform::canary`]
    #[inline(always)]
    fn canary(_object: Address) -> u64 {
        0
    }

    /// [`ironheap_slab::Platform::dice`]
    #[inline(always)]
    fn dice() -> u32 {
        0
    }
}

/// No cache has bounds.
pub struct NoBounds;

// SAFETY: Every block keeps its address.
unsafe impl Bounding for NoBounds {
    const IS_POSSIBLE: bool = false;
}
