// SPDX-License-Identifier: GPL-2.0

//! A range of the store with places for blocks, any of which but the first may be empty.

use super::for_store::ForStore;
use crate::block::{BLOCK_BYTES, MAX_BLOCKS};
use core::marker::PhantomData;
use core::sync::atomic::{fence, Ordering};
use ironheap_base::{Address, Cell, Store, PAGE_SIZE};

/// How much of a block its [`Header`] can reach. In the first, a flag for each place follows.
pub(crate) const HEADER_BYTES: usize = PAGE_SIZE + 2 * MAX_BLOCKS;

/// A store with memory that may be unreadable except through its gate.
pub trait ByteStore: Store {
    /// Reads what [`ByteStore::poke`] last wrote there, as a relaxed atomic load does.
    ///
    /// # Safety
    ///
    /// `place` is in a [`Mapping`].
    unsafe fn peek(place: Address) -> u8;

    /// Writes one byte, as a relaxed atomic store does.
    ///
    /// # Safety
    ///
    /// `place` is in a [`Mapping`].
    unsafe fn poke(place: Address, byte: u8);
}

/// A new block of memory in `S`.
///
/// # Invariants
///
/// It is as [`Mapping::new`] demands.
pub struct Mapping<S> {
    start: Address,
    store: PhantomData<fn() -> S>,
}

impl<S> Mapping<S> {
    /// Hands over the [`BLOCK_BYTES`] from `start`.
    ///
    /// # Safety
    ///
    /// They are in `S`, and nobody uses them but by leave of whoever gets the result. That lasts
    /// until it has given them up, and all that it was doing by then has ended.
    pub unsafe fn new(start: Address) -> Self {
        Self {
            start,
            store: PhantomData,
        }
    }

    pub(crate) fn start(&self) -> Address {
        self.start
    }
}

/// The start of the block at place number `block`.
#[inline(always)]
pub(crate) fn block_at(base: Address, block: usize) -> Address {
    base.plus(block.wrapping_mul(BLOCK_BYTES))
}

/// The byte that is not zero while that place has a block. It exists once the first has one.
#[inline(always)]
pub(crate) fn flag_of(base: Address, block: usize) -> Address {
    base.plus(HEADER_BYTES.wrapping_add(block % MAX_BLOCKS))
}

/// # Invariants
///
/// Unless `blocks` is zero, it has the [`Mapping`] of the first place, and of each whose flag is set.
pub(crate) struct Extent<S> {
    base: Address,
    blocks: Cell<usize, S>,
}

impl<S: ByteStore> Extent<S> {
    pub(crate) fn empty(base: Address, for_store: &ForStore<S>) -> Self {
        Self {
            base,
            blocks: for_store.cell(0),
        }
    }

    pub(crate) fn base(&self) -> Address {
        self.base
    }

    /// How many places have a block.
    pub(crate) fn blocks(&self) -> usize {
        self.blocks.acquire()
    }

    /// The number of the place that `address` is in, which is too high if it is in none.
    pub(crate) fn place_of(&self, address: Address) -> usize {
        address.offset_from(self.base) / BLOCK_BYTES
    }

    pub(crate) fn has(&self, block: usize) -> bool {
        // SAFETY: The flags are in the first block, which is there if any is.
        let is_flagged = || unsafe { S::peek(flag_of(self.base, block)) } != 0;
        self.blocks() != 0 && (block == 0 || (block < MAX_BLOCKS && is_flagged()))
    }

    /// Fails, and leaks the mapping, unless it fills an empty place. The first must come first.
    #[must_use]
    pub(crate) fn insert(&self, mapping: Mapping<S>) -> bool {
        let (block, blocks) = (self.place_of(mapping.start), self.blocks());
        let places = if blocks == 0 { 1 } else { MAX_BLOCKS };
        if block >= places || mapping.start != block_at(self.base, block) || self.has(block) {
            return false;
        }
        // SAFETY: The flags are in the first block, which is this one unless it is there already.
        let set_flag = |block, flag| unsafe { S::poke(flag_of(self.base, block), flag) };
        if block == 0 {
            (0..MAX_BLOCKS).for_each(|block| set_flag(block, 0));
        }
        // For those who read the flags without a lock.
        fence(Ordering::Release);
        set_flag(block, 1);
        self.blocks.publish(blocks + 1);
        true
    }

    /// Gives up a block, unless it is the first.
    pub(crate) fn remove(&self, block: usize) {
        if block != 0 && self.has(block) {
            // SAFETY: The flags are in the first block, which is there if any is.
            unsafe { S::poke(flag_of(self.base, block), 0) };
            self.blocks.publish(self.blocks() - 1);
        }
    }

    /// It has no bytes if the place is empty.
    pub(crate) fn header_of(&self, block: usize) -> Header<'_, S> {
        Header {
            start: block_at(self.base, block),
            bytes: if self.has(block) { HEADER_BYTES } else { 0 },
            extent: PhantomData,
        }
    }
}

/// The start of a block.
///
/// # Invariants
///
/// The `bytes` from `start` were in a [`Mapping`] of the extent when this was made, and are no flags.
pub(crate) struct Header<'a, S> {
    start: Address,
    bytes: usize,
    extent: PhantomData<&'a Extent<S>>,
}

impl<S: ByteStore> Header<'_, S> {
    /// Zero beyond the end.
    pub(crate) fn read(&self, offset: usize) -> u8 {
        if offset >= self.bytes {
            return 0;
        }
        // SAFETY: The byte is before the end, and so is in a mapping.
        unsafe { S::peek(self.start.plus(offset)) }
    }

    /// Does nothing beyond the end.
    pub(crate) fn write(&self, offset: usize, byte: u8) {
        if offset < self.bytes {
            // SAFETY: The byte is before the end, and so is in a mapping.
            unsafe { S::poke(self.start.plus(offset), byte) }
        }
    }
}
