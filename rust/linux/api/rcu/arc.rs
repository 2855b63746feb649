// SPDX-License-Identifier: GPL-2.0

//! Counted objects that are released by an RCU callback.

use super::super::cache_ref::Keeper;
use super::super::counted::Releaser;
use super::super::{Cache, CacheArc, CacheArcBorrow, CacheBox, Counted, Release};
use crate::types::Opaque;
use core::pin::Pin;

/// The object is dropped and freed a grace period after its last share has gone.
#[repr(transparent)]
pub struct AfterGracePeriod(Opaque<bindings::callback_head>);

/// The object of an [`RcuArc`], and so the type of its cache.
pub type RcuCounted<T> = Counted<T, AfterGracePeriod>;

/// A share of a `T` that readers may see under RCU. The `T` must be `Send` and `'static`.
pub type RcuArc<T, C = &'static Cache<RcuCounted<T>>> = CacheArc<T, AfterGracePeriod, C>;

/// Stands for a `&RcuArc` whose share C holds.
pub type RcuArcBorrow<'a, T, C = &'static Cache<RcuCounted<T>>> =
    CacheArcBorrow<'a, T, AfterGracePeriod, C>;

impl<T> Release<T> for AfterGracePeriod {}

impl<T> Releaser<T> for AfterGracePeriod {
    const NEW: Self = Self(Opaque::uninit());

    unsafe fn release<C: Keeper>(object: *mut RcuCounted<T>) {
        // SAFETY: The object begins with its head, which nothing else uses. It came from a box that
        // was `Send` and `'static`, so it can be dropped anywhere and at any time.
        unsafe { bindings::ironheap_call_rcu(object.cast(), Some(drop_object::<T, C>)) }
    }
}

/// # Safety
///
/// `head` begins the object of an `RcuArc<T, C>` that has neither shares nor readers.
unsafe extern "C" fn drop_object<T, C: Keeper>(head: *mut bindings::callback_head) {
    // SAFETY: The object came from such a box, and has no owner.
    drop(unsafe { CacheBox::<RcuCounted<T>, C>::from_raw(head.cast()) });
}

impl<T: Send + 'static, C: Keeper + Send + 'static> From<Pin<CacheBox<RcuCounted<T>, C>>>
    for RcuArc<T, C>
{
    fn from(unique: Pin<CacheBox<RcuCounted<T>, C>>) -> Self {
        // SAFETY: By the bounds, the box is `Send` and `'static`.
        unsafe { Self::first_share(unique) }
    }
}
