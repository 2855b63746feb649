// SPDX-License-Identifier: GPL-2.0

//! What debugged, guarded and bounded caches need of the machine.

use super::{aliases, block_of, cpu, HeldBlock, Memory};
use ironheap_base::{Address, Violation, PAGE_SIZE};
use ironheap_slab::{History, Track};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::num::NonZeroU32;

thread_local! {
    /// By block. The slabs themselves stay closed, to catch any other way of touching them.
    static CONTENTS: RefCell<HashMap<(Address, u8), Vec<u8>>> = RefCell::default();
    static DAMAGE: RefCell<Vec<(Violation, History)>> = const { RefCell::new(Vec::new()) };
    static TRACKS: Cell<u32> = const { Cell::new(0) };
}

pub(super) fn reset() {
    CONTENTS.take();
    DAMAGE.take();
    TRACKS.set(0);
}

/// Where the byte at `address` is stored. Its block must not have been released, nor its alias closed.
pub fn contents(address: Address) -> *mut u8 {
    assert!(aliases::is_mapped(address), "{address:x?} is closed");
    let block = block_of(address);
    let offset = Memory::direct(address).offset_from(Memory::direct(block.base));
    CONTENTS.with_borrow_mut(|blocks| {
        let bytes = blocks.entry((block.base, block.order));
        let bytes = bytes.or_insert_with(|| vec![0; PAGE_SIZE << block.order]);
        bytes.as_mut_ptr().wrapping_add(offset)
    })
}

fn contents_up_to(start: Address, bytes: usize) -> *mut u8 {
    let first = contents(start);
    assert_eq!(
        contents(start.plus(bytes - 1)),
        first.wrapping_add(bytes - 1)
    );
    first
}

pub fn read(start: Address, bytes: usize) -> Vec<u8> {
    // SAFETY: They are all in one block's contents.
    unsafe { std::slice::from_raw_parts(contents_up_to(start, bytes), bytes) }.to_vec()
}

pub fn overwrite(start: Address, bytes: usize, value: u8) {
    // SAFETY: They are all in one block's contents.
    unsafe { contents_up_to(start, bytes).write_bytes(value, bytes) }
}

/// Whether the pages of `block`, which may have been released, hold only zeros.
pub fn is_blank(block: &HeldBlock) -> bool {
    CONTENTS.with_borrow(|blocks| blocks[&(block.base, block.order)] == vec![0; block.bytes()])
}

/// Stacks are numbered from 1, in the order in which they are asked for.
pub(super) fn next_track() -> Option<Track> {
    TRACKS.set(TRACKS.get() + 1);
    Some(Track {
        stack: NonZeroU32::new(TRACKS.get())?,
        task: 77,
        cpu: cpu() as u32,
        time: 1000 + TRACKS.get(),
    })
}

pub(super) fn note_damage(violation: &Violation, history: &History) {
    DAMAGE.with_borrow_mut(|damage| damage.push((*violation, *history)));
}

/// What has been reported since the last call.
pub fn reports() -> Vec<(Violation, History)> {
    DAMAGE.take()
}

/// The same, as addresses and messages.
pub fn damage() -> Vec<(Address, String)> {
    let found = reports().into_iter();
    found.map(|(it, _)| (it.address, it.to_string())).collect()
}
