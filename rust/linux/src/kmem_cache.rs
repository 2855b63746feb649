// SPDX-License-Identifier: GPL-2.0

//! `struct kmem_cache`, and what C asks of a new one.

use crate::abi::{Mirrors, StandsFor};
use crate::arch;
use crate::glue::{self, ironheap_cache, ironheap_cache_spec};
use core::ffi::CStr;
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Name};
use ironheap_slab::{Cache, CacheSpec, KernelOptions, Platform, Policy, Requested};
use kernel::bindings::kmem_cache;

/// The `struct kmem_cache` that stands for a [`Cache`] in the rest of the kernel.
///
/// # Invariants
///
/// It is initialised, and outlives the cache.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct KmemCache(NonNull<kmem_cache>);

// SAFETY: Rust only passes the pointer to C, which uses a `struct kmem_cache` from any CPU.
unsafe impl Sync for KmemCache {}
// SAFETY: It is transparent.
unsafe impl StandsFor<*mut kmem_cache> for KmemCache {}
// SAFETY: It is transparent, with null for `None`.
unsafe impl StandsFor<*mut kmem_cache> for Option<KmemCache> {}
// SAFETY: It is transparent.
unsafe impl Mirrors<*mut kmem_cache> for KmemCache {}
// SAFETY: C has no definition of the structure.
unsafe impl<P: Platform> Mirrors<ironheap_cache> for Cache<P> {}

impl KmemCache {
    /// `None` for null.
    ///
    /// # Safety
    ///
    /// Any other `cache` meets the type's invariants.
    #[inline(always)]
    pub unsafe fn new(cache: *mut kmem_cache) -> Option<Self> {
        NonNull::new(cache).map(Self)
    }

    /// As C wants it.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut kmem_cache {
        self.0.as_ptr()
    }

    /// As C wants one that may be absent.
    #[inline(always)]
    pub fn or_null(cache: Option<Self>) -> *mut kmem_cache {
        cache.map_or(ptr::null_mut(), Self::as_ptr)
    }

    /// Where it lies.
    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.as_ptr() as usize)
    }

    /// Where its dead slots are counted.
    #[inline(always)]
    pub fn dead_counter(self) -> DeadCounter {
        let offset = glue::IRONHEAP_COUNTS_OFFSET as usize;
        // SAFETY: `counts` lies there and begins with that word, as `core/usage.c` asserts. It is
        // set before the cache is made.
        DeadCounter(unsafe { self.as_ptr().byte_add(offset).cast::<usize>().read() })
    }

    /// The cache that it points to.
    ///
    /// # Safety
    ///
    /// That has been made, by a heap of `P`, and outlives the use of the result.
    #[inline(always)]
    pub unsafe fn cache<P: Platform>(self) -> &'static Cache<P> {
        // SAFETY: The pointer is the first field, as `core/cache.c` asserts, and has been set.
        unsafe { self.0.cast::<&Cache<P>>().as_ptr().read() }
    }
}

/// The bytes in one cache's dead slots.
///
/// # Invariants
///
/// It is a per-CPU word, which outlives the cache.
#[derive(Clone, Copy)]
pub struct DeadCounter(usize);

impl DeadCounter {
    /// That of the cache which is being made.
    ///
    /// # Safety
    ///
    /// `asked` is from `do_kmem_cache_create()`.
    pub unsafe fn of(asked: &ironheap_cache_spec) -> Self {
        Self(asked.counts as usize)
    }

    /// [`Platform::count_dead`]
    #[inline(always)]
    pub fn add(self, bytes: usize) {
        // SAFETY: It is a per-CPU word.
        unsafe { arch::count_dead(self.0, bytes) }
    }
}

/// What `asked` comes to, before any layer has its say. `None` if it names no cache.
///
/// # Safety
///
/// `asked.name` is a string, and `asked.cache` meets the invariants of [`KmemCache`].
pub unsafe fn cache_spec(asked: &ironheap_cache_spec) -> Option<CacheSpec<KmemCache>> {
    // SAFETY: These are the two conditions above.
    let (name, owner) = unsafe { (CStr::from_ptr(asked.name), KmemCache::new(asked.cache)?) };
    let requested = Requested {
        constructor: asked.has_constructor,
        typesafe_by_rcu: asked.flags & glue::IRONHEAP_SLAB_TYPESAFE_BY_RCU != 0,
        debugging: (&asked.debugging).into(),
    };
    let kernel = KernelOptions {
        kasan: cfg!(CONFIG_KASAN),
        init_on_free: asked.init_on_free,
        watches_frees: cfg!(any(
            CONFIG_DEBUG_KMEMLEAK,
            CONFIG_DEBUG_OBJECTS_FREE,
            CONFIG_KCSAN,
            CONFIG_LOCKDEP
        )),
    };
    let offset = asked.usercopy_offset as usize;
    Some(CacheSpec {
        name: Name::new(name.to_bytes()),
        size: asked.size as usize,
        align: asked.align as usize,
        usercopy_region: offset..offset + asked.usercopy_size as usize,
        policy: Policy::choose(requested, kernel),
        owner,
    })
}
