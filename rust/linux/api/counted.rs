// SPDX-License-Identifier: GPL-2.0

//! A value and its count, in one object.

use super::cache_ref::Keeper;
use super::{CacheBox, HasPayload, Holds, Payload};
use crate::init::{pin_init_from_closure, PinInit};
use crate::types::Opaque;
use core::mem::offset_of;
use core::pin::Pin;
use core::ptr::addr_of_mut;

/// The object of a [`super::CacheArc`], and so the type of its cache.
///
/// It begins its life in a pinned box, where it has one owner and can be changed. So whatever makes
/// a box also makes a counted object: on a node, in bulk or with a payload.
///
/// # Examples
///
/// ```
/// use core::mem::size_of;
/// use kernel::c_str;
/// use kernel::ironheap::{Cache, CacheArc, CacheBox, Counted};
///
/// assert_eq!(size_of::<Counted<u32>>(), 8);
///
/// let cache = Cache::<Counted<u32>>::new(c_str!("doc_unique"))?;
/// let empty = CacheBox::new_uninit_on_node(&cache, 0, GFP_KERNEL)?;
/// let mut unique = empty.write_pin_init::<Error>(Counted::new(1))?;
/// *unique.as_mut().value_mut() += 1;
/// assert_eq!(*CacheArc::from(unique), 2);
/// # Ok::<(), Error>(())
/// ```
#[repr(C)]
pub struct Counted<T: ?Sized, R = AtOnce> {
    /// It comes first, so a pointer to it is one to the object.
    release: R,
    /// It means nothing while the object is in a box.
    pub(super) count: Opaque<bindings::refcount_t>,
    /// What the sharers see.
    pub value: T,
}

// SAFETY: The count and the release belong to no thread.
unsafe impl<T: ?Sized + Send, R> Send for Counted<T, R> {}
// SAFETY: A shared one gives only `&T`.
unsafe impl<T: ?Sized + Sync, R> Sync for Counted<T, R> {}

impl<T, R: Release<T>> Counted<T, R> {
    /// Takes a `T`, or an initialiser for one.
    pub fn new<E>(value: impl PinInit<T, E>) -> impl PinInit<Self, E> {
        // SAFETY: It writes each field but the count, which may be uninitialised. If `value` fails,
        // there is nothing to drop. The value is pinned with the whole, which is never `Unpin`.
        unsafe {
            pin_init_from_closure(move |this: *mut Self| {
                value.__pinned_init(addr_of_mut!((*this).value))?;
                addr_of_mut!((*this).release).write(R::NEW);
                Ok(())
            })
        }
    }
}

impl<T: ?Sized, R> Counted<T, R> {
    /// The value, to be changed before it is shared.
    pub fn value_mut(self: Pin<&mut Self>) -> Pin<&mut T> {
        // SAFETY: The value is pinned with the whole.
        unsafe { self.map_unchecked_mut(|this| &mut this.value) }
    }
}

impl<T, R> Holds<T> for Counted<T, R> {
    const OFFSET: usize = offset_of!(Self, value);
}

// SAFETY: It always goes to the value, which is pinned with the whole.
unsafe impl<T: HasPayload, R> HasPayload for Counted<T, R> {
    type Item = T::Item;

    fn payload(self: Pin<&mut Self>) -> Pin<&mut Payload<T::Item>> {
        self.value_mut().payload()
    }
}

/// What follows when the last share of a `T` has gone: [`AtOnce`] or
/// [`AfterGracePeriod`](super::rcu::AfterGracePeriod).
pub trait Release<T: ?Sized>: Releaser<T> {}

/// The object is dropped and freed by whoever drops its last share.
pub struct AtOnce(());

impl<T: ?Sized> Release<T> for AtOnce {}

/// The mechanism of a [`Release`]. It cannot be named outside `kernel::ironheap`.
#[allow(unreachable_pub)]
pub trait Releaser<T: ?Sized>: Sized {
    /// What a new object holds for its release.
    const NEW: Self;

    /// Drops and frees `object`, now or later.
    ///
    /// # Safety
    ///
    /// `object` is that of a `CacheArc<T, Self, C>`, whose last share has gone.
    unsafe fn release<C: Keeper>(object: *mut Counted<T, Self>);
}

impl<T: ?Sized> Releaser<T> for AtOnce {
    const NEW: Self = Self(());

    unsafe fn release<C: Keeper>(object: *mut Counted<T, Self>) {
        // SAFETY: The object came from such a box, and has no owner.
        drop(unsafe { CacheBox::<_, C>::from_raw(object) });
    }
}
