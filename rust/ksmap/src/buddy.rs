// SPDX-License-Identifier: GPL-2.0

//! A buddy allocator over 2 MiB blocks that follow each other in the address space.
//!
//! The first page of each block holds the tree of its pages. The first block also holds a tree of
//! the blocks. So all of the buddy's state lies in the memory that it manages.

use crate::raw::extent::{ByteStore, Extent, Mapping};
use crate::raw::for_store::ForStore;
use crate::tree::{Rank, Tree};
use ironheap_base::{Address, Cell, PAGE_SHIFT, PAGE_SIZE};

/// The order of a block. What is taken from one is smaller.
pub const BLOCK_ORDER: u8 = 9;

/// The size of a block.
pub const BLOCK_BYTES: usize = PAGE_SIZE << BLOCK_ORDER;

/// The most blocks that one buddy can have.
pub const MAX_BLOCKS: usize = 8192;

const PAGES: usize = 1 << BLOCK_ORDER;

/// The tree of the blocks follows the first block's own, and the two fill this order.
const FIRST_HEADER_ORDER: u8 = 3;

/// Pages that were not taken with that address and order. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotTaken;

/// The allocator. Its owner keeps others out.
pub struct Buddy<S> {
    blocks: Extent<[u8], S>,
    free_pages: Cell<usize, S>,
}

impl<S: ByteStore> Buddy<S> {
    /// A buddy with no memory, whose first block will be at `base`.
    pub fn new(base: Address, for_store: &ForStore<S>) -> Self {
        Self {
            blocks: Extent::empty(base, for_store),
            free_pages: for_store.cell(0),
        }
    }

    /// The size of all its blocks.
    pub fn bytes(&self) -> usize {
        self.blocks.bytes()
    }

    /// How much of that is free.
    pub fn free_bytes(&self) -> usize {
        self.free_pages.get() * PAGE_SIZE
    }

    /// Whether `address` is in one of its blocks.
    pub fn contains(&self, address: Address) -> bool {
        address.offset_from(self.blocks.base()) < self.bytes()
    }

    /// Whether [`Buddy::take`] would succeed.
    pub fn has(&self, order: u8) -> bool {
        self.bytes() != 0 && self.directory().get(1) > order
    }

    /// Where its next block must be mapped, unless it has all that it can have.
    pub fn next_block(&self) -> Option<Address> {
        (self.bytes() < MAX_BLOCKS * BLOCK_BYTES).then(|| self.blocks.end())
    }

    /// Takes in `mapping`, which must be of one block at [`Buddy::next_block`].
    pub fn add_block(&self, mapping: Mapping<[u8], S>) {
        let block = self.bytes() / BLOCK_BYTES;
        if block >= MAX_BLOCKS || !self.blocks.append(mapping) {
            return;
        }
        self.free_pages.set(self.free_pages.get() + PAGES);
        let pages = self.pages_of(block);
        (1..2 * PAGES).for_each(|node| pages.set(node, pages.height(node) + 1));
        if block == 0 {
            (1..2 * MAX_BLOCKS).for_each(|node| self.directory().set(node, 0));
        }
        let header = if block == 0 { FIRST_HEADER_ORDER } else { 0 };
        self.mark(block, PAGES >> header, 0);
        self.free_pages.set(self.free_pages.get() - (1 << header));
    }

    /// Takes `2^order` pages, aligned to their size if `base` is to a block's.
    pub fn take(&self, order: u8) -> Option<Address> {
        if !self.has(order) {
            return None;
        }
        let leaf = (self.directory()).tightest(order + 1, MAX_BLOCKS.ilog2());
        let block = leaf - MAX_BLOCKS;
        let node = (self.pages_of(block)).tightest(order + 1, (BLOCK_ORDER - order).into());
        self.mark(block, node, 0);
        self.free_pages.set(self.free_pages.get() - (1 << order));
        let page = block * PAGES + (node << order) - PAGES;
        Some(self.blocks.base().plus(page << PAGE_SHIFT))
    }

    /// Undoes [`Buddy::take`].
    pub fn give_back(&self, address: Address, order: u8) -> Result<(), NotTaken> {
        let offset = address.offset_from(self.blocks.base());
        let (block, page) = (offset / BLOCK_BYTES, offset % BLOCK_BYTES / PAGE_SIZE);
        if order >= BLOCK_ORDER || !self.contains(address) || offset % (PAGE_SIZE << order) != 0 {
            return Err(NotTaken);
        }
        // The nodes below a taken one still say that they are free, unlike those below a full one.
        let (pages, node) = (self.pages_of(block), (PAGES + page) >> order);
        if page == 0 || pages.get(node) != 0 || (order != 0 && pages.children(node) == (0, 0)) {
            return Err(NotTaken);
        }
        self.mark(block, node, order + 1);
        self.free_pages.set(self.free_pages.get() + (1 << order));
        Ok(())
    }

    fn mark(&self, block: usize, node: usize, rank: Rank) {
        let pages = self.pages_of(block);
        pages.update(node, rank, |height, left, right| {
            let both_whole = left == height && right == height;
            left.max(right) + Rank::from(both_whole)
        });
        let leaf = MAX_BLOCKS + block;
        (self.directory()).update(leaf, pages.get(1), |_, left, right| left.max(right));
    }

    fn pages_of(&self, block: usize) -> Tree<'_, S> {
        Tree {
            memory: &self.blocks,
            offset: block * BLOCK_BYTES,
            leaves: PAGES,
        }
    }

    fn directory(&self) -> Tree<'_, S> {
        Tree {
            memory: &self.blocks,
            offset: PAGE_SIZE,
            leaves: MAX_BLOCKS,
        }
    }
}

const _: () = assert!(PAGE_SIZE + 2 * MAX_BLOCKS <= PAGE_SIZE << FIRST_HEADER_ORDER);
