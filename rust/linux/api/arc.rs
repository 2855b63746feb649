// SPDX-License-Identifier: GPL-2.0

//! The shared ownership of one object of a cache.

use super::cache_ref::{CacheRef, Keeper};
use super::{AtOnce, Cache, CacheBox, Counted, Release};
use crate::alloc::{AllocError, Flags};
use crate::init::PinInit;
use crate::sync::Arc;
use core::fmt;
use core::marker::{PhantomData, Unsize};
use core::mem::{offset_of, ManuallyDrop};
use core::ops::{CoerceUnsized, Deref, DispatchFromDyn};
use core::pin::Pin;
use core::ptr::{self, NonNull};

/// A share of a `T` in a `Cache<Counted<T>>`. As in an [`Arc`], the value is pinned.
///
/// `R` says when the object is freed, and `C` is as for a [`CacheBox`].
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{Cache, CacheArc, Counted};
/// use kernel::sync::{new_mutex, Mutex};
///
/// #[pin_data]
/// struct Session {
///     #[pin]
///     requests: Mutex<u32>,
/// }
///
/// let sessions = Cache::<Counted<Session>>::new(c_str!("doc_session"))?;
/// let init = try_pin_init!(Session { requests <- new_mutex!(0) });
/// let session = CacheArc::pin_init(&sessions, init, GFP_KERNEL)?;
/// assert_eq!(core::mem::size_of_val(&session), 8);
///
/// let other = session.clone();
/// *other.requests.lock() += 1;
/// assert!(CacheArc::ptr_eq(&session, &other));
/// assert!(CacheArc::into_unique_or_drop(other).is_none());
///
/// let unique = CacheArc::into_unique_or_drop(session).ok_or(EBUSY)?;
/// assert_eq!(*unique.value.requests.lock(), 1);
/// # Ok::<(), Error>(())
/// ```
///
/// It can become a share of a trait, whose methods may take one as `self`:
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{CacheArc, CacheOptions, Counted, StaticCache};
///
/// trait Request: 'static {
///     fn finish(self: CacheArc<Self>) -> u64;
/// }
///
/// struct Read(u64);
///
/// impl Request for Read {
///     fn finish(self: CacheArc<Self>) -> u64 {
///         self.0
///     }
/// }
///
/// static READS: StaticCache<Counted<Read>> =
///     StaticCache::new(c_str!("doc_read"), CacheOptions::new());
///
/// let read = CacheArc::new(READS.get()?, Read(512), GFP_KERNEL)?;
/// let request: CacheArc<dyn Request> = read.clone();
/// assert_eq!(request.finish(), 512);
/// assert!(CacheArc::into_unique_or_drop(read).is_some());
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// `object` is from a `Pin<CacheBox<_, C>>`, and this value owns one of its counts. If `R` is not
/// [`AtOnce`], that box was `Send` and `'static`.
pub struct CacheArc<T: ?Sized, R: Release<T> = AtOnce, C: Keeper = &'static Cache<Counted<T, R>>> {
    object: NonNull<Counted<T, R>>,
    owned: PhantomData<(C, T)>,
}

// SAFETY: The other thread shares the `T`, and may be the one that drops it.
unsafe impl<T: ?Sized + Send + Sync, R: Release<T>, C: Keeper + Send> Send for CacheArc<T, R, C> {}
// SAFETY: The other thread can clone a share, which is as if one had been sent.
unsafe impl<T: ?Sized + Send + Sync, R: Release<T>, C: Keeper + Send> Sync for CacheArc<T, R, C> {}

/// Moving a share does not move its object.
impl<T: ?Sized, R: Release<T>, C: Keeper> Unpin for CacheArc<T, R, C> {}

type Borrowing<'a, T> = CacheArc<T, AtOnce, &'a Cache<Counted<T>>>;
type Owning<T> = CacheArc<T, AtOnce, Arc<Cache<Counted<T>>>>;

impl<'a, T: ?Sized + Unsize<U>, U: ?Sized> CoerceUnsized<Borrowing<'a, U>> for Borrowing<'a, T> {}
impl<'a, T: ?Sized + Unsize<U>, U: ?Sized> DispatchFromDyn<Borrowing<'a, U>> for Borrowing<'a, T> {}
impl<T: ?Sized + Unsize<U>, U: ?Sized> CoerceUnsized<Owning<U>> for Owning<T> {}
impl<T: ?Sized + Unsize<U>, U: ?Sized> DispatchFromDyn<Owning<U>> for Owning<T> {}

impl<T, R: Release<T>, C: CacheRef<Counted<T, R>>> CacheArc<T, R, C>
where
    Self: From<Pin<CacheBox<Counted<T, R>, C>>>,
{
    /// Moves `value` into a new object of `cache`.
    pub fn new(cache: C, value: T, flags: Flags) -> Result<Self, AllocError> {
        Self::pin_init(cache, value, flags)
    }

    /// Runs `init` on a new object of `cache`.
    pub fn pin_init<E: From<AllocError>>(
        cache: C,
        init: impl PinInit<T, E>,
        flags: Flags,
    ) -> Result<Self, E> {
        CacheBox::pin_init(cache, Counted::new(init), flags).map(Self::from)
    }
}

impl<T: ?Sized, R: Release<T>, C: Keeper> CacheArc<T, R, C> {
    /// Whether both are shares of one object.
    pub fn ptr_eq(this: &Self, other: &Self) -> bool {
        ptr::addr_eq(this.object.as_ptr(), other.object.as_ptr())
    }

    /// # Safety
    ///
    /// If `R` is not [`AtOnce`], `unique` is `Send` and `'static`.
    pub(super) unsafe fn first_share(unique: Pin<CacheBox<Counted<T, R>, C>>) -> Self {
        // SAFETY: Nothing else has the object, so its count is ours to write.
        unsafe {
            unique.count.get().write(bindings::REFCOUNT_INIT(1));
            Self::from_object(CacheBox::pinned_into_raw(unique))
        }
    }

    /// Gives up the share, and leaves its count to the caller.
    pub(super) fn into_object(this: Self) -> *mut Counted<T, R> {
        ManuallyDrop::new(this).object.as_ptr()
    }

    /// # Safety
    ///
    /// `object` is as the type's invariants say, and the caller gives up one of its counts.
    pub(super) unsafe fn from_object(object: *mut Counted<T, R>) -> Self {
        Self {
            // SAFETY: An object is not null.
            object: unsafe { NonNull::new_unchecked(object) },
            owned: PhantomData,
        }
    }

    fn count(&self) -> *mut bindings::refcount_t {
        // SAFETY: This share keeps the object alive.
        unsafe { self.object.as_ref() }.count.get()
    }
}

impl<T, R: Release<T>, C: Keeper> CacheArc<T, R, C> {
    /// Gives up the share without dropping it, and returns the address of its value.
    pub fn into_raw(this: Self) -> *const T {
        // SAFETY: The object is alive, as its count has not changed.
        unsafe { ptr::addr_of!((*Self::into_object(this)).value) }
    }

    /// Takes back what [`CacheArc::into_raw`] gave up.
    ///
    /// # Safety
    ///
    /// `value` is from that function of this very type, and is taken back once.
    pub unsafe fn from_raw(value: *const T) -> Self {
        let offset = offset_of!(Counted<T, R>, value);
        // SAFETY: It is the field of an object whose count the caller has.
        unsafe { Self::from_object(value.byte_sub(offset).cast_mut().cast()) }
    }
}

impl<T: ?Sized, C: Keeper> CacheArc<T, AtOnce, C> {
    /// Drops the share. If it was the last, the object is not freed but returned.
    pub fn into_unique_or_drop(this: Self) -> Option<Pin<CacheBox<Counted<T>, C>>> {
        let (count, object) = (this.count(), Self::into_object(this));
        // SAFETY: We have one count. If that was the last, the object has no other owner.
        unsafe { bindings::refcount_dec_and_test(count).then(|| CacheBox::from_raw(object).into()) }
    }
}

impl<T: ?Sized, C: Keeper> From<Pin<CacheBox<Counted<T>, C>>> for CacheArc<T, AtOnce, C> {
    fn from(unique: Pin<CacheBox<Counted<T>, C>>) -> Self {
        // SAFETY: It is released at once.
        unsafe { Self::first_share(unique) }
    }
}

impl<T: ?Sized, R: Release<T>, C: Keeper> Clone for CacheArc<T, R, C> {
    fn clone(&self) -> Self {
        // SAFETY: This share keeps the count above zero, and the count saturates.
        unsafe {
            bindings::refcount_inc(self.count());
            Self::from_object(self.object.as_ptr())
        }
    }
}

impl<T: ?Sized, R: Release<T>, C: Keeper> Drop for CacheArc<T, R, C> {
    fn drop(&mut self) {
        // SAFETY: This share owns a count, and touches the object afterwards only as the last.
        unsafe {
            if bindings::refcount_dec_and_test(self.count()) {
                R::release::<C>(self.object.as_ptr());
            }
        }
    }
}

impl<T: ?Sized, R: Release<T>, C: Keeper> Deref for CacheArc<T, R, C> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: This share keeps the object alive, and nobody has a `&mut T`.
        &unsafe { self.object.as_ref() }.value
    }
}

impl<T: ?Sized + fmt::Debug, R: Release<T>, C: Keeper> fmt::Debug for CacheArc<T, R, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
