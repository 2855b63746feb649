// SPDX-License-Identifier: GPL-2.0

//! Locks that may be taken in any context.

use core::ops::Deref;

/// A spinning lock that keeps interrupts off while it is held.
///
/// It is moved into the metadata store after it is made, so it must write itself the way the
/// store requires.
///
/// # Safety
///
/// Between [`RawLock::lock`] and [`RawLock::unlock`] nobody else holds the lock, and the two
/// have acquire and release ordering.
pub unsafe trait RawLock: Sync {
    /// What unlocking must restore.
    type Saved: Copy;

    /// Makes a lock that is not held.
    fn new() -> Self;

    /// Waits for the lock.
    fn lock(&self) -> Self::Saved;

    /// Gives up the lock.
    ///
    /// # Safety
    ///
    /// The caller holds the lock, and `saved` is what [`RawLock::lock`] returned.
    unsafe fn unlock(&self, saved: Self::Saved);
}

/// Cells that can be reached only with their lock held.
pub struct Locked<T, L> {
    lock: L,
    cells: T,
}

impl<T, L: RawLock> Locked<T, L> {
    /// Puts `cells` behind a new lock.
    pub fn new(cells: T) -> Self {
        Self {
            lock: L::new(),
            cells,
        }
    }

    /// Takes the lock until the guard is dropped.
    #[inline]
    pub fn lock(&self) -> Guard<'_, T, L> {
        Guard {
            saved: self.lock.lock(),
            locked: self,
        }
    }
}

/// A held lock. It gives no `&mut`, since metadata is not written where it is read.
///
/// # Invariants
///
/// `locked.lock` is held, and locking it returned `saved`.
pub struct Guard<'a, T, L: RawLock> {
    locked: &'a Locked<T, L>,
    saved: L::Saved,
}

impl<T, L: RawLock> Deref for Guard<'_, T, L> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.locked.cells
    }
}

impl<T, L: RawLock> Drop for Guard<'_, T, L> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: By the type's invariants.
        unsafe { self.locked.lock.unlock(self.saved) }
    }
}
