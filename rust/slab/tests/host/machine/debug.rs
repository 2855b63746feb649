// SPDX-License-Identifier: GPL-2.0

//! What debugged caches need of the machine.

use super::{block_of, cpu, Memory};
use ironheap_base::{Address, Violation, PAGE_SIZE};
use ironheap_slab::Track;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::num::NonZeroU32;

thread_local! {
    /// By block. The slabs themselves stay closed, to catch any other way of touching them.
    static CONTENTS: RefCell<HashMap<(Address, u8), Vec<u8>>> = RefCell::default();
    static DAMAGE: RefCell<Vec<Violation>> = const { RefCell::new(Vec::new()) };
    static TRACKS: Cell<u32> = const { Cell::new(0) };
}

pub(super) fn reset() {
    CONTENTS.take();
    DAMAGE.take();
    TRACKS.set(0);
}

/// Where the byte at `address` is stored. Its block must not have been released.
pub fn contents(address: Address) -> *mut u8 {
    let block = block_of(address);
    let offset = Memory::direct(address).offset_from(Memory::direct(block.base));
    CONTENTS.with_borrow_mut(|blocks| {
        let bytes = blocks.entry((block.base, block.order));
        let bytes = bytes.or_insert_with(|| vec![0; PAGE_SIZE << block.order]);
        bytes.as_mut_ptr().wrapping_add(offset)
    })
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

pub(super) fn note_damage(violation: &Violation) {
    DAMAGE.with_borrow_mut(|damage| damage.push(*violation));
}

/// What has been reported since the last call.
pub fn damage() -> Vec<(Address, String)> {
    let found = DAMAGE.take().into_iter();
    found.map(|it| (it.address, it.to_string())).collect()
}
