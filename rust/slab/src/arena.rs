// SPDX-License-Identifier: GPL-2.0

//! The exact-fit allocator that metadata comes from.
//!
//! An arena cuts chunks of the size asked for, to 8 bytes, from blocks that hold nothing else. The
//! first and the last page of each block stay unused, since any page may lie next to a slab.

mod bins;
mod chunk;

use crate::meta::Meta;
use crate::platform::Unplaced;
use crate::platform::{Cell, Locked, Platform};
use bins::Bins;
use chunk::Chunk;
use core::ptr::NonNull;
use ironheap_base::{Block, Effort, Placement, Purpose, PAGE_SIZE};

/// The alignment of everything that an arena hands out.
pub(crate) const ALIGN: usize = 8;

/// The order of an ordinary block, of which the unused pages take one sixteenth.
const USUAL_ORDER: u8 = 5;

/// What an arena keeps in hand, for callers that cannot wait for a block.
const RESERVE_BYTES: usize = 16 * 1024;

/// The part of `block` that is a page or more from both of its ends.
fn interior(block: &Block) -> Option<(NonNull<u8>, usize)> {
    let start = NonNull::new(block.base.plus(PAGE_SIZE).0 as *mut u8)?;
    Some((start, block.bytes().checked_sub(2 * PAGE_SIZE)?))
}

/// The order of the smallest block from which `bytes` can be cut.
fn order_for<P: Platform>(bytes: usize) -> Option<u8> {
    Block::order_for(bytes.checked_add(2 * PAGE_SIZE + Chunk::<P>::REGION_OVERHEAD)?)
}

/// Blocks of metadata, and the chunks in them.
pub(crate) struct Arena<P: Platform> {
    bins: Locked<Bins<P>, P>,
    /// Whether the bins hold less than the reserve. Kept apart so that reading it takes no lock.
    low: Cell<u8, P>,
    block_bytes: Cell<usize, P>,
    placement: Placement,
}

impl<P: Platform> Arena<P> {
    pub(crate) fn new(placement: Placement) -> Self {
        Self {
            bins: Locked::<_, P>::unplaced(Bins::new()),
            low: Cell::<_, P>::unplaced(1),
            block_bytes: Cell::<_, P>::unplaced(0),
            placement,
        }
    }

    /// The size of all its blocks.
    pub(crate) fn block_bytes(&self) -> usize {
        self.block_bytes.get()
    }

    /// Gets `bytes`, from a new block if need be, and makes up the reserve.
    pub(crate) fn alloc(&self, bytes: usize, request: P::Request) -> Option<NonNull<u8>> {
        let place = match self.alloc_without_growing(bytes) {
            Some(place) => place,
            None => {
                let region = self.new_region(bytes, Effort::Full, request)?;
                // Under one hold of the lock, or others could use the block up first.
                self.with_bins(|bins| {
                    bins.insert(region);
                    bins.cut(bytes)
                })?
            }
        };
        self.make_up_reserve(request);
        Some(place)
    }

    /// Gets `bytes` from the blocks that the arena has.
    pub(crate) fn alloc_without_growing(&self, bytes: usize) -> Option<NonNull<u8>> {
        self.with_bins(|bins| bins.cut(bytes))
    }

    /// Adds a block if the arena is low and one can be had without waiting.
    #[inline]
    pub(crate) fn make_up_reserve(&self, request: P::Request) {
        if self.low.get() != 0 {
            if let Some(region) = self.new_region(ALIGN, Effort::Modest, request) {
                self.with_bins(|bins| bins.insert(region));
            }
        }
    }

    /// Takes metadata back, and releases its block if that is now empty and can be spared.
    ///
    /// # Safety
    ///
    /// `place` came from this arena, and is not used again.
    pub(crate) unsafe fn free(&self, place: NonNull<u8>) {
        // SAFETY: The caller vouches for `place`.
        let chunk = unsafe { Chunk::<P>::holding(place) };
        let spare_block = self.with_bins(|bins| {
            let merged = bins.merge_with_neighbours(chunk);
            if bins.spare_bytes() >= RESERVE_BYTES {
                if let Some(block) = merged.take_whole_block() {
                    return Some(block);
                }
            }
            bins.insert(merged);
            None
        });
        if let Some(block) = spare_block {
            self.block_bytes.update(|bytes| bytes - block.bytes());
            // SAFETY: `new_region` got the block for metadata, and none of it is in use or in a bin.
            unsafe { P::release(Purpose::Metadata, block) }
        }
    }

    /// Gets a block and makes one chunk of it, from which `bytes` can be cut.
    #[cold]
    fn new_region(
        &self,
        bytes: usize,
        effort: Effort,
        request: P::Request,
    ) -> Option<Meta<Chunk<P>>> {
        let least = order_for::<P>(bytes)?;
        let alloc =
            |order, effort| P::alloc(Purpose::Metadata, order, self.placement, effort, request);
        let usual = (least < USUAL_ORDER).then(|| alloc(USUAL_ORDER, Effort::Opportunistic));
        let mut block = usual.flatten().or_else(|| alloc(least, Effort::Modest));
        // Even the smallest block is four pages. Insisting on those could fail, or have a task
        // killed, while single pages are plentiful.
        if effort == Effort::Full {
            block = block
                .or_else(|| P::alloc_spare_metadata(least, self.placement, request))
                .or_else(|| alloc(least, effort));
        }
        let block = block?;
        let (start, len) = interior(&block)?;
        self.block_bytes.update(|bytes| bytes + block.bytes());
        // SAFETY: The block is new, and its order leaves room for a chunk.
        Some(unsafe { Chunk::new_region(start, len, Some(block)) })
    }

    #[inline]
    fn with_bins<R>(&self, work: impl FnOnce(&Bins<P>) -> R) -> R {
        let bins = self.bins.lock();
        let result = work(&bins);
        self.low.set((bins.spare_bytes() < RESERVE_BYTES).into());
        result
    }
}

/// The first block, which holds the arenas themselves and is never released.
pub(crate) struct FirstBlock {
    start: NonNull<u8>,
    fixed_bytes: usize,
    interior_bytes: usize,
}

impl FirstBlock {
    /// Gets a block that has `fixed_bytes` for the caller at [`FirstBlock::start`].
    pub(crate) fn new<P: Platform>(fixed_bytes: usize, request: P::Request) -> Option<Self> {
        let fixed_bytes = fixed_bytes.checked_next_multiple_of(ALIGN)?;
        let order = order_for::<P>(fixed_bytes)?.max(USUAL_ORDER);
        let block = P::alloc(
            Purpose::Metadata,
            order,
            Placement::Anywhere,
            Effort::Full,
            request,
        )?;
        let (start, interior_bytes) = interior(&block)?;
        Some(Self {
            start,
            fixed_bytes,
            interior_bytes,
        })
    }

    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// Gives `arena` what the caller does not need.
    pub(crate) fn give_rest_to<P: Platform>(self, arena: &Arena<P>) {
        // SAFETY: Nobody has this part of the block, and its order leaves room for a chunk.
        let region = unsafe {
            let rest = NonNull::new_unchecked(self.start.as_ptr().add(self.fixed_bytes));
            Chunk::new_region(rest, self.interior_bytes - self.fixed_bytes, None)
        };
        let block_bytes = self.interior_bytes + 2 * PAGE_SIZE;
        arena.block_bytes.update(|bytes| bytes + block_bytes);
        arena.with_bins(|bins| bins.insert(region));
    }
}
