// SPDX-License-Identifier: GPL-2.0

//! A slab cache for one type.

use super::CacheOptions;
use crate::alloc::{AllocError, Flags};
use crate::error::{code::*, to_result, Result};
use crate::ffi::c_int;
use crate::str::CStr;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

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
/// `raw` is a cache whose objects have at least the size and alignment of a `T`. This value is one
/// of its owners, or its creator keeps it alive as [`Cache::from_raw`] requires.
#[repr(transparent)]
pub struct Cache<T: ?Sized> {
    raw: NonNull<bindings::kmem_cache>,
    /// Invariant in `T`. The cache owns no `T`; the boxes do.
    objects: PhantomData<*mut T>,
}

// SAFETY: A cache can be destroyed by any task, and holds no `T`.
unsafe impl<T: ?Sized> Send for Cache<T> {}
// SAFETY: Any number of tasks can allocate and free at once, and no `T` passes between them.
unsafe impl<T: ?Sized> Sync for Cache<T> {}

impl<T> Cache<T> {
    /// Makes a cache that has this `name` in `/proc/slabinfo` and in reports.
    ///
    /// Fails with `EINVAL` if a `T` is larger than the page allocator's largest block.
    pub fn new(name: &CStr) -> Result<Self> {
        Self::with_options(name, CacheOptions::new())
    }

    /// The same as [`Cache::new`], with [`CacheOptions::accounted`].
    pub fn new_accounted(name: &CStr) -> Result<Self> {
        Self::with_options(name, CacheOptions::new().accounted())
    }

    /// The same as [`Cache::new`], which also fails with `EINVAL` if an option is out of range.
    pub fn with_options(name: &CStr, options: CacheOptions<T>) -> Result<Self> {
        let request = options.request(name)?;
        // This function is generic, so its constants lie in the module that calls it.
        let in_module: &'static u8 = &0;
        // SAFETY: It only compares the address.
        to_result(unsafe { bindings::ironheap_note_client(ptr::from_ref(in_module).cast()) })?;
        // SAFETY: The name is a string, which is copied unless it lasts for ever.
        let raw = unsafe { bindings::ironheap_create_owned_cache(&request) };
        // INVARIANT: The cache was made for `T`, and has no other owner.
        Ok(Self {
            raw: NonNull::new(raw).ok_or(ENOMEM)?,
            objects: PhantomData,
        })
    }

    /// Uses a cache that C has made. Dropping the result leaves it for C to destroy.
    ///
    /// # Safety
    ///
    /// `raw` is a cache of ordinary memory, which is not destroyed while the result or a box from
    /// it exists. Its objects have at least the size and alignment of a `T`, and C relies on
    /// nothing that a freed one holds, such as a constructor's work.
    ///
    /// # Examples
    ///
    /// Either language can free what the other has allocated:
    ///
    /// ```
    /// use kernel::ironheap::{Cache, CacheBox};
    /// use kernel::{bindings, c_str};
    ///
    /// let name = c_str!("doc_shared").as_char_ptr();
    /// let mut args = bindings::kmem_cache_args::default();
    /// // SAFETY: The name is a string, and the other arguments are the defaults.
    /// let raw = unsafe { bindings::__kmem_cache_create_args(name, 8, &mut args, 0) };
    /// assert!(!raw.is_null());
    /// // SAFETY: It fits a `u64`, and is destroyed last.
    /// let cache = unsafe { Cache::<u64>::from_raw(raw) };
    ///
    /// let ours = CacheBox::into_raw(CacheBox::new(&cache, 7, GFP_KERNEL)?);
    /// // SAFETY: The object is from that cache, and has no box any more.
    /// unsafe { bindings::kmem_cache_free(cache.as_ptr(), ours.cast()) };
    ///
    /// let zeroed = bindings::GFP_KERNEL | bindings::__GFP_ZERO;
    /// // SAFETY: The cache is valid.
    /// let theirs = unsafe { bindings::kmem_cache_alloc_noprof(cache.as_ptr(), zeroed) };
    /// assert!(!theirs.is_null());
    /// // SAFETY: The object is new, holds a `u64`, and is dropped before the cache.
    /// let theirs = unsafe { CacheBox::<u64, &Cache<u64>>::from_raw(theirs.cast()) };
    /// assert_eq!(*theirs, 0);
    ///
    /// drop(theirs);
    /// drop(cache);
    /// // SAFETY: Nothing uses it any more.
    /// unsafe { bindings::kmem_cache_destroy(raw) };
    /// # Ok::<(), Error>(())
    /// ```
    pub unsafe fn from_raw(raw: *mut bindings::kmem_cache) -> Self {
        // SAFETY: The cache is valid. If it has owners, the drop will take one away.
        unsafe { bindings::ironheap_get_cache(raw) };
        // INVARIANT: As this function requires.
        Self {
            // SAFETY: A valid cache is not null.
            raw: unsafe { NonNull::new_unchecked(raw) },
            objects: PhantomData,
        }
    }

    /// The cache, for C to allocate from and free to. C must not destroy it.
    pub fn as_ptr(&self) -> *mut bindings::kmem_cache {
        self.raw.as_ptr()
    }

    /// Gives up the slabs that have no object, and says whether none is left. It may sleep.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel::c_str;
    /// use kernel::ironheap::{Cache, CacheBox};
    ///
    /// let cache = Cache::<u64>::new(c_str!("doc_shrink"))?;
    /// let kept = CacheBox::new(&cache, 1, GFP_KERNEL)?;
    /// cache.shrink();
    /// assert_eq!(*kept, 1);
    /// drop(kept);
    /// assert!(cache.shrink());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn shrink(&self) -> bool {
        // SAFETY: By the type's invariants, the cache is valid.
        unsafe { bindings::kmem_cache_shrink(self.as_ptr()) == 0 }
    }

    /// Gets a slot for a `T`.
    pub(super) fn alloc(&self, flags: Flags) -> Result<NonNull<T>, AllocError> {
        // SAFETY: By the type's invariants, the cache is valid.
        let object = unsafe { bindings::kmem_cache_alloc_noprof(self.as_ptr(), flags.as_raw()) };
        NonNull::new(object.cast()).ok_or(AllocError)
    }

    pub(super) fn alloc_on_node(
        &self,
        node: c_int,
        flags: Flags,
    ) -> Result<NonNull<T>, AllocError> {
        // SAFETY: The cache is valid, and Ironheap takes any number for a node.
        let object =
            unsafe { bindings::kmem_cache_alloc_node_noprof(self.as_ptr(), flags.as_raw(), node) };
        NonNull::new(object.cast()).ok_or(AllocError)
    }

    /// Writes a slot's address to each of `objects`, unless it fails.
    pub(super) fn alloc_bulk(
        &self,
        objects: &mut [MaybeUninit<NonNull<T>>],
        flags: Flags,
    ) -> Result<(), AllocError> {
        let (count, array) = (objects.len(), objects.as_mut_ptr().cast());
        // SAFETY: The cache is valid, and the array has room for `count` pointers.
        let filled = unsafe {
            bindings::kmem_cache_alloc_bulk_noprof(self.as_ptr(), flags.as_raw(), count, array)
        };
        if filled as usize != count {
            return Err(AllocError);
        }
        Ok(())
    }
}

impl<T: ?Sized> Drop for Cache<T> {
    fn drop(&mut self) {
        // SAFETY: This value is an owner, if the cache has any. A box that still exists is another.
        unsafe { bindings::ironheap_put_cache(self.raw.as_ptr()) }
    }
}
