// SPDX-License-Identifier: GPL-2.0

//! A lock whose word lies in protected memory. A stray write to an ordinary lock would let two CPUs
//! change protected state at once.

use core::marker::PhantomData;
use ironheap_base::{Cell, RawLock, Store, WritesAnywhere};

/// Turns this CPU's interrupts off and on.
///
/// # Safety
///
/// From [`Interrupts::disable`] to [`Interrupts::restore`], the CPU runs nothing else that locks.
pub unsafe trait Interrupts {
    /// Whether they were on.
    type Saved: Copy;

    /// Turns them off.
    fn disable() -> Self::Saved;

    /// Undoes the [`Interrupts::disable`] that gave `saved`.
    ///
    /// # Safety
    ///
    /// The caller no longer needs them off.
    unsafe fn restore(saved: Self::Saved);
}

/// Waiters only read, so they do not open the gate. It is not fair.
pub struct SpinLock<S, I>(Cell<u32, S>, PhantomData<fn() -> I>);

impl<S: WritesAnywhere, I> Default for SpinLock<S, I> {
    fn default() -> Self {
        Self(Cell::new(0), PhantomData)
    }
}

// SAFETY: One compare-and-swap wins and acquires, and unlocking publishes.
unsafe impl<S: Store, I: Interrupts> RawLock for SpinLock<S, I> {
    type Saved = I::Saved;

    unsafe fn for_store() -> Self {
        // SAFETY: Only taking the lock writes the cell, and that waits until it is in the store.
        Self(unsafe { Cell::for_store(0) }, PhantomData)
    }

    #[inline]
    fn lock(&self) -> I::Saved {
        let saved = I::disable();
        while !self.0.compare_and_swap(0, 1) {
            while self.0.get() != 0 {
                core::hint::spin_loop();
            }
        }
        saved
    }

    #[inline]
    unsafe fn unlock(&self, saved: I::Saved) {
        self.0.publish(0);
        // SAFETY: The lock is free again.
        unsafe { I::restore(saved) }
    }
}
