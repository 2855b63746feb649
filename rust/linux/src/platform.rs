// SPDX-License-Identifier: GPL-2.0

//! Linux as a [`Platform`]. Its pages, CPUs and locks have modules of their own.

use crate::glue::{self, gfp_t, kmem_cache};
use crate::lock::Lock;
use core::ffi::c_void;
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Block, Placement, PlainStore};
use ironheap_slab::{Freed, Platform};

/// The platform.
pub(crate) struct Linux;

/// A cache of this platform. C knows it as `struct ironheap_cache`.
pub(crate) type Cache = ironheap_slab::Cache<Linux>;

/// The `struct kmem_cache` that stands for a [`Cache`] in the rest of the kernel.
///
/// # Invariants
///
/// It is initialised, and outlives the cache.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Owner(NonNull<kmem_cache>);

// SAFETY: Rust only passes the pointer to C, which uses a `struct kmem_cache` from any CPU.
unsafe impl Sync for Owner {}

impl Owner {
    /// # Safety
    ///
    /// `cache` meets the type's invariants.
    pub(crate) unsafe fn new(cache: NonNull<kmem_cache>) -> Self {
        Self(cache)
    }

    #[inline(always)]
    pub(crate) fn as_ptr(self) -> *mut kmem_cache {
        self.0.as_ptr()
    }

    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    #[inline(always)]
    pub(crate) fn address(self) -> Address {
        Address(self.as_ptr() as usize)
    }

    /// The cache that it points to. Only the plain heap believes that pointer.
    #[inline(always)]
    pub(crate) fn plain_cache(self) -> &'static Cache {
        // SAFETY: The pointer is the first field, and is set when the cache is made.
        unsafe { self.0.cast::<&Cache>().as_ptr().read() }
    }
}

/// An address as C wants it.
#[inline(always)]
pub(crate) fn pointer(address: Address) -> *mut c_void {
    address.0 as *mut c_void
}

#[inline]
pub(crate) fn random() -> u64 {
    // SAFETY: It can be called in any context.
    unsafe { glue::ironheap_random() }
}

/// `cond_resched()`, for a caller that may sleep.
#[inline]
pub(crate) fn breathe() {
    // SAFETY: It takes no argument and touches nothing of the caller's.
    unsafe { glue::ironheap_cond_resched() }
}

impl Platform for Linux {
    type Store = PlainStore;
    type Lock = Lock;

    crate::debug::platform_hooks!();

    #[cfg(CONFIG_IRONHEAP_TEMPORAL)]
    crate::temporal::platform_hooks!();

    #[inline]
    fn shuffle_seed() -> Option<u64> {
        cfg!(CONFIG_SLAB_FREELIST_RANDOM).then(random)
    }

    fn alloc_spare_metadata(order: u8, placement: Placement, gfp: gfp_t) -> Option<Block> {
        crate::pages::alloc_spare_metadata(order, placement, gfp)
    }

    #[inline]
    unsafe fn construct(owner: &Owner, object: Address) {
        // SAFETY: Only a cache with a constructor asks for this, and the object is unused.
        unsafe { glue::ironheap_construct(owner.as_ptr(), pointer(object)) }
    }

    #[inline(always)]
    unsafe fn freed(object: Freed<'_, Self>) {
        let address = pointer(object.address);
        let extension = object
            .extension
            .map_or(ptr::null_mut(), |array| array.as_ptr().cast());
        // SAFETY: The caller holds the slot, and only C extends slabs, with the array it expects.
        unsafe {
            match object.owner {
                Some(owner) => glue::ironheap_object_freed(
                    owner.as_ptr(),
                    object.node.0.into(),
                    extension,
                    object.index,
                    address,
                ),
                None => glue::ironheap_large_freed(address),
            }
        }
    }
}
