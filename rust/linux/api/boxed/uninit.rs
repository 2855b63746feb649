// SPDX-License-Identifier: GPL-2.0

//! Allocating a box, and giving it its value.

use super::super::{Cache, CacheRef};
use super::CacheBox;
use crate::alloc::{AllocError, Flags, KVec};
use crate::ffi::c_int;
use crate::init::{InPlaceWrite, Init, PinInit};
use core::mem::MaybeUninit;
use core::pin::Pin;
use core::ptr::NonNull;
use core::slice;

/// An object of a `Cache<T>` that has no value yet. `C` is as for a [`CacheBox`].
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{CacheBox, CacheOptions, StaticCache, UninitBox};
///
/// static CACHE: StaticCache<u64> = StaticCache::new(c_str!("doc_spare"), CacheOptions::new());
///
/// let spare: UninitBox<u64> = CacheBox::new_uninit(CACHE.get()?, GFP_KERNEL)?;
/// let used: CacheBox<u64> = spare.write(7);
/// assert_eq!(*used, 7);
/// # Ok::<(), Error>(())
/// ```
pub type UninitBox<T, C = &'static Cache<T>> = CacheBox<MaybeUninit<T>, C>;

impl<T, C: CacheRef<T>> CacheBox<T, C> {
    /// Moves `value` into a new object of `cache`.
    pub fn new(cache: C, value: T, flags: Flags) -> Result<Self, AllocError> {
        Ok(Self::new_uninit(cache, flags)?.write(value))
    }

    /// Runs `init` on a new object of `cache`.
    pub fn init<E: From<AllocError>>(
        cache: C,
        init: impl Init<T, E>,
        flags: Flags,
    ) -> Result<Self, E> {
        Self::new_uninit(cache, flags)?.write_init(init)
    }

    /// Runs `init` on a new object of `cache`, which never moves afterwards.
    pub fn pin_init<E: From<AllocError>>(
        cache: C,
        init: impl PinInit<T, E>,
        flags: Flags,
    ) -> Result<Pin<Self>, E> {
        Self::new_uninit(cache, flags)?.write_pin_init(init)
    }

    /// Allocates now, for a value that comes later, as under a spinlock. [`CacheBox::write`] and
    /// the methods of [`InPlaceWrite`] then give it one.
    pub fn new_uninit(cache: C, flags: Flags) -> Result<UninitBox<T, C>, AllocError> {
        // SAFETY: The object is new.
        Ok(unsafe { Self::adopt(&cache, cache.alloc(flags)?) })
    }

    /// The same as [`CacheBox::new_uninit`], from that NUMA node if it has memory.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel::c_str;
    /// use kernel::ironheap::{Cache, CacheBox};
    ///
    /// let cache = Cache::<i32>::new(c_str!("doc_node"))?;
    /// for node in [0, -1, 5000] {
    ///     let object = CacheBox::new_uninit_on_node(&cache, node, GFP_KERNEL)?.write(node);
    ///     assert_eq!(*object, node);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new_uninit_on_node(
        cache: C,
        node: c_int,
        flags: Flags,
    ) -> Result<UninitBox<T, C>, AllocError> {
        // SAFETY: The object is new.
        Ok(unsafe { Self::adopt(&cache, cache.alloc_on_node(node, flags)?) })
    }

    /// Allocates `N` objects in one call of the allocator, or none.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel::c_str;
    /// use kernel::ironheap::{Cache, CacheBox};
    /// use kernel::sync::Arc;
    ///
    /// let shared = Arc::new(7, GFP_KERNEL)?;
    /// let cache = Cache::<Arc<u32>>::new(c_str!("doc_bulk"))?;
    /// let batch = CacheBox::new_uninit_bulk::<16>(&cache, GFP_KERNEL)?;
    /// let batch = batch.map(|object| object.write(shared.clone()));
    /// assert!(batch.iter().all(|object| ***object == 7));
    ///
    /// CacheBox::drop_bulk(batch);
    /// assert!(shared.into_unique_or_drop().is_some());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new_uninit_bulk<const N: usize>(
        cache: C,
        flags: Flags,
    ) -> Result<[UninitBox<T, C>; N], AllocError> {
        let mut objects = [MaybeUninit::uninit(); N];
        cache.alloc_bulk(&mut objects, flags)?;
        // SAFETY: Each has been given a new object.
        Ok(objects.map(|object| unsafe { Self::adopt(&cache, object.assume_init()) }))
    }

    /// The same as [`CacheBox::new_uninit_bulk`], for a `count` that is no constant. The vector too
    /// is allocated with `flags`.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel::c_str;
    /// use kernel::ironheap::{Cache, CacheBox};
    /// use kernel::sync::Arc;
    ///
    /// let shared = Arc::new(7, GFP_KERNEL)?;
    /// let cache = Cache::<Arc<u32>>::new(c_str!("doc_vec"))?;
    /// for count in [0, 1, 100] {
    ///     let mut batch = KVec::new();
    ///     for object in CacheBox::new_uninit_vec(&cache, count, GFP_KERNEL)? {
    ///         batch.push(object.write(shared.clone()), GFP_KERNEL)?;
    ///     }
    ///     assert_eq!(batch.len(), count);
    ///     CacheBox::drop_vec(batch);
    /// }
    /// assert!(shared.into_unique_or_drop().is_some());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new_uninit_vec(
        cache: C,
        count: usize,
        flags: Flags,
    ) -> Result<KVec<UninitBox<T, C>>, AllocError> {
        let mut boxes = KVec::<UninitBox<T, C>>::with_capacity(count, flags)?;
        // SAFETY: The vector has room for `count` boxes, and a box is laid out as its pointer.
        let objects = unsafe { slice::from_raw_parts_mut(boxes.as_mut_ptr().cast(), count) };
        cache.alloc_bulk(objects, flags)?;
        for place in objects {
            // SAFETY: The place has a new object, and gets the box of that.
            unsafe {
                let boxed = Self::adopt(&cache, place.assume_init());
                place.as_mut_ptr().cast::<UninitBox<T, C>>().write(boxed);
            }
        }
        // SAFETY: That many boxes have been written.
        unsafe { boxes.set_len(count) };
        Ok(boxes)
    }

    /// # Safety
    ///
    /// `object` is a live one of `cache`, and has no owner.
    unsafe fn adopt(cache: &C, object: NonNull<T>) -> UninitBox<T, C> {
        // SAFETY: `cache` is alive, and the box becomes an owner if `C` says so. Any bytes are a
        // `MaybeUninit`.
        unsafe {
            if C::OWNS_CACHE {
                bindings::ironheap_get_cache(cache.as_ptr());
            }
            CacheBox::from_raw(object.as_ptr().cast())
        }
    }
}

impl<T, C: CacheRef<T>> CacheBox<MaybeUninit<T>, C> {
    /// Moves `value` in.
    pub fn write(mut self, value: T) -> CacheBox<T, C> {
        MaybeUninit::write(&mut self, value);
        // SAFETY: It has just been written.
        unsafe { self.assume_init() }
    }

    /// Takes the object to hold a `T`.
    ///
    /// # Safety
    ///
    /// It does.
    pub unsafe fn assume_init(self) -> CacheBox<T, C> {
        // SAFETY: The pointer is from a box with the same `C`, and leads to a `T`.
        unsafe { CacheBox::from_raw(CacheBox::into_raw(self).cast()) }
    }
}

impl<T, C: CacheRef<T>> InPlaceWrite<T> for CacheBox<MaybeUninit<T>, C> {
    type Initialized = CacheBox<T, C>;

    fn write_init<E>(mut self, init: impl Init<T, E>) -> Result<CacheBox<T, C>, E> {
        // SAFETY: The object fits a `T`. If `init` fails it is freed without a drop.
        unsafe {
            init.__init(self.as_mut_ptr())?;
            Ok(self.assume_init())
        }
    }

    fn write_pin_init<E>(mut self, init: impl PinInit<T, E>) -> Result<Pin<CacheBox<T, C>>, E> {
        // SAFETY: The object fits a `T`. If `init` fails it is freed without a drop, and if not the
        // box is pinned at once.
        unsafe {
            init.__pinned_init(self.as_mut_ptr())?;
            Ok(self.assume_init().into())
        }
    }
}
