// SPDX-License-Identifier: GPL-2.0

//! The ways in which a box keeps its cache alive.

use super::Cache;
use crate::sync::Arc;
use core::ops::Deref;

/// What a box is made from: `&Cache<T>`, which it borrows, or `Arc<Cache<T>>`, which makes it one
/// of the cache's owners. An owner changes a count that all CPUs share, so a borrow is cheaper.
///
/// No other type can implement it, since the box trusts it to keep the cache alive.
///
/// # Examples
///
/// Either way the box is one word:
///
/// ```
/// use core::mem::size_of_val;
/// use kernel::c_str;
/// use kernel::ironheap::{Cache, CacheBox};
/// use kernel::sync::Arc;
///
/// let counters = Arc::new(Cache::<u64>::new(c_str!("doc_counter"))?, GFP_KERNEL)?;
/// let borrower = CacheBox::new(&*counters, 1, GFP_KERNEL)?;
/// let owner = Some(CacheBox::new(counters.clone(), 2, GFP_KERNEL)?);
/// assert_eq!((size_of_val(&borrower), size_of_val(&owner)), (8, 8));
///
/// drop(borrower);
/// drop(counters);
/// assert_eq!(owner.as_deref(), Some(&2));
/// # Ok::<(), Error>(())
/// ```
pub trait CacheRef<T: ?Sized>: Deref<Target = Cache<T>> + Keeper {}

impl<T: ?Sized> CacheRef<T> for &Cache<T> {}
impl<T: ?Sized> CacheRef<T> for Arc<Cache<T>> {}

/// A [`CacheRef`] for any type. It cannot be named outside `kernel::ironheap`.
#[allow(unreachable_pub)]
pub trait Keeper {
    /// Whether a box is one of the cache's owners.
    const OWNS_CACHE: bool;
}

impl<T: ?Sized> Keeper for &Cache<T> {
    const OWNS_CACHE: bool = false;
}

impl<T: ?Sized> Keeper for Arc<Cache<T>> {
    const OWNS_CACHE: bool = true;
}
