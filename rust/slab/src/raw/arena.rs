// SPDX-License-Identifier: GPL-2.0

//! An arena's state, and the blocks that it cuts up.

use super::bins::Bins;
use super::chunk::Chunk;
use crate::size_class::ALIGN;
use core::marker::PhantomData;
use core::ptr::NonNull;
use ironheap_base::{
    Block, Cell, Effort, Locked, PageSource, Placement, Purpose, RawLock, Store, PAGE_SIZE,
};

/// The first and the last page of a block stay unused, since any page may lie next to a slab.
pub(crate) const UNUSED_BYTES: usize = 2 * PAGE_SIZE;

/// The part of a platform that an arena needs.
///
/// # Safety
///
/// Apart from their first and last pages, blocks for [`Purpose::Metadata`] and those from
/// [`MetadataSource::alloc_spare`] are unused memory of [`MetadataSource::Store`].
pub(crate) unsafe trait MetadataSource: PageSource + 'static {
    type Store: Store;
    type Lock: RawLock;

    fn alloc_spare(order: u8, placement: Placement, request: Self::Request) -> Option<Block>;
}

/// Blocks of metadata, and the chunks in them.
pub(crate) struct Arena<P: MetadataSource> {
    pub(crate) bins: Locked<Bins<P::Store>, P::Lock>,
    /// Whether the bins hold less than the reserve. Reading it takes no lock.
    pub(crate) low: Cell<u8, P::Store>,
    /// The size of all its blocks.
    pub(crate) block_bytes: Cell<usize, P::Store>,
    pub(crate) placement: Placement,
}

impl<P: MetadataSource> Arena<P> {
    /// # Safety
    ///
    /// The result is moved into the store before it is used.
    pub(super) unsafe fn for_store(placement: Placement) -> Self {
        // SAFETY: The lock, the bins behind it and the cells move into the store with the result.
        unsafe {
            Self {
                bins: Locked::for_store(Bins::for_store()),
                low: Cell::for_store(1),
                block_bytes: Cell::for_store(0),
                placement,
            }
        }
    }
}

/// The ownership of a block of metadata.
///
/// # Invariants
///
/// The block came from `P` for metadata, and none of it is in use or in a bin.
#[must_use]
pub(crate) struct MetadataBlock<P>(Block, PhantomData<P>);

impl<P: MetadataSource> MetadataBlock<P> {
    #[inline(always)]
    pub(crate) fn alloc(
        order: u8,
        placement: Placement,
        effort: Effort,
        request: P::Request,
    ) -> Option<Self> {
        let block = P::alloc(Purpose::Metadata, order, placement, effort, request)?;
        Some(Self(block, PhantomData))
    }

    #[inline(always)]
    pub(crate) fn alloc_spare(
        order: u8,
        placement: Placement,
        request: P::Request,
    ) -> Option<Self> {
        Some(Self(
            P::alloc_spare(order, placement, request)?,
            PhantomData,
        ))
    }

    /// Undoes [`MetadataBlock::into_chunk`], if `chunk` is all of its block.
    #[inline(always)]
    pub(crate) fn from_chunk(chunk: Chunk<P::Store>) -> Result<Self, Chunk<P::Store>> {
        Ok(Self(chunk.into_block()?, PhantomData))
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        self.0.bytes()
    }

    /// Makes one chunk of all but the unused pages.
    #[inline(always)]
    pub(crate) fn into_chunk(self) -> Option<Chunk<P::Store>> {
        let (start, len) = self.interior(0)?;
        // SAFETY: The interior is unused, begins and ends with a page, and covers the overhead.
        Some(unsafe { Chunk::new_extent(start, len, Some(self.0)) })
    }

    /// Gives `bytes` that last for ever, and a chunk of the rest. The block is never released.
    pub(super) fn split_for_good(self, bytes: usize) -> Option<(NonNull<u8>, Chunk<P::Store>)> {
        let bytes = bytes.checked_next_multiple_of(ALIGN)?;
        let (start, len) = self.interior(bytes)?;
        // SAFETY: The interior is unused, and covers the overhead after the aligned `bytes`.
        let rest = unsafe {
            let rest = NonNull::new_unchecked(start.as_ptr().add(bytes));
            Chunk::new_extent(rest, len - bytes, None)
        };
        Some((start, rest))
    }

    #[inline(always)]
    pub(crate) fn release(self) {
        // SAFETY: The block came from `P` for metadata, and its owner is consumed here.
        unsafe { P::release(Purpose::Metadata, self.0) }
    }

    /// All but the unused pages, if that is enough for `bytes` and an extent.
    #[inline(always)]
    fn interior(&self, bytes: usize) -> Option<(NonNull<u8>, usize)> {
        let start = NonNull::new(self.0.base.plus(PAGE_SIZE).0 as *mut u8)?;
        let least = bytes.checked_add(UNUSED_BYTES + Chunk::<P::Store>::EXTENT_OVERHEAD)?;
        (self.bytes() >= least).then(|| (start, self.bytes() - UNUSED_BYTES))
    }
}
