// SPDX-License-Identifier: GPL-2.0

//! The platform's side of `Reuse::Scanned`: aliases, the accounts, and rotations.
//!
//! Each block gets an alias that no other has had. Nothing is mapped there.

use super::{config, debug, heap, is_pinned, Host, Memory};
use ironheap_base::{Address, Block, Name};
use ironheap_slab::{DeadSlab, Pages};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
struct Aliases {
    /// Whether each is open, and its size, until its block is released or gets another.
    given: BTreeMap<Address, (bool, usize)>,
    opened: usize,
    has_run_out: bool,
    dead_bytes: usize,
    quarantined_bytes: usize,
    /// Less than this in a quarantine is not counted yet.
    batch_bytes: usize,
}

impl Aliases {
    fn open(&mut self, block: &Block) -> Address {
        // Past the direct mapping, and the one that the store writes through.
        let base = Memory::direct(block.base).plus((2 + self.opened) * Memory::BYTES);
        self.opened += 1;
        self.given.insert(base, (true, block.bytes()));
        base
    }
}

thread_local! {
    static ALIASES: RefCell<Aliases> = RefCell::default();
}

pub(super) fn reset() {
    ALIASES.take();
}

pub(super) fn open(block: Block) -> Block {
    debug::overwrite(block.base, block.bytes(), 0);
    let base = ALIASES.with_borrow_mut(|aliases| aliases.open(&block));
    Block { base, ..block }
}

pub(super) fn reopen(block: &Block) -> Option<Address> {
    ALIASES.with_borrow_mut(|aliases| {
        (!aliases.has_run_out).then(|| {
            assert_eq!(
                aliases.given.remove(&block.base),
                Some((false, block.bytes()))
            );
            aliases.open(block)
        })
    })
}

pub(super) fn close(block: &Block) {
    let [open, closed] = [true, false].map(|is_open| (is_open, block.bytes()));
    let before = ALIASES.with_borrow_mut(|aliases| aliases.given.insert(block.base, closed));
    assert_eq!(before, Some(open), "{:x?} is no open alias", block.base);
}

/// Whether `address` is in the direct mapping or in an open alias.
pub(super) fn is_mapped(address: Address) -> bool {
    let below = ALIASES.with_borrow(|aliases| {
        let (&base, &alias) = aliases.given.range(..=address).next_back()?;
        Some((base, alias))
    });
    Memory::direct(address) == address
        || below.is_some_and(|(base, (is_open, bytes))| is_open && address < base.plus(bytes))
}

/// The block as the page source knows it.
pub(super) fn released(mut block: Block) -> Block {
    if let Some((is_open, _)) = ALIASES.with_borrow_mut(|it| it.given.remove(&block.base)) {
        assert!(!is_open, "{:x?} was released while open", block.base);
        block.base = Memory::direct(block.base);
    }
    block
}

pub(super) fn count_dead(bytes: usize) {
    ALIASES.with_borrow_mut(|aliases| aliases.dead_bytes = aliases.dead_bytes.wrapping_add(bytes));
}

pub(super) fn count_quarantined(bytes: usize) -> bool {
    ALIASES.with_borrow_mut(|aliases| {
        let is_counted = bytes >= aliases.batch_bytes;
        aliases.quarantined_bytes += if is_counted { bytes } else { 0 };
        is_counted
    })
}

/// From now on, what enters a quarantine is counted only once it adds up to `bytes`.
pub fn count_in_batches_of(bytes: usize) {
    ALIASES.with_borrow_mut(|aliases| aliases.batch_bytes = bytes);
}

/// Says whether a spare is to be refused an alias.
pub fn set_run_out(has_run_out: bool) {
    ALIASES.with_borrow_mut(|aliases| aliases.has_run_out = has_run_out);
}

/// How many blocks have an alias.
pub fn count() -> usize {
    ALIASES.with_borrow(|aliases| aliases.given.len())
}

pub fn dead_bytes() -> usize {
    ALIASES.with_borrow(|aliases| aliases.dead_bytes)
}

/// What has been counted into the quarantines, and has not been closed.
pub fn quarantined_bytes() -> usize {
    ALIASES.with_borrow(|aliases| aliases.quarantined_bytes)
}

/// Closes what has been sealed on `cpu`, and shows each slab to `see` just after that.
pub fn close_sealed(cpu: usize, mut see: impl FnMut(&DeadSlab<'_, Host>)) {
    assert!(!is_pinned(), "a grace period cannot end under a pin");
    let close = |slab: &DeadSlab<'_, Host>| {
        assert!(!is_pinned(), "closing may sleep");
        close(&slab.block());
        see(slab);
    };
    // SAFETY: No interrupt rotates, there is no pin, and each alias is closed.
    unsafe { heap().close_sealed(cpu, close) }
}

/// Ends the rotation on `cpu`, and returns the size of what it has closed.
pub fn finish_closing(cpu: usize, pages: Pages) -> usize {
    assert!(!is_pinned(), "a grace period cannot end under a pin");
    let mut shown = 0;
    let closed = |block: &Block| {
        assert!(!is_mapped(block.base));
        shown += block.bytes();
    };
    // SAFETY: No interrupt rotates, there is no pin, and nothing is mapped at a closed alias.
    let bytes = unsafe { heap().finish_closing(cpu, pages, closed, || assert!(!is_pinned())) };
    assert_eq!(bytes, shown);
    ALIASES.with_borrow_mut(|it| it.quarantined_bytes = it.quarantined_bytes.wrapping_sub(bytes));
    bytes
}

/// Takes every quarantine through a rotation, and shows each slab to `see` as it is closed.
pub fn rotate_with(pages: Pages, mut see: impl FnMut(&DeadSlab<'_, Host>)) {
    let cpus = || 0..config().cpus;
    cpus().for_each(|cpu| _ = heap().seal_quarantine(cpu));
    cpus().for_each(|cpu| close_sealed(cpu, &mut see));
    cpus().for_each(|cpu| _ = finish_closing(cpu, pages));
}

/// The addresses that `slab` had.
pub fn addresses_of(slab: &DeadSlab<'_, Host>) -> Range<Address> {
    let block = slab.block();
    block.base..block.base.plus(block.bytes())
}

/// Closes and releases the quarantines. Returns the addresses and the cache of each slab.
pub fn rotate() -> Vec<(Range<Address>, Name)> {
    let mut closed = Vec::new();
    rotate_with(Pages::Release, |slab| {
        closed.push((addresses_of(slab), slab.name()))
    });
    closed
}

/// Closes the quarantines, and keeps their slabs as spares.
pub fn rotate_keeping_spares() {
    rotate_with(Pages::Keep, |_| ())
}
