// SPDX-License-Identifier: GPL-2.0

//! A box as a plain pointer, for C to hold.

use super::super::cache_ref::Keeper;
use super::CacheBox;
use crate::ffi::c_void;
use crate::types::ForeignOwnable;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::pin::Pin;
use core::ptr::NonNull;

impl<T: ?Sized, C: Keeper> CacheBox<T, C> {
    /// Gives up the box, and returns the address of its object.
    pub fn into_raw(this: Self) -> *mut T {
        ManuallyDrop::new(this).object.as_ptr()
    }

    /// Takes back what [`CacheBox::into_raw`] gave up, or takes an object that C has allocated.
    ///
    /// # Safety
    ///
    /// `object` is a live object of a cache, holds a `T`, and has no other owner. If `C` is a
    /// reference, the cache lasts for its lifetime. If it is an `Arc`, `object` is from a box whose
    /// `C` was one too.
    pub unsafe fn from_raw(object: *mut T) -> Self {
        // INVARIANT: As this function requires.
        Self {
            // SAFETY: An object is not null.
            object: unsafe { NonNull::new_unchecked(object) },
            owned: PhantomData,
        }
    }

    /// Never frees the object. Its cache then stays for ever, with a warning if it is destroyed.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel::c_str;
    /// use kernel::ironheap::{Cache, CacheBox};
    ///
    /// let cache = Cache::<u32>::new(c_str!("doc_leak"))?;
    /// let leaked = CacheBox::leak(CacheBox::new(&cache, 1, GFP_KERNEL)?);
    /// *leaked += 1;
    /// // SAFETY: The reference is not used again, and the cache outlives the box.
    /// let found = unsafe { CacheBox::<u32, &Cache<u32>>::from_raw(leaked) };
    /// assert_eq!(*found, 2);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn leak<'a>(this: Self) -> &'a mut T
    where
        C: 'a,
    {
        // SAFETY: The object has no owner any more, and its cache lasts for `'a`.
        unsafe { &mut *Self::into_raw(this) }
    }

    /// The same as [`CacheBox::into_raw`], for an object that must stay where it is.
    pub(in super::super) fn pinned_into_raw(this: Pin<Self>) -> *mut T {
        // SAFETY: Only unsafe code can move the value through the pointer.
        Self::into_raw(unsafe { Pin::into_inner_unchecked(this) })
    }
}

/// The pointer is the object's address.
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{Cache, CacheBox};
/// use kernel::sync::Arc;
/// use kernel::types::ForeignOwnable;
///
/// type Private = CacheBox<u32, Arc<Cache<u32>>>;
///
/// let cache = Arc::new(Cache::new(c_str!("doc_private"))?, GFP_KERNEL)?;
/// let private_data = Private::new(cache, 7, GFP_KERNEL)?.into_foreign();
/// // SAFETY: It is from `into_foreign`, and has not been taken back.
/// assert_eq!(*unsafe { Private::borrow(private_data) }, 7);
/// // SAFETY: It is from `into_foreign`, and is no longer borrowed.
/// drop(unsafe { Private::from_foreign(private_data) });
/// # Ok::<(), Error>(())
/// ```
impl<T: 'static, C: Keeper + 'static> ForeignOwnable for CacheBox<T, C> {
    type Borrowed<'a> = &'a T;

    fn into_foreign(self) -> *const c_void {
        Self::into_raw(self).cast()
    }

    unsafe fn borrow<'a>(object: *const c_void) -> &'a T {
        // SAFETY: The caller has it from `into_foreign`, and does not take it back during `'a`.
        unsafe { &*object.cast() }
    }

    unsafe fn from_foreign(object: *const c_void) -> Self {
        // SAFETY: The caller has it from `into_foreign`, and so from `into_raw`.
        unsafe { Self::from_raw(object.cast_mut().cast()) }
    }
}

impl<T: 'static, C: Keeper + 'static> ForeignOwnable for Pin<CacheBox<T, C>> {
    type Borrowed<'a> = Pin<&'a T>;

    fn into_foreign(self) -> *const c_void {
        CacheBox::pinned_into_raw(self).cast()
    }

    unsafe fn borrow<'a>(object: *const c_void) -> Pin<&'a T> {
        // SAFETY: The caller has it from a pinned box, and does not take it back during `'a`.
        unsafe { Pin::new_unchecked(&*object.cast()) }
    }

    unsafe fn from_foreign(object: *const c_void) -> Self {
        // SAFETY: The caller has it from `into_foreign`, and so from `into_raw`.
        CacheBox::into_pin(unsafe { CacheBox::from_raw(object.cast_mut().cast()) })
    }
}
