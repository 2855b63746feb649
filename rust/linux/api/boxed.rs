// SPDX-License-Identifier: GPL-2.0

//! The ownership of one object of a cache.

mod fill;
mod raw;
mod uninit;

pub use uninit::UninitBox;

use super::cache_ref::{CacheRef, Keeper};
use super::Cache;
use crate::alloc::KVec;
use crate::sync::Arc;
use core::fmt;
use core::marker::{PhantomData, Unsize};
use core::mem::ManuallyDrop;
use core::ops::{CoerceUnsized, Deref, DerefMut};
use core::pin::Pin;
use core::ptr::{self, NonNull};

/// A `T` in a [`Cache`]. Dropping the box drops and frees the `T`.
///
/// `C` is the [`CacheRef`] that the box was made from, and says what keeps the cache alive. It
/// takes no room, as the allocator knows each object's cache.
///
/// # Examples
///
/// A value that must not move, or is too large for the stack, is initialised in place:
///
/// ```
/// use kernel::ironheap::{Cache, CacheBox};
/// use kernel::sync::{new_mutex, Mutex};
/// use kernel::{c_str, init::zeroed};
///
/// #[pin_data]
/// struct Device {
///     #[pin]
///     opened: Mutex<u32>,
///     buffer: [u8; 32 * 1024],
/// }
///
/// let devices = Cache::<Device>::new(c_str!("doc_device"))?;
/// let init = try_pin_init!(Device {
///     opened <- new_mutex!(0),
///     buffer <- zeroed(),
/// });
/// let device = CacheBox::pin_init(&devices, init, GFP_KERNEL)?;
/// *device.opened.lock() += 1;
/// assert_eq!(*device.opened.lock(), 1);
/// assert!(device.buffer.iter().all(|&byte| byte == 0));
/// # Ok::<(), Error>(())
/// ```
///
/// The value is dropped exactly once, and an initialiser that fails leaves nothing behind:
///
/// ```
/// use core::cell::Cell;
/// use kernel::c_str;
/// use kernel::ironheap::{Cache, CacheBox};
///
/// struct Tally<'a> {
///     drops: &'a Cell<u32>,
/// }
///
/// impl Drop for Tally<'_> {
///     fn drop(&mut self) {
///         self.drops.set(self.drops.get() + 1);
///     }
/// }
///
/// let drops = Cell::new(0);
/// let cache = Cache::<Tally<'_>>::new(c_str!("doc_tally"))?;
/// drop(CacheBox::new(&cache, Tally { drops: &drops }, GFP_KERNEL)?);
/// assert_eq!(drops.get(), 1);
///
/// let boxed = CacheBox::new(&cache, Tally { drops: &drops }, GFP_KERNEL)?;
/// let moved_out = CacheBox::into_inner(boxed);
/// assert_eq!(drops.get(), 1);
/// drop(moved_out);
/// assert_eq!(drops.get(), 2);
///
/// // SAFETY: It fails without touching the object.
/// let failing = unsafe { kernel::init::init_from_closure(|_| Err(EBUSY)) };
/// assert_eq!(CacheBox::init(&cache, failing, GFP_KERNEL).err(), Some(EBUSY));
/// assert_eq!(drops.get(), 2);
/// # Ok::<(), Error>(())
/// ```
///
/// Boxes from the caches of different types can become boxes of one trait:
///
/// ```
/// use core::fmt::Debug;
/// use kernel::ironheap::{Cache, CacheBox};
/// use kernel::{c_str, fmt, str::CString};
///
/// let numbers = Cache::<u64>::new(c_str!("doc_number"))?;
/// let pairs = Cache::<(u8, u8)>::new(c_str!("doc_pair"))?;
/// let number = CacheBox::new(&numbers, 1, GFP_KERNEL)?;
/// let pair = CacheBox::new(&pairs, (2, 3), GFP_KERNEL)?;
/// let both: [CacheBox<dyn Debug, &Cache<dyn Debug>>; 2] = [number, pair];
/// assert_eq!(CString::try_from_fmt(fmt!("{both:?}"))?.as_bytes(), b"[1, (2, 3)]");
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// The box owns `object`, which is a live object of a cache and holds a `T`. If `C::OWNS_CACHE`,
/// the box is one of the cache's owners. If not, the cache lasts for as long as a `C` could.
#[repr(transparent)]
pub struct CacheBox<T: ?Sized, C: Keeper = &'static Cache<T>> {
    object: NonNull<T>,
    owned: PhantomData<(C, T)>,
}

// SAFETY: The box owns a `T` and stands for a `C`, and an object can be freed on any CPU.
unsafe impl<T: ?Sized + Send, C: Keeper + Send> Send for CacheBox<T, C> {}
// SAFETY: A shared box gives only `&T`.
unsafe impl<T: ?Sized + Sync, C: Keeper + Sync> Sync for CacheBox<T, C> {}

/// Moving a box does not move its object.
impl<T: ?Sized, C: Keeper> Unpin for CacheBox<T, C> {}

impl<'a, T: ?Sized + Unsize<U>, U: ?Sized> CoerceUnsized<CacheBox<U, &'a Cache<U>>>
    for CacheBox<T, &'a Cache<T>>
{
}

impl<T: ?Sized + Unsize<U>, U: ?Sized> CoerceUnsized<CacheBox<U, Arc<Cache<U>>>>
    for CacheBox<T, Arc<Cache<T>>>
{
}

impl<T: ?Sized, C: Keeper> CacheBox<T, C> {
    /// Pins the object where it is.
    pub fn into_pin(this: Self) -> Pin<Self> {
        // SAFETY: Only the box can move or free the object. If the box is leaked, the slot stays
        // live, and a cache with a live slot keeps its slab even when it is destroyed.
        unsafe { Pin::new_unchecked(this) }
    }

    /// Frees the object, and does not drop its value.
    ///
    /// # Safety
    ///
    /// The box is neither used nor dropped afterwards.
    unsafe fn free(&mut self) {
        let object = self.object.as_ptr().cast();
        // SAFETY: The object is live until `kfree`, which takes one of any cache. The box keeps
        // the cache alive until then.
        unsafe {
            let cache = C::OWNS_CACHE.then(|| bindings::ironheap_cache_of(object));
            bindings::kfree(object);
            if let Some(cache) = cache {
                bindings::ironheap_put_cache(cache);
            }
        }
    }
}

impl<T, C: CacheRef<T>> CacheBox<T, C> {
    /// Moves the value out, and frees its object.
    pub fn into_inner(this: Self) -> T {
        let mut this = ManuallyDrop::new(this);
        // SAFETY: The box is not dropped, so its `T` is moved out once.
        unsafe {
            let value = this.object.as_ptr().read();
            this.free();
            value
        }
    }

    /// Drops the values, and frees their objects in one call of the allocator.
    pub fn drop_bulk<const N: usize>(boxes: [Self; N]) {
        // SAFETY: The array has `N` boxes, and is not dropped.
        unsafe { Self::drop_all(ManuallyDrop::new(boxes).as_mut_ptr(), N) }
    }

    /// The same as [`CacheBox::drop_bulk`], for a vector.
    pub fn drop_vec(mut boxes: KVec<Self>) {
        let count = boxes.len();
        // SAFETY: The vector had that many boxes, and forgets them.
        unsafe {
            boxes.set_len(0);
            Self::drop_all(boxes.as_mut_ptr(), count);
        }
    }

    /// # Safety
    ///
    /// There are `count` boxes at `boxes`, which are neither used nor dropped afterwards.
    unsafe fn drop_all(boxes: *mut Self, count: usize) {
        // Each of those has to find its cache.
        if C::OWNS_CACHE {
            // SAFETY: As this function requires.
            return unsafe { ptr::slice_from_raw_parts_mut(boxes, count).drop_in_place() };
        }
        // SAFETY: The boxes owned their objects, and each is laid out as its pointer. Without a
        // cache, the call takes objects of any.
        unsafe {
            (0..count).for_each(|index| (*boxes.add(index)).object.as_ptr().drop_in_place());
            bindings::kmem_cache_free_bulk(ptr::null_mut(), count, boxes.cast());
        }
    }
}

impl<T: ?Sized, C: Keeper> Drop for CacheBox<T, C> {
    fn drop(&mut self) {
        // SAFETY: The object holds a `T`, and this is the box's end.
        unsafe {
            self.object.as_ptr().drop_in_place();
            self.free();
        }
    }
}

impl<T: ?Sized, C: Keeper> From<CacheBox<T, C>> for Pin<CacheBox<T, C>> {
    fn from(boxed: CacheBox<T, C>) -> Self {
        CacheBox::into_pin(boxed)
    }
}

impl<T: ?Sized, C: Keeper> Deref for CacheBox<T, C> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: By the type's invariants.
        unsafe { self.object.as_ref() }
    }
}

impl<T: ?Sized, C: Keeper> DerefMut for CacheBox<T, C> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: By the type's invariants, and nothing else points to the object.
        unsafe { self.object.as_mut() }
    }
}

impl<T: ?Sized + fmt::Debug, C: Keeper> fmt::Debug for CacheBox<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
