// SPDX-License-Identifier: GPL-2.0

//! Names that are written once.

use super::machine::Machine;
use super::pages::Zeroable;
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use ironheap_base::{Cell, Name, Store};

const EMPTY: u8 = 0;
const WRITING: u8 = 1;
const WRITTEN: u8 = 2;

/// # Invariants
///
/// It lies in the store. Its state is `EMPTY`, then `WRITING` for the one task that writes the name,
/// and then `WRITTEN`. From then on the name is initialised, and never changes.
#[repr(C)] // Debuggers count on the order.
pub(crate) struct OnceName<M: Machine> {
    state: Cell<u8, M::Store>,
    name: UnsafeCell<MaybeUninit<Name>>,
}

// SAFETY: A name has one writer, and is read only after that has published it.
unsafe impl<M: Machine> Sync for OnceName<M> {}
// SAFETY: Zeros are `EMPTY`.
unsafe impl<M: Machine> Zeroable for OnceName<M> {}

impl<M: Machine> OnceName<M> {
    /// Does nothing if a name has been written before.
    #[inline]
    pub(crate) fn fill(&self, name: Name) {
        if self.state.get() == EMPTY && self.state.compare_and_swap(EMPTY, WRITING) {
            // SAFETY: The name lies in the store, and `WRITING` keeps everyone else from it.
            unsafe { M::Store::initialize(NonNull::from(&self.name).cast(), name) };
            self.state.publish(WRITTEN);
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Name> {
        // SAFETY: That state was published after the name was written, for the only time.
        (self.state.acquire() == WRITTEN).then(|| unsafe { (*self.name.get()).assume_init() })
    }
}
