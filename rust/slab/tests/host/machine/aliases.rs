// SPDX-License-Identifier: GPL-2.0

//! The platform's side of `Reuse::Scanned`: aliases, the accounts, and rotations.
//!
//! Each block gets an alias that no other has had. Nothing is mapped there.

use super::{block_of, heap, is_pinned, Memory};
use ironheap_base::{Address, Block, Name};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
struct Aliases {
    /// Whether each is open, until its block is released.
    given: BTreeMap<Address, bool>,
    dead_bytes: usize,
    quarantined_bytes: usize,
}

thread_local! {
    static ALIASES: RefCell<Aliases> = RefCell::default();
}

pub(super) fn reset() {
    ALIASES.take();
}

pub(super) fn open(mut block: Block) -> Block {
    // Past the direct mapping, and the one that the store writes through.
    let copy = 2 + block_of(block.base).serial;
    block.base = block.base.plus(copy * Memory::BYTES);
    ALIASES.with_borrow_mut(|aliases| aliases.given.insert(block.base, true));
    block
}

pub(super) fn close(block: &Block) {
    let was_open = ALIASES.with_borrow_mut(|aliases| aliases.given.insert(block.base, false));
    assert_eq!(was_open, Some(true), "{:x?} is no open alias", block.base);
}

/// The block as the page source knows it.
pub(super) fn released(mut block: Block) -> Block {
    if let Some(is_open) = ALIASES.with_borrow_mut(|aliases| aliases.given.remove(&block.base)) {
        assert!(!is_open, "{:x?} was released while open", block.base);
        block.base = Memory::direct(block.base);
    }
    block
}

pub(super) fn count_dead(bytes: usize) {
    ALIASES.with_borrow_mut(|aliases| aliases.dead_bytes = aliases.dead_bytes.wrapping_add(bytes));
}

pub(super) fn count_quarantined(bytes: usize) {
    ALIASES.with_borrow_mut(|aliases| aliases.quarantined_bytes += bytes);
}

/// How many blocks have an alias.
pub fn count() -> usize {
    ALIASES.with_borrow(|aliases| aliases.given.len())
}

pub fn dead_bytes() -> usize {
    ALIASES.with_borrow(|aliases| aliases.dead_bytes)
}

pub fn quarantined_bytes() -> usize {
    ALIASES.with_borrow(|aliases| aliases.quarantined_bytes)
}

/// Closes and releases the quarantine. Returns the addresses and the cache of each slab.
pub fn rotate() -> Vec<(Range<Address>, Name)> {
    assert!(!is_pinned(), "a grace period cannot end under a pin");
    let (slabs, mut closed) = (heap().take_quarantined(), Vec::new());
    slabs.for_each(|block, name| {
        close(block);
        closed.push((block.base..block.base.plus(block.bytes()), name));
    });
    let released = |bytes| ALIASES.with_borrow_mut(|aliases| aliases.quarantined_bytes -= bytes);
    // SAFETY: There is no pin, and nothing is mapped at an alias.
    unsafe { slabs.release(released) };
    closed
}
