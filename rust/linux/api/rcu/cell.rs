// SPDX-License-Identifier: GPL-2.0

//! A pointer that readers follow under RCU.

use super::super::cache_ref::Keeper;
use super::super::Cache;
use super::{read_lock, RcuArc, RcuCounted, ReadGuard};
use core::marker::PhantomData;
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// Holds an [`RcuArc`], or nothing. Neither its readers nor its writers need a lock.
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::rcu::{self, RcuArc, RcuCell};
/// use kernel::ironheap::Cache;
/// use kernel::sync::Arc;
///
/// let cache = Arc::new(Cache::new(c_str!("doc_cell"))?, GFP_KERNEL)?;
/// let cell = RcuCell::new();
/// assert_eq!(core::mem::size_of_val(&cell), 8);
/// assert!(cell.try_insert(RcuArc::new(cache.clone(), 1, GFP_KERNEL)?).is_ok());
/// let refused = cell.try_insert(RcuArc::new(cache, 2, GFP_KERNEL)?);
/// assert_eq!(refused.err().as_deref(), Some(&2));
///
/// // A share outlasts any grace period. The last callback has the cache destroyed.
/// let kept = cell.get().ok_or(ENOENT)?;
/// drop(cell);
/// rcu::barrier();
/// assert_eq!(*kept, 1);
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// `object` is null, or is that of an `RcuArc<T, C>` whose count the cell owns.
pub struct RcuCell<T, C: Keeper = &'static Cache<RcuCounted<T>>> {
    object: AtomicPtr<RcuCounted<T>>,
    /// The cell goes to another thread, or is shared with one, only if a share may.
    owned: PhantomData<RcuArc<T, C>>,
    /// Invariant in `C` as in `T`, since a shared cell can be written.
    keeper: PhantomData<fn(C) -> C>,
}

impl<T, C: Keeper> RcuCell<T, C> {
    /// An empty cell.
    pub const fn new() -> Self {
        Self {
            object: AtomicPtr::new(null_mut()),
            owned: PhantomData,
            keeper: PhantomData,
        }
    }

    /// `N` empty cells, which can be a `static`.
    pub const fn table<const N: usize>() -> [Self; N] {
        [const { Self::new() }; N]
    }

    /// The value, which may leave the cell at once but lasts as long as `guard`.
    pub fn read<'a>(&self, _guard: &'a ReadGuard) -> Option<&'a T> {
        // SAFETY: The object had a share during this read section, so it is dropped after it.
        Some(&unsafe { self.object.load(Acquire).as_ref() }?.value)
    }

    /// A share of the value, for a caller that sleeps or keeps it.
    pub fn get(&self) -> Option<RcuArc<T, C>> {
        let _guard = read_lock();
        loop {
            let object = self.object.load(Acquire);
            // SAFETY: The object had a share during this read section, so it is freed after it.
            let count = unsafe { object.as_ref() }?.count.get();
            // SAFETY: The count is alive. If it is zero, the object has just left the cell.
            if unsafe { bindings::ironheap_refcount_inc_not_zero(count) } {
                // SAFETY: That count is ours.
                return Some(unsafe { RcuArc::from_object(object) });
            }
        }
    }

    /// Puts `new` in, and returns what was there.
    pub fn replace(&self, new: Option<RcuArc<T, C>>) -> Option<RcuArc<T, C>> {
        let new = new.map_or(null_mut(), RcuArc::into_object);
        // INVARIANT: The cell takes the count of `new`.
        let old = self.object.swap(new, AcqRel);
        // SAFETY: The cell owned a count of `old`, and no longer has it.
        (!old.is_null()).then(|| unsafe { RcuArc::from_object(old) })
    }

    /// Puts `new` in if the cell is empty, and returns it if not.
    pub fn try_insert(&self, new: RcuArc<T, C>) -> Result<(), RcuArc<T, C>> {
        let new = RcuArc::into_object(new);
        // INVARIANT: The cell takes the count of `new`, or stays as it is.
        match (self.object).compare_exchange(null_mut(), new, Release, Relaxed) {
            Ok(_) => Ok(()),
            // SAFETY: The count is still ours.
            Err(_) => Err(unsafe { RcuArc::from_object(new) }),
        }
    }
}

impl<T, C: Keeper> Default for RcuCell<T, C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, C: Keeper> Drop for RcuCell<T, C> {
    fn drop(&mut self) {
        self.replace(None);
    }
}
