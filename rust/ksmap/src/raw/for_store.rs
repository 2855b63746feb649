// SPDX-License-Identifier: GPL-2.0

//! The only way to make cells and locks for a store that does not reach the stack.

use super::lock::{Interrupts, SpinLock};
use core::marker::PhantomData;
use ironheap_base::{Cell, Locked, Store, Word, WritesAnywhere};

/// Leave to make a value that is written through `S`.
///
/// # Invariants
///
/// What is made with it is in `S` whenever it is written or locked.
pub struct ForStore<S>(PhantomData<fn() -> S>);

impl<S: WritesAnywhere> Default for ForStore<S> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<S: Store> ForStore<S> {
    /// For a store that reaches only its own memory.
    ///
    /// # Safety
    ///
    /// Each value that is made with the result is moved into the store before it is used. No
    /// constructor of this crate writes through the store.
    pub unsafe fn new() -> Self {
        Self(PhantomData)
    }

    pub(crate) fn cell<W: Word>(&self, value: W) -> Cell<W, S> {
        // SAFETY: It is made with `self`, and so is in `S` whenever it is written.
        unsafe { Cell::for_store(value) }
    }

    pub(crate) fn locked<T, I: Interrupts>(&self, cells: T) -> Locked<T, SpinLock<S, I>> {
        // SAFETY: It is made with `self`, and so is in `S` whenever it is locked.
        unsafe { Locked::for_store(cells) }
    }
}
