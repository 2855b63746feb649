// SPDX-License-Identifier: GPL-2.0

//! A buddy allocator over 2 MiB blocks, which come and go at their places in the address space.
//!
//! The first page of each block holds the tree of its pages. The first block, which never goes, also
//! holds the *directory*, a tree of the places. So all of the buddy's state lies in the memory that
//! it manages. No byte of it has its top bit set, so no word of it looks like a kernel pointer.
//!
//! Pages come from the lowest block that has them. The higher blocks therefore drain, as whatever
//! has outlived a burst is replaced.

use crate::block::{BLOCK_BYTES, BLOCK_ORDER, MAX_BLOCKS};
use crate::raw::extent::{block_at, ByteStore, Extent, Mapping, HEADER_BYTES};
use crate::raw::for_store::ForStore;
use crate::tree::{Rank, Tree};
use ironheap_base::{Address, Cell, PAGE_SHIFT, PAGE_SIZE};

const PAGES: usize = 1 << BLOCK_ORDER;

/// The first block's own tree, the directory and the extent's flags fit this order.
const FIRST_HEADER_ORDER: u8 = 3;

/// In the directory: the rank of a place's block, or the highest below a node.
const RANK: u8 = 0x0f;
/// The place, or one below the node, is ready for a block.
const VACANT: u8 = 0x10;
/// It has a block that could go, as nothing is taken from it.
const IDLE: u8 = 0x20;
/// Its block has been retired, and may still be mapped.
const RETIRED: u8 = 0x40;
/// Its block is on the way.
const CLAIMED: u8 = 0;

/// Pages that were not taken with that address and order. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotTaken;

/// The allocator. Its owner keeps others out.
pub struct Buddy<S> {
    blocks: Extent<S>,
    places: usize,
    free_pages: Cell<usize, S>,
    idle_blocks: Cell<usize, S>,
}

impl<S: ByteStore> Buddy<S> {
    /// A buddy with no memory, whose blocks will be within `max_blocks` from `base`.
    pub fn new(base: Address, max_blocks: usize, for_store: &ForStore<S>) -> Self {
        Self {
            blocks: Extent::empty(base, for_store),
            places: max_blocks.clamp(1, MAX_BLOCKS),
            free_pages: for_store.cell(0),
            idle_blocks: for_store.cell(0),
        }
    }

    /// The size of all its blocks.
    pub fn bytes(&self) -> usize {
        self.blocks.blocks() * BLOCK_BYTES
    }

    /// How much of that is free.
    pub fn free_bytes(&self) -> usize {
        self.free_pages.get() * PAGE_SIZE
    }

    /// How many blocks [`Buddy::retire_block`] could take out.
    pub fn idle_blocks(&self) -> usize {
        self.idle_blocks.get()
    }

    /// Whether `address` is in one of its blocks.
    pub fn contains(&self, address: Address) -> bool {
        self.blocks.has(self.blocks.place_of(address))
    }

    /// Whether [`Buddy::take`] would succeed.
    pub fn has(&self, order: u8) -> bool {
        self.directory().get(1) & RANK > order
    }

    /// The lowest place that is ready for a block.
    pub fn next_block(&self) -> Option<Address> {
        if self.bytes() == 0 {
            return Some(self.blocks.base());
        }
        let block = self.directory().first(0, |entry| entry & VACANT != 0)?;
        Some(self.start_of(block))
    }

    /// Keeps [`Buddy::next_block`] from giving `place` again. Fails if that is not vacant, or there
    /// is no directory yet.
    #[must_use]
    pub fn claim(&self, place: Address) -> bool {
        self.change_place(place, VACANT, CLAIMED)
    }

    /// Takes in `mapping`, whose place must be vacant or claimed.
    pub fn add_block(&self, mapping: Mapping<S>) {
        let block = self.blocks.place_of(mapping.start());
        let is_ready = block < self.places && matches!(self.entry(block), VACANT | CLAIMED);
        if !is_ready || !self.blocks.insert(mapping) {
            return;
        }
        let pages = self.pages_of(block);
        (1..2 * PAGES).for_each(|node| pages.set(node, pages.height(node) + 1));
        if block == 0 {
            let directory = self.directory();
            for node in 1..2 * MAX_BLOCKS {
                let first_below = (node << directory.height(node)) - MAX_BLOCKS;
                directory.set(node, if first_below < self.places { VACANT } else { 0 });
            }
        }
        let header = if block == 0 { FIRST_HEADER_ORDER } else { 0 };
        self.mark(block, PAGES >> header, 0);
        (self.free_pages).set(self.free_pages.get() + PAGES - (1 << header));
    }

    /// Gives up its highest idle block, whose place stays out of use until [`Buddy::vacate`].
    pub fn retire_block(&self) -> Option<Address> {
        let block = self.directory().last(|entry| entry & IDLE != 0)?;
        self.set_entry(block, RETIRED);
        self.blocks.remove(block);
        self.free_pages.set(self.free_pages.get() - (PAGES - 1));
        Some(self.start_of(block))
    }

    /// The lowest place from `from` on whose block has been retired.
    pub fn next_retired(&self, from: Address) -> Option<Address> {
        let from = self.blocks.place_of(from);
        let block = self.directory().first(from, |entry| entry & RETIRED != 0)?;
        Some(self.start_of(block))
    }

    /// Makes the place of a retired block ready for another.
    pub fn vacate(&self, place: Address) {
        self.change_place(place, RETIRED, VACANT);
    }

    /// Takes `2^order` pages, aligned to their size if `base` is to a block's.
    pub fn take(&self, order: u8) -> Option<Address> {
        let block = self.directory().first(0, |entry| entry & RANK > order)?;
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
        // The header is the first page, so all else is in the second node of each level.
        let is_whole = |node| pages.get(node) == pages.height(node) + 1;
        let is_idle = block != 0 && (1..=BLOCK_ORDER).all(|level| is_whole((1 << level) + 1));
        self.set_entry(block, pages.get(1) | if is_idle { IDLE } else { 0 });
    }

    fn change_place(&self, place: Address, from: u8, to: u8) -> bool {
        let block = self.blocks.place_of(place);
        let is_so = block < self.places && self.entry(block) == from;
        if is_so {
            self.set_entry(block, to);
        }
        is_so
    }

    fn entry(&self, block: usize) -> u8 {
        self.directory().get(MAX_BLOCKS + block)
    }

    fn set_entry(&self, block: usize, entry: u8) {
        match (self.entry(block) & IDLE, entry & IDLE) {
            (0, IDLE) => self.idle_blocks.set(self.idle_blocks() + 1),
            (IDLE, 0) => self.idle_blocks.set(self.idle_blocks() - 1),
            _ => {}
        }
        (self.directory()).update(MAX_BLOCKS + block, entry, |_, left, right| {
            (left & RANK).max(right & RANK) | ((left | right) & !RANK)
        });
    }

    fn start_of(&self, block: usize) -> Address {
        block_at(self.blocks.base(), block)
    }

    fn pages_of(&self, block: usize) -> Tree<'_, S> {
        Tree {
            memory: self.blocks.header_of(block),
            offset: 0,
            leaves: PAGES,
        }
    }

    fn directory(&self) -> Tree<'_, S> {
        Tree {
            memory: self.blocks.header_of(0),
            offset: PAGE_SIZE,
            leaves: MAX_BLOCKS,
        }
    }
}

const _: () = assert!(PAGE_SIZE + 2 * MAX_BLOCKS <= HEADER_BYTES);
const _: () = assert!(HEADER_BYTES + MAX_BLOCKS <= PAGE_SIZE << FIRST_HEADER_ORDER);
