// SPDX-License-Identifier: GPL-2.0

//! A share that C holds.

use super::cache_ref::Keeper;
use super::{AtOnce, Cache, CacheArc, Counted, Release};
use crate::ffi::c_void;
use crate::types::ForeignOwnable;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;

/// Stands for a `&CacheArc` whose share C holds. Its `clone` gives a share of one's own.
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{CacheArc, CacheOptions, Counted, StaticCache};
/// use kernel::types::ForeignOwnable;
///
/// static CACHE: StaticCache<Counted<u64>> =
///     StaticCache::new(c_str!("doc_lent"), CacheOptions::new());
///
/// let private_data = CacheArc::new(CACHE.get()?, 7, GFP_KERNEL)?.into_foreign();
/// // SAFETY: It is from `into_foreign`, and has not been taken back.
/// let kept = unsafe { CacheArc::<u64>::borrow(private_data) }.clone();
/// // SAFETY: It is from `into_foreign`, and is no longer borrowed.
/// drop(unsafe { CacheArc::<u64>::from_foreign(private_data) });
/// assert_eq!(*kept, 7);
/// assert!(CacheArc::into_unique_or_drop(kept).is_some());
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// Someone else keeps the count of `share` for `'a`.
pub struct CacheArcBorrow<'a, T, R: Release<T> = AtOnce, C: Keeper = &'static Cache<Counted<T, R>>>
{
    share: ManuallyDrop<CacheArc<T, R, C>>,
    lent: PhantomData<&'a ()>,
}

impl<T, R: Release<T>, C: Keeper> Deref for CacheArcBorrow<'_, T, R, C> {
    type Target = CacheArc<T, R, C>;

    fn deref(&self) -> &Self::Target {
        &self.share
    }
}

/// The pointer is the value's address.
impl<T: 'static, R: Release<T>, C: Keeper + 'static> ForeignOwnable for CacheArc<T, R, C> {
    type Borrowed<'a> = CacheArcBorrow<'a, T, R, C>;

    fn into_foreign(self) -> *const c_void {
        Self::into_raw(self).cast()
    }

    unsafe fn borrow<'a>(value: *const c_void) -> Self::Borrowed<'a> {
        // INVARIANT: The caller does not take the share back during `'a`.
        CacheArcBorrow {
            // SAFETY: It is from `into_raw`, and this copy is never dropped.
            share: ManuallyDrop::new(unsafe { Self::from_raw(value.cast()) }),
            lent: PhantomData,
        }
    }

    unsafe fn from_foreign(value: *const c_void) -> Self {
        // SAFETY: The caller has it from `into_foreign`, and so from `into_raw`.
        unsafe { Self::from_raw(value.cast()) }
    }
}
