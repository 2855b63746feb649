// SPDX-License-Identifier: GPL-2.0

//! A slab cache for one type.

use crate::alloc::{AllocError, Flags};
use crate::error::{code::*, Result};
use crate::str::CStr;
use crate::sync::Arc;
use core::ffi::c_uint;
use core::marker::PhantomData;
use core::mem::{align_of, size_of};
use core::ptr::NonNull;

/// A slab cache whose objects are all `T`s. It is never merged with another cache.
///
/// Making one may sleep. Dropping it does not, as a worker then destroys it. If a box was
/// leaked, that logs a warning and leaves the object where it is.
///
/// # Examples
///
/// Objects have their type's alignment:
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{Cache, CacheBox};
///
/// #[repr(align(256))]
/// struct Descriptor(u8);
///
/// let descriptors = Cache::<Descriptor>::new(c_str!("doc_descriptor"))?;
/// let descriptor = CacheBox::new(&descriptors, Descriptor(1), GFP_KERNEL)?;
/// assert_eq!(core::ptr::from_ref(&descriptor.0) as usize % 256, 0);
/// # Ok::<(), Error>(())
/// ```
///
/// A type that fits no slab is refused:
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::Cache;
///
/// let refused = Cache::<[u8; 8 << 20]>::new(c_str!("doc_huge"));
/// assert_eq!(refused.err(), Some(EINVAL));
/// ```
///
/// # Invariants
///
/// This value owns `owned`, whose cache is `raw`. Its objects have the size and alignment of a `T`.
pub struct Cache<T> {
    owned: NonNull<bindings::ironheap_owned_cache>,
    raw: NonNull<bindings::kmem_cache>,
    /// Invariant in `T`. The cache owns no `T`; the boxes do.
    objects: PhantomData<fn(T) -> T>,
}

// SAFETY: A cache can be destroyed by any task, and holds no `T`.
unsafe impl<T> Send for Cache<T> {}
// SAFETY: Any number of tasks can allocate and free at once, and no `T` passes between them.
unsafe impl<T> Sync for Cache<T> {}

impl<T> Cache<T> {
    /// Makes a cache that has this `name` in `/proc/slabinfo` and in reports.
    ///
    /// Fails with `EINVAL` if a `T` is larger than the page allocator's largest block.
    pub fn new(name: &CStr) -> Result<Self> {
        Self::with_flags(name, 0)
    }

    /// The same as [`Cache::new`], and each object is charged to the memory cgroup of the task
    /// that allocates it. Use it for objects that user space can have made without limit.
    pub fn new_accounted(name: &CStr) -> Result<Self> {
        #[cfg(CONFIG_MEMCG)]
        let flags = 1 << bindings::_slab_flag_bits__SLAB_ACCOUNT;
        #[cfg(not(CONFIG_MEMCG))]
        let flags = 0;
        Self::with_flags(name, flags)
    }

    pub(super) fn with_flags(name: &CStr, flags: bindings::slab_flags_t) -> Result<Self> {
        let size = size_of::<T>().max(align_of::<T>());
        if size > crate::page::PAGE_SIZE << bindings::MAX_PAGE_ORDER {
            return Err(EINVAL);
        }
        let (size, align) = (size as c_uint, align_of::<T>() as c_uint);
        let flags = flags | 1 << bindings::_slab_flag_bits__SLAB_NO_MERGE;
        // SAFETY: `name` is a string, which is copied unless it lasts for ever.
        let owned = unsafe {
            bindings::ironheap_create_owned_cache(name.as_char_ptr(), size, align, flags)
        };
        let owned = NonNull::new(owned).ok_or(ENOMEM)?;
        // INVARIANT: The cache is new, unmerged, and was made for `T`.
        Ok(Self {
            owned,
            // SAFETY: C has just filled it in with a cache, and nothing else has it yet.
            raw: unsafe { NonNull::new_unchecked(owned.as_ref().cache) },
            objects: PhantomData,
        })
    }

    #[allow(dead_code)] // It is for the caches of layers.
    pub(super) fn as_ptr(&self) -> *mut bindings::kmem_cache {
        self.raw.as_ptr()
    }

    /// Gets a slot for a `T`.
    pub(super) fn alloc(&self, flags: Flags) -> Result<NonNull<T>, AllocError> {
        // SAFETY: By the type's invariants, the cache is valid.
        let object =
            unsafe { bindings::kmem_cache_alloc_noprof(self.raw.as_ptr(), flags.as_raw()) };
        NonNull::new(object.cast()).ok_or(AllocError)
    }

    /// # Safety
    ///
    /// `object` came from this cache's [`Cache::alloc`], and is not used again.
    pub(super) unsafe fn free(&self, object: NonNull<T>) {
        // SAFETY: The cache is valid, and the object is a live one of its own.
        unsafe { bindings::kmem_cache_free(self.raw.as_ptr(), object.as_ptr().cast()) }
    }
}

impl<T> Drop for Cache<T> {
    fn drop(&mut self) {
        // SAFETY: This value owns the cache, and every box that still exists keeps it alive.
        unsafe { bindings::ironheap_drop_owned_cache(self.owned.as_ptr()) }
    }
}

/// What keeps a box's cache alive: `&Cache<T>` or `Arc<Cache<T>>`.
///
/// No other type can implement it, since one that named a different cache each time would free an
/// object to the wrong one.
pub trait CacheRef<T>: core::ops::Deref<Target = Cache<T>> + sealed::Sealed {}

impl<T> CacheRef<T> for &Cache<T> {}
impl<T> CacheRef<T> for Arc<Cache<T>> {}

mod sealed {
    /// Cannot be named outside this module.
    #[allow(unreachable_pub)]
    pub trait Sealed {}

    impl<T> Sealed for &super::Cache<T> {}
    impl<T> Sealed for super::Arc<super::Cache<T>> {}
}
