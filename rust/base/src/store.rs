// SPDX-License-Identifier: GPL-2.0

//! The metadata store: memory that is read at one address and may be written at another.
//!
//! Pointers to metadata always hold the address for reading. Every write goes through a
//! [`Store`], never through `&mut`, so a platform can map metadata read-only and gate the
//! writable alias without a change to the code that uses it.

use crate::word::atomic::{fence, Ordering};
use crate::Word;
use core::marker::PhantomData;
use core::ptr::NonNull;

/// The way to write metadata.
///
/// # Safety
///
/// Each method has the effect of [`PlainStore`]'s, as seen at the address that it is given, which
/// is in the store. A cell may be made anywhere, but is moved there before it is written.
pub unsafe trait Store: 'static {
    /// Writes `cell`.
    fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering);

    /// Writes `new` if `cell` holds `old`, with acquire and release ordering.
    fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool;

    /// Moves `value` to `place`.
    ///
    /// # Safety
    ///
    /// `place` is aligned, has room for a `T`, and is used by nobody else.
    unsafe fn initialize<T>(place: NonNull<T>, value: T);
}

/// The store that is written where it is read.
pub struct PlainStore;

// SAFETY: This is the behaviour that the trait refers to.
unsafe impl Store for PlainStore {
    #[inline(always)]
    fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        W::store(cell, value, order)
    }

    #[inline(always)]
    fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        W::compare_and_swap(cell, old, new)
    }

    #[inline(always)]
    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        // SAFETY: The caller vouches for `place`.
        unsafe { place.as_ptr().write(value) }
    }
}

/// One word of metadata that can change.
#[repr(transparent)]
pub struct Cell<W: Word, S>(W::Atomic, PhantomData<fn() -> S>);

impl<W: Word, S: Store> Cell<W, S> {
    /// Makes a cell that holds `value`.
    #[inline(always)]
    pub fn new(value: W) -> Self {
        Self(value.into_atomic(), PhantomData)
    }

    /// Reads, with no ordering.
    #[inline(always)]
    pub fn get(&self) -> W {
        W::load(&self.0)
    }

    /// Writes, with no ordering.
    #[inline(always)]
    pub fn set(&self, value: W) {
        S::store(&self.0, value, Ordering::Relaxed)
    }

    /// Reads, and sees all that was written before the value was published.
    #[inline(always)]
    pub fn acquire(&self) -> W {
        let value = self.get();
        fence(Ordering::Acquire);
        value
    }

    /// Writes, after all earlier writes.
    #[inline(always)]
    pub fn publish(&self, value: W) {
        S::store(&self.0, value, Ordering::Release)
    }

    /// Writes `new` if the cell holds `old`, and says whether it did.
    #[inline(always)]
    pub fn compare_and_swap(&self, old: W, new: W) -> bool {
        S::compare_and_swap(&self.0, old, new)
    }

    /// Applies `change` atomically.
    #[inline]
    pub fn update(&self, change: impl Fn(W) -> W) {
        loop {
            let old = self.get();
            if self.compare_and_swap(old, change(old)) {
                return;
            }
        }
    }
}
