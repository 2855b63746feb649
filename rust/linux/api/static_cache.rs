// SPDX-License-Identifier: GPL-2.0

//! A cache that lasts as long as its module.

use super::{Cache, CacheOptions};
use crate::error::{to_result, Result};
use crate::str::CStr;
use core::sync::atomic::{AtomicPtr, Ordering::Acquire};

/// A [`Cache`] in a `static`. It is made at its first use, and destroyed as its module is unloaded,
/// after the module's own state has been dropped and all that it deferred has run.
///
/// Its boxes are plain `CacheBox<T>`s. They can be kept anywhere, and change no count.
///
/// # Examples
///
/// ```
/// use kernel::c_str;
/// use kernel::ironheap::{CacheBox, CacheOptions, StaticCache};
///
/// static TICKETS: StaticCache<u64> =
///     StaticCache::new(c_str!("doc_ticket"), CacheOptions::new().cache_line_aligned());
///
/// fn ticket(number: u64) -> Result<CacheBox<u64>> {
///     Ok(CacheBox::new(TICKETS.get()?, number, GFP_KERNEL)?)
/// }
///
/// assert_eq!(*ticket(1)? + *ticket(2)?, 3);
/// assert_eq!(TICKETS.get()?.as_ptr(), TICKETS.get()?.as_ptr());
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// `cache` is null, or has been written for the last time and is a valid `Cache<T>`.
pub struct StaticCache<T> {
    cache: AtomicPtr<bindings::kmem_cache>,
    name: &'static CStr,
    options: CacheOptions<T>,
}

impl<T> StaticCache<T> {
    /// Describes the cache, as for [`Cache::with_options`].
    pub const fn new(name: &'static CStr, options: CacheOptions<T>) -> Self {
        Self {
            cache: AtomicPtr::new(core::ptr::null_mut()),
            name,
            options,
        }
    }

    /// The cache. Once a call has succeeded, the others neither sleep nor fail. So call it in the
    /// module's `init` if any caller cannot sleep.
    ///
    /// It fails with `EINVAL` if `self` is no `static`, but has been leaked.
    pub fn get(&'static self) -> Result<&'static Cache<T>> {
        if self.cache.load(Acquire).is_null() {
            self.create()?;
        }
        // SAFETY: It is not null, so by the invariants it is a `Cache<T>`, which is transparent.
        Ok(unsafe { &*self.cache.as_ptr().cast() })
    }

    #[cold]
    fn create(&'static self) -> Result {
        let request = self.options.request(self.name)?;
        // INVARIANT: C writes only over null, under a lock, and owns the cache for this static.
        // SAFETY: `cache` lasts as long as its module, and the name is a string.
        to_result(unsafe { bindings::ironheap_create_static_cache(self.cache.as_ptr(), &request) })
    }
}
