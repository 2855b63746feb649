// SPDX-License-Identifier: GPL-2.0

//! Freeing. `caller` is the return address to blame if the free is refused.

use super::HEAPS;
use crate::heaps::{with_cache, with_heap, Ordinary};
use core::ffi::{c_ulong, c_void};
use core::ptr::NonNull;
use ironheap_base::Address;
use ironheap_linux::export;
use ironheap_linux::free::{free, refused};
use ironheap_linux::glue;
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_slab::Cache;

/// The highest of the values that `kfree` ignores.
const ZERO_SIZE_PTR: Address = Address(16);

export!(
    fn ironheap_free(object: Address, caller: c_ulong) {
        free(HEAPS.ordinary(), object, None, caller)
    }

    fn ironheap_free_to(cache: &Cache<Ordinary>, object: Address, caller: c_ulong) {
        free(HEAPS.ordinary(), object, Some(cache), caller)
    }

    /// Without a cache, the objects may be anything that `kfree` takes.
    ///
    /// # Safety
    ///
    /// `objects` points to `count` pointers, and is not in one of those objects.
    unsafe fn ironheap_free_bulk(
        kmem_cache: Option<KmemCache>,
        count: usize,
        objects: *mut *mut c_void,
        caller: c_ulong,
    ) {
        if count == 0 {
            return;
        }
        // SAFETY: The array has that many pointers, and outlives the frees.
        let objects = unsafe { core::slice::from_raw_parts(objects.cast::<Address>(), count) };
        match kmem_cache {
            Some(kmem_cache) => with_cache!(HEAPS, kmem_cache, |heap, cache| {
                heap.free_bulk(cache, objects, Address(caller as usize), |object| {
                    // SAFETY: The object is one of those that C has asked to have freed.
                    unsafe { refused(object, Some(kmem_cache), caller) }
                })
            }),
            None => objects
                .iter()
                .filter(|&&object| object > ZERO_SIZE_PTR)
                .for_each(|&object| with_heap!(HEAPS, |heap| free(heap, object, None, caller))),
        }
    }

    /// # Safety
    ///
    /// `place` came from `ironheap_alloc_metadata`, and is not used again.
    unsafe fn ironheap_release_metadata(place: NonNull<u8>) {
        // SAFETY: It came from `alloc_metadata` of this heap, and is not used again.
        unsafe { HEAPS.ordinary().free_metadata(place) }
    }

    /// # Safety
    ///
    /// It is called once for each `ironheap_start_grace_period`, after that period.
    unsafe fn ironheap_grace_period_ended() {
        // SAFETY: The ordinary heap is the one that starts its grace periods there.
        unsafe { HEAPS.ordinary().grace_period_ended() }
    }
);

#[cfg(CONFIG_KASAN)]
export!(
    /// For KASAN: a free that reports nothing, and says whether it was valid.
    fn ironheap_try_free(expected: Option<KmemCache>, object: Address) -> bool {
        // SAFETY: A kernel with KASAN has only the ordinary heap.
        let expected = expected.map(|kmem_cache| unsafe { kmem_cache.cache() });
        HEAPS.ordinary().free(object, expected, Address(0)).is_ok()
            || HEAPS
                .ordinary()
                .free_debugged(object, expected, Address(0))
                .is_ok()
    }

    /// For KASAN, as `object` leaves its quarantine. Says whether it was dead.
    fn ironheap_free_dead(object: Address) -> bool {
        HEAPS.ordinary().free_dead_at(object).is_ok()
    }
);
