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

    /// Makes a lock that is not held. One that works wherever it lies also has [`Default`].
    ///
    /// # Safety
    ///
    /// The lock is not taken until it has been moved into the store.
    unsafe fn for_store() -> Self;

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

impl<T, L: RawLock + Default> Locked<T, L> {
    /// Puts `cells` behind a new lock.
    pub fn new(cells: T) -> Self {
        Self {
            lock: L::default(),
            cells,
        }
    }
}

impl<T, L: RawLock> Locked<T, L> {
    /// [`Locked::new`] for a lock that works only in the store.
    ///
    /// # Safety
    ///
    /// The result is not locked until it has been moved into the store.
    pub unsafe fn for_store(cells: T) -> Self {
        Self {
            // SAFETY: Only `lock` takes it, and that comes after the move.
            lock: unsafe { L::for_store() },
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
        // SAFETY: A guard exists only while its lock is held, and has what locking returned.
        unsafe { self.locked.lock.unlock(self.saved) }
    }
}
