// SPDX-License-Identifier: GPL-2.0

//! A lock whose words lie in protected memory. A stray write to an ordinary lock would let two CPUs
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

/// A ticket lock: CPUs get it in the order in which they took their tickets. Locking and unlocking
/// are one write each, and waiters only read. Fewer than 65,536 may wait.
#[repr(align(4))]
pub struct SpinLock<S, I> {
    next_ticket: Cell<u16, S>,
    /// Only the holder writes it.
    serving: Cell<u16, S>,
    interrupts: PhantomData<fn() -> I>,
}

impl<S: WritesAnywhere, I> Default for SpinLock<S, I> {
    fn default() -> Self {
        Self {
            next_ticket: Cell::new(0),
            serving: Cell::new(0),
            interrupts: PhantomData,
        }
    }
}

// SAFETY: A CPU has one ticket at a time, so no two have the same. Its turn acquires what the last
// holder published.
unsafe impl<S: Store, I: Interrupts> RawLock for SpinLock<S, I> {
    type Saved = I::Saved;

    unsafe fn for_store() -> Self {
        // SAFETY: Only taking the lock writes the cells, and that waits until it is in the store.
        let (next_ticket, serving) = unsafe { (Cell::for_store(0), Cell::for_store(0)) };
        Self {
            next_ticket,
            serving,
            interrupts: PhantomData,
        }
    }

    #[inline]
    fn lock(&self) -> I::Saved {
        let saved = I::disable();
        let ticket = self.next_ticket.replace_with(|next| next.wrapping_add(1));
        while self.serving.acquire() != ticket {
            core::hint::spin_loop();
        }
        saved
    }

    #[inline]
    unsafe fn unlock(&self, saved: I::Saved) {
        self.serving.publish(self.serving.get().wrapping_add(1));
        // SAFETY: The lock is the next ticket's now.
        unsafe { I::restore(saved) }
    }
}
