// SPDX-License-Identifier: GPL-2.0

//! The metadata store: memory that is read at one address and may be written at another.
//!
//! Pointers to metadata always hold the address for reading. Every write goes through a
//! [`Store`], never through `&mut`, so a platform can map metadata read-only and write it
//! through a second mapping without a change to the code that uses it.

use crate::word::atomic::{fence, Ordering};
use crate::word::Word;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

/// The way to write metadata.
///
/// # Safety
///
/// Each method has the effect of [`PlainStore`]'s, as seen at the address that it is given. If
/// [`Store::is_gated`], nothing that uses the store interrupts [`Store::uninterrupted`].
pub unsafe trait Store: 'static {
    /// Writes `cell`.
    ///
    /// # Safety
    ///
    /// `cell` is in the store.
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering);

    /// Writes `new` if `cell` holds `old`, with acquire and release ordering.
    ///
    /// # Safety
    ///
    /// `cell` is in the store.
    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool;

    /// Moves `value` to `place`.
    ///
    /// # Safety
    ///
    /// `place` is in the store, is aligned, has space for a `T`, and is used by nobody else.
    unsafe fn initialize<T>(place: NonNull<T>, value: T);

    /// Whether each write opens a gate, so that the methods below are worth using.
    #[inline(always)]
    fn is_gated() -> bool {
        false
    }

    /// Lets the writes of `work` share one opening, where the gate can stay open. Interrupts may be
    /// off meanwhile, so it is short and does not sleep.
    #[inline(always)]
    fn batch<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    /// Runs `work`, which calls no code but the store's, with interrupts off.
    #[inline(always)]
    fn uninterrupted<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    /// Lowers `len` by one and publishes `state`, in one opening.
    #[inline(always)]
    fn pop_and_mark(len: &Cell<u32, Self>, mark: &Cell<u16, Self>, state: u16)
    where
        Self: Sized,
    {
        len.set(len.get().wrapping_sub(1));
        mark.publish(state)
    }

    /// If it can swap `mark` from `old` to `new`, it moves `value` to `top` and raises `len` by
    /// one, all in one opening. Says whether it could. It may write to `top` in either case.
    ///
    /// # Safety
    ///
    /// `top` is as for [`Store::initialize`]. A `T` is two words.
    #[inline(always)]
    unsafe fn swap_and_push<T>(
        mark: &Cell<u16, Self>,
        [old, new]: [u16; 2],
        len: &Cell<u32, Self>,
        top: NonNull<T>,
        value: ManuallyDrop<T>,
    ) -> bool
    where
        Self: Sized,
    {
        let is_swapped = mark.compare_and_swap(old, new);
        if is_swapped {
            // SAFETY: The conditions are the same.
            unsafe { Self::initialize(top, ManuallyDrop::into_inner(value)) };
            len.set(len.get().wrapping_add(1));
        }
        is_swapped
    }
}

/// A store whose cells may lie anywhere, even on the stack.
///
/// # Safety
///
/// All memory that ordinary code can write counts as being in the store.
pub unsafe trait WritesAnywhere: Store {}

/// The store that is written where it is read.
pub struct PlainStore;

// SAFETY: This is the behaviour that the trait refers to.
unsafe impl Store for PlainStore {
    #[inline(always)]
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        W::store(cell, value, order)
    }

    #[inline(always)]
    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        W::compare_and_swap(cell, old, new)
    }

    #[inline(always)]
    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        // SAFETY: `place` is aligned, large enough and unshared, and is written where it is read.
        unsafe { place.as_ptr().write(value) }
    }
}

// SAFETY: It does what ordinary code would.
unsafe impl WritesAnywhere for PlainStore {}

/// One word of metadata that can change.
///
/// # Invariants
///
/// It is in `S` whenever it is written.
#[repr(transparent)]
pub struct Cell<W: Word, S>(W::Atomic, PhantomData<fn() -> S>);

impl<W: Word, S: WritesAnywhere> Cell<W, S> {
    /// Makes a cell that holds `value`.
    #[inline(always)]
    pub fn new(value: W) -> Self {
        Self(value.into_atomic(), PhantomData)
    }
}

impl<W: Word, S: Store> Cell<W, S> {
    /// Makes a cell that holds `value`, for a store that reaches only its own memory.
    ///
    /// # Safety
    ///
    /// The cell is not written until it has been moved into the store.
    #[inline(always)]
    pub unsafe fn for_store(value: W) -> Self {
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
        // SAFETY: Its store writes anywhere, or the caller of `for_store` has moved it there.
        unsafe { S::store(&self.0, value, Ordering::Relaxed) }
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
        // SAFETY: Its store writes anywhere, or the caller of `for_store` has moved it there.
        unsafe { S::store(&self.0, value, Ordering::Release) }
    }

    /// Writes `new` if the cell holds `old`, and says whether it did.
    #[inline(always)]
    pub fn compare_and_swap(&self, old: W, new: W) -> bool {
        // SAFETY: Its store writes anywhere, or the caller of `for_store` has moved it there.
        unsafe { S::compare_and_swap(&self.0, old, new) }
    }

    /// Applies `change` atomically.
    #[inline]
    pub fn update(&self, change: impl Fn(W) -> W) {
        self.replace_with(change);
    }

    /// Applies `change` atomically, and returns the value before.
    #[inline]
    pub fn replace_with(&self, change: impl Fn(W) -> W) -> W {
        loop {
            let old = self.get();
            if self.compare_and_swap(old, change(old)) {
                return old;
            }
        }
    }
}
