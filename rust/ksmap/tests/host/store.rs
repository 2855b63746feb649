// SPDX-License-Identifier: GPL-2.0

//! Stores that stand in for the gate.

use ironheap_base::{Address, PlainStore, Store, Word};
use ironheap_ksmap::{Interrupts, Peek};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

/// Nothing is mapped here, so any access that does not go through [`Unmapped`] faults.
pub const NOWHERE: Address = Address(0xffff_fe80_0000_0000);

type Handler = Box<dyn FnOnce()>;

thread_local! {
    static BYTES: RefCell<HashMap<usize, u8>> = RefCell::default();
    static INTERRUPT: Cell<Option<(usize, Handler)>> = const { Cell::new(None) };
}

/// Keeps the bytes from [`NOWHERE`] on in a table.
pub struct Unmapped;

impl Unmapped {
    /// Forgets all that was written.
    pub fn reset() {
        BYTES.with_borrow_mut(HashMap::clear);
    }

    pub fn has_written(range: std::ops::Range<usize>) -> bool {
        BYTES.with_borrow(|bytes| bytes.keys().any(|place| range.contains(place)))
    }
}

// SAFETY: The buddy only initialises single bytes there, and reads them by `peek`.
unsafe impl Store for Unmapped {
    fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        PlainStore::store::<W>(cell, value, order)
    }

    fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        PlainStore::compare_and_swap::<W>(cell, old, new)
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        assert_eq!(size_of::<T>(), 1);
        // SAFETY: It is one byte.
        let byte = unsafe { std::mem::transmute_copy(&value) };
        BYTES.with_borrow_mut(|bytes| bytes.insert(place.as_ptr() as usize, byte));
    }
}

// SAFETY: It reads the same table, and panics on what was never written.
unsafe impl Peek for Unmapped {
    unsafe fn peek(place: NonNull<u8>) -> u8 {
        BYTES.with_borrow(|bytes| bytes[&(place.as_ptr() as usize)])
    }
}

/// A plain store that can be interrupted before any of its writes.
pub struct Interrupted;

impl Interrupted {
    /// Runs `work`, and `handler` before its write number `nth`. Says whether it had that many.
    pub fn at(nth: usize, handler: impl FnOnce() + 'static, work: impl FnOnce()) -> bool {
        INTERRUPT.set(Some((nth, Box::new(handler))));
        work();
        INTERRUPT.take().is_none()
    }

    fn before_write() {
        match INTERRUPT.take() {
            Some((0, handler)) => handler(),
            Some((left, handler)) => INTERRUPT.set(Some((left - 1, handler))),
            None => {}
        }
    }
}

// SAFETY: Each is the plain store's.
unsafe impl Store for Interrupted {
    fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        Self::before_write();
        PlainStore::store::<W>(cell, value, order)
    }

    fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        Self::before_write();
        PlainStore::compare_and_swap::<W>(cell, old, new)
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        Self::before_write();
        // SAFETY: The caller vouches for `place`.
        unsafe { PlainStore::initialize(place, value) }
    }
}

pub struct NoInterrupts;

// SAFETY: Nothing interrupts a thread of these tests while it holds a lock.
unsafe impl Interrupts for NoInterrupts {
    type Saved = ();

    fn disable() {}

    unsafe fn restore((): ()) {}
}
