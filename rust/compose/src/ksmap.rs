// SPDX-License-Identifier: GPL-2.0

//! The entry points of the heap that serves ordinary caches under `ironheap.ksmap=all`.
//!
//! C picks the fast paths by a static key. Each leaves for its slow path by a tail call, and so
//! saves few registers.

use crate::heaps::{ProtectedMetadataHeap, PROTECTED_METADATA};
use core::ffi::{c_int, c_ulong};
use ironheap_base::Address;
use ironheap_ksmap_linux::glue::{self, gfp_t};
use ironheap_ksmap_linux::RegisteredHeap;
use ironheap_linux::export;
use ironheap_linux::free::free;
use ironheap_linux::glue::ironheap_machine;
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::machine::heap_spec;
use ironheap_linux::pages::usable_node;

/// Leads to that heap. It has no size, and spares the fast paths a test.
///
/// # Invariants
///
/// [`ironheap_ksmap_all_start`] has succeeded.
#[derive(Clone, Copy)]
struct Started(());

impl Started {
    /// # Safety
    ///
    /// [`ironheap_ksmap_all_start`] has succeeded.
    #[inline(always)]
    unsafe fn assume() -> Self {
        Self(())
    }

    #[inline(always)]
    fn get(self) -> &'static ProtectedMetadataHeap {
        // SAFETY: `ironheap_ksmap_all_start` sets it when it succeeds.
        unsafe { PROTECTED_METADATA.get().as_ref().unwrap_unchecked() }
    }
}

export!(
    /// Makes the heap, and says whether there was memory for it.
    ///
    /// # Safety
    ///
    /// It is called once, while one CPU runs and before the first cache is made. `found` is true.
    unsafe fn ironheap_ksmap_all_start(found: &ironheap_machine, gfp: gfp_t) -> bool {
        // SAFETY: No other heap has this platform. Nothing else runs, and the ordinary heap has no
        // cache that would be looked for in this one.
        unsafe { PROTECTED_METADATA.set(RegisteredHeap::new(heap_spec(found), gfp)) };
        PROTECTED_METADATA.get().is_some()
    }

    /// # Safety
    ///
    /// [`ironheap_ksmap_all_start`] has succeeded.
    unsafe fn ironheap_ksmap_all_alloc(
        kmem_cache: KmemCache,
        gfp: gfp_t,
        node: c_int,
        caller: Address,
    ) -> Address {
        // SAFETY: The condition is the same.
        let started = unsafe { Started::assume() };
        let cache = started.get().cache_at_once(kmem_cache).filter(|_| node < 0);
        let cached = cache.and_then(|cache| cache.alloc_cached(None, caller));
        cached.unwrap_or_else(|| alloc_slowly(kmem_cache, gfp, node, caller, started))
    }

    /// # Safety
    ///
    /// [`ironheap_ksmap_all_start`] has succeeded.
    unsafe fn ironheap_ksmap_all_free(object: Address, caller: c_ulong) {
        // SAFETY: The condition is the same.
        let started = unsafe { Started::assume() };
        free(started.get().heap(), object, None, caller)
    }

    /// # Safety
    ///
    /// [`ironheap_ksmap_all_start`] has succeeded.
    unsafe fn ironheap_ksmap_all_free_to(kmem_cache: KmemCache, object: Address, caller: c_ulong) {
        // SAFETY: The condition is the same.
        let started = unsafe { Started::assume() };
        match started.get().cache_at_once(kmem_cache) {
            Some(cache) => free(started.get().heap(), object, Some(cache), caller),
            None => free_slowly(kmem_cache, object, caller, started),
        }
    }

    /// # Safety
    ///
    /// It is called once after each grace period for `IRONHEAP_KSMAP_ORDINARY_SLABS`.
    unsafe fn ironheap_ksmap_release_ordinary_slabs() {
        if let Some(registered) = PROTECTED_METADATA.get() {
            // SAFETY: This is the heap that starts those grace periods.
            unsafe { registered.heap().grace_period_ended() }
        }
    }
);

#[inline(never)]
#[allow(improper_ctypes_definitions)] // Only Rust calls it.
extern "C" fn alloc_slowly(
    kmem_cache: KmemCache,
    gfp: gfp_t,
    node: c_int,
    caller: Address,
    started: Started,
) -> Address {
    let (heap, cache) = (started.get().heap(), started.get().cache(kmem_cache));
    (heap.alloc(cache, usable_node(node), gfp, caller)).unwrap_or(Address(0))
}

#[inline(never)]
#[allow(improper_ctypes_definitions)] // Only Rust calls it.
extern "C" fn free_slowly(
    kmem_cache: KmemCache,
    object: Address,
    caller: c_ulong,
    started: Started,
) {
    let (heap, cache) = (started.get().heap(), started.get().cache(kmem_cache));
    free(heap, object, Some(cache), caller)
}
