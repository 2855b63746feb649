// SPDX-License-Identifier: GPL-2.0

//! What guarded caches have asked of the machine, and what it answers.

use super::debug::{overwrite, read};
use ironheap_base::Address;
use ironheap_slab::Caller;
use std::cell::RefCell;
use std::ptr::NonNull;

/// Stands for each caller whose address needs more than 32 bits.
pub const FAR_CALLER: Caller = Caller(0xfa4);

/// What a constructor writes to the first byte of an aliased object.
pub const CONSTRUCTED: u8 = 0xc7;

#[derive(Default)]
pub struct Hooks {
    /// How many bytes have been wiped.
    pub wiped: usize,
    /// The aliased objects that have been constructed.
    pub constructed: Vec<Address>,
    /// The argument of each call of `pace`.
    pub paced: Vec<usize>,
    /// With their slabs' numbers of objects.
    pub ended_extensions: Vec<(NonNull<u8>, usize)>,
    pub shares_large_objects: bool,
    /// Runs, once, for an allocation that waits for a scan.
    pub awaited_scan: Option<fn() -> bool>,
}

thread_local! {
    static HOOKS: RefCell<Hooks> = RefCell::default();
}

pub(super) fn reset() {
    HOOKS.take();
}

/// `work` must not call the heap.
pub fn hooks<R>(work: impl FnOnce(&mut Hooks) -> R) -> R {
    HOOKS.with_borrow_mut(work)
}

pub(super) fn construct(object: Address) {
    assert_eq!(read(object, 1), [0], "constructed over old bytes");
    overwrite(object, 1, CONSTRUCTED);
    hooks(|hooks| hooks.constructed.push(object));
}
