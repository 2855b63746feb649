// SPDX-License-Identifier: GPL-2.0

//! Typed caches in protected memory.

use super::{Cache, CacheOptions};
use crate::alloc::{AllocError, Flags};
use crate::error::Result;
use crate::str::CStr;
use crate::sync::Arc;
use core::marker::PhantomData;
use core::mem::{size_of, MaybeUninit};
use core::ops::Deref;
use core::ptr::{self, NonNull};

/// What code outside the gate can do with a protected object: [`ReadOnly`] or [`Hidden`].
pub trait Access: sealed::Access {}

/// It can be read directly.
pub enum ReadOnly {}

/// It cannot even be read.
pub enum Hidden {}

impl Access for ReadOnly {}
impl Access for Hidden {}

/// A slab cache whose objects and metadata a stray write cannot change.
///
/// The gate opens only inside [`ProtectedBox::set`] and [`ProtectedBox::get`], for one copy, so no
/// caller can leave it open. A `T` is [`Copy`], which rules out anything that writes to itself.
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{ProtectedBox, ProtectedCache};
///
/// #[derive(Clone, Copy)]
/// struct Policy {
///     enforcing: bool,
///     limit: u32,
/// }
///
/// let policies = ProtectedCache::<Policy>::new(c_str!("doc_policy"))?;
/// let first = Policy { enforcing: true, limit: 8 };
/// let mut policy = ProtectedBox::new(&policies, first, GFP_KERNEL)?;
/// policy.update(|policy| policy.limit *= 2);
/// assert!(policy.enforcing && policy.limit == 16);
/// # Ok::<(), Error>(())
/// ```
///
/// A hidden object is only ever copied out:
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{Hidden, ProtectedBox, ProtectedCache};
///
/// let keys = ProtectedCache::<[u8; 32], Hidden>::new(c_str!("doc_key"))?;
/// let mut key = ProtectedBox::new(&keys, [1; 32], GFP_KERNEL)?;
/// key.set([2; 32]);
/// assert_eq!(key.get(), [2; 32]);
/// # Ok::<(), Error>(())
/// ```
pub struct ProtectedCache<T: Copy, A: Access = ReadOnly> {
    /// Private, so that no `CacheBox` writes to its objects.
    raw: Cache<T>,
    access: PhantomData<fn() -> A>,
}

impl<T: Copy, A: Access> ProtectedCache<T, A> {
    /// Makes a cache that has this `name` in `/proc/slabinfo` and in reports. It may sleep.
    pub fn new(name: &CStr) -> Result<Self> {
        let mut options = CacheOptions::new().flag(bindings::_slab_flag_bits__SLAB_KSMAP);
        if A::IS_HIDDEN {
            options = options.flag(bindings::_slab_flag_bits__SLAB_KSMAP_HIDDEN);
        }
        Ok(Self {
            raw: Cache::with_options(name, options)?,
            access: PhantomData,
        })
    }

    /// False if the layer is off, when this is an ordinary cache.
    pub fn is_protected(&self) -> bool {
        // SAFETY: The cache is valid.
        unsafe { bindings::ksmap_protects(self.raw.as_ptr()) }
    }
}

/// What keeps a box's cache alive: `&ProtectedCache<T, A>` or `Arc<ProtectedCache<T, A>>`.
pub trait ProtectedCacheRef<T: Copy, A: Access>:
    Deref<Target = ProtectedCache<T, A>> + sealed::Reference
{
}

impl<T: Copy, A: Access> ProtectedCacheRef<T, A> for &ProtectedCache<T, A> {}
impl<T: Copy, A: Access> ProtectedCacheRef<T, A> for Arc<ProtectedCache<T, A>> {}

/// A `T` in a [`ProtectedCache`], which `C` keeps alive. Dropping the box frees it.
///
/// # Invariants
///
/// `object` came from `cache`, holds a `T`, and is this value's alone.
pub struct ProtectedBox<T: Copy, A: Access, C: ProtectedCacheRef<T, A>> {
    object: NonNull<T>,
    cache: C,
    types: PhantomData<(T, fn() -> A)>,
}

// SAFETY: The box owns a `T` and a `C`, and an object can be freed on any CPU.
unsafe impl<T: Copy + Send, A: Access, C: ProtectedCacheRef<T, A> + Send> Send
    for ProtectedBox<T, A, C>
{
}
// SAFETY: A shared box gives only `&T` and copies.
unsafe impl<T: Copy + Sync, A: Access, C: ProtectedCacheRef<T, A> + Sync> Sync
    for ProtectedBox<T, A, C>
{
}

impl<T: Copy, A: Access, C: ProtectedCacheRef<T, A>> ProtectedBox<T, A, C> {
    /// Copies `value` into a new object of `cache`.
    pub fn new(cache: C, value: T, flags: Flags) -> Result<Self, AllocError> {
        // INVARIANT: The object is new, and is written before it is read.
        let mut this = Self {
            object: cache.raw.alloc(flags)?,
            cache,
            types: PhantomData,
        };
        this.set(value);
        Ok(this)
    }

    /// A copy of the value.
    pub fn get(&self) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        let (to, from) = (value.as_mut_ptr().cast(), self.object.as_ptr().cast());
        // SAFETY: `object` is a live object of the cache, and both it and `value` fit a `T`.
        let error =
            unsafe { bindings::ksmap_read(self.cache.raw.as_ptr(), to, from, size_of::<T>()) };
        assert!(error == 0, "a protected box has been overwritten");
        // SAFETY: It was just copied from a `T`.
        unsafe { value.assume_init() }
    }

    /// Replaces the value.
    pub fn set(&mut self, value: T) {
        let (to, from) = (self.object.as_ptr().cast(), ptr::from_ref(&value).cast());
        // SAFETY: `object` is a live object of the cache that fits a `T`, and `&mut self` rules out
        // any reference to it.
        let error =
            unsafe { bindings::ksmap_write(self.cache.raw.as_ptr(), to, from, size_of::<T>()) };
        assert!(error == 0, "a protected box has been overwritten");
    }

    /// Has `change` edit a copy, with the gate shut, and then replaces the value with that.
    pub fn update(&mut self, change: impl FnOnce(&mut T)) {
        let mut value = self.get();
        change(&mut value);
        self.set(value);
    }
}

impl<T: Copy, C: ProtectedCacheRef<T, ReadOnly>> Deref for ProtectedBox<T, ReadOnly, C> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: `object` holds a `T`. It is not hidden, and only `set` changes it.
        unsafe { self.object.as_ref() }
    }
}

impl<T: Copy, A: Access, C: ProtectedCacheRef<T, A>> Drop for ProtectedBox<T, A, C> {
    fn drop(&mut self) {
        // SAFETY: `object` came from this cache, and was this box's alone.
        unsafe { bindings::kmem_cache_free(self.cache.raw.as_ptr(), self.object.as_ptr().cast()) }
    }
}

#[allow(unreachable_pub)]
mod sealed {
    use super::{Arc, Hidden, ProtectedCache, ReadOnly};

    /// Cannot be named outside this module.
    pub trait Access {
        /// `SLAB_KSMAP_HIDDEN`
        const IS_HIDDEN: bool;
    }

    impl Access for ReadOnly {
        const IS_HIDDEN: bool = false;
    }

    impl Access for Hidden {
        const IS_HIDDEN: bool = true;
    }

    /// Cannot be named outside this module.
    pub trait Reference {}

    impl<T: Copy, A: super::Access> Reference for &ProtectedCache<T, A> {}
    impl<T: Copy, A: super::Access> Reference for Arc<ProtectedCache<T, A>> {}
}
