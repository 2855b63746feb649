// SPDX-License-Identifier: GPL-2.0

//! Stores that stand in for the gate.

use ironheap_base::{Address, PlainStore, Store, Word, WritesAnywhere};
use ironheap_ksmap::{BulkStore, ByteStore, Interrupts, Mapping, Secrets};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

/// Nothing is mapped here, so any access that does not go through [`Unmapped`] faults.
pub const NOWHERE: Address = Address(0xffff_fe80_0000_0000);

pub static SECRETS: Secrets = Secrets::new([
    0x9e37_79b9_7f4a_7c15,
    0xd1b5_4a32_d192_ed03,
    0x8cb9_2ba7_2f3d_8dd6,
]);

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

    pub fn block_at(place: Address) -> Mapping<Self> {
        // SAFETY: The table takes any address, and is this thread's own.
        unsafe { Mapping::new(place) }
    }

    pub fn has_written(range: std::ops::Range<usize>) -> bool {
        BYTES.with_borrow(|bytes| bytes.keys().any(|place| range.contains(place)))
    }
}

/// Makes `$store` the plain one, but for calling `$before_write`.
macro_rules! plain_store {
    ($store:ty, $before_write:expr) => {
        // SAFETY: Each method is the plain store's.
        unsafe impl Store for $store {
            unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
                $before_write();
                W::store(cell, value, order)
            }

            unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
                $before_write();
                W::compare_and_swap(cell, old, new)
            }

            unsafe fn initialize<T>(place: NonNull<T>, value: T) {
                $before_write();
                // SAFETY: Both stores have the same memory, and so the same conditions.
                unsafe { PlainStore::initialize(place, value) }
            }
        }

        // SAFETY: It writes as ordinary code does.
        unsafe impl WritesAnywhere for $store {}
    };
}

plain_store!(Unmapped, || {});
plain_store!(Interrupted, Interrupted::before_write);

impl ByteStore for Unmapped {
    /// It panics on what was never written.
    unsafe fn peek(place: Address) -> u8 {
        BYTES.with_borrow(|bytes| bytes[&place.0])
    }

    unsafe fn poke(place: Address, byte: u8) {
        BYTES.with_borrow_mut(|bytes| bytes.insert(place.0, byte));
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

impl BulkStore for Interrupted {
    fn set_all<const N: usize>(cells: &[ironheap_base::Cell<usize, Self>; N], values: [usize; N]) {
        Self::before_write();
        let interrupt = INTERRUPT.take();
        (cells.iter().zip(values)).for_each(|(cell, value)| cell.set(value));
        INTERRUPT.set(interrupt);
    }
}

pub struct NoInterrupts;

// SAFETY: Nothing interrupts a thread of these tests while it holds a lock.
unsafe impl Interrupts for NoInterrupts {
    type Saved = ();

    fn disable() {}

    unsafe fn restore((): ()) {}
}
