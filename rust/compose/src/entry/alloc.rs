// SPDX-License-Identifier: GPL-2.0

//! Allocation. Each function returns null when there is no memory. A guarded cache records `caller`.

use super::HEAPS;
use crate::heaps::{with_cache, with_heap, with_heap_at, Ordinary};
use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use ironheap_base::{Address, Node};
use ironheap_linux::export;
use ironheap_linux::glue::{self, gfp_t};
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_linux::pages::usable_node;
use ironheap_slab::Cache;

const NULL: Address = Address(0);

export!(
    fn ironheap_alloc(cache: &Cache<Ordinary>, gfp: gfp_t, caller: Address) -> Address {
        cache
            .alloc_cached(None, caller)
            .unwrap_or_else(|| alloc_uncached(cache, gfp, caller))
    }

    fn ironheap_alloc_on_node(
        cache: &Cache<Ordinary>,
        gfp: gfp_t,
        node: c_int,
        caller: Address,
    ) -> Address {
        // The fast path only compares the node, so it need not be valid.
        let cached = cache.alloc_cached(Some(Node(node as u16)), caller);
        cached.unwrap_or_else(|| alloc_on_other_node(cache, gfp, node, caller))
    }

    /// Says how many of the `count` objects there was memory for.
    ///
    /// # Safety
    ///
    /// `objects` has room for `count` pointers.
    unsafe fn ironheap_alloc_bulk(
        kmem_cache: KmemCache,
        gfp: gfp_t,
        count: usize,
        objects: *mut *mut c_void,
        caller: Address,
    ) -> usize {
        // SAFETY: The array has that room, and an address is as large as a pointer.
        let objects = unsafe {
            core::slice::from_raw_parts_mut(objects.cast::<MaybeUninit<Address>>(), count)
        };
        with_cache!(HEAPS, kmem_cache, |heap, cache| heap
            .alloc_bulk_uninit(cache, objects, gfp, caller))
    }

    fn ironheap_alloc_large(size: usize, gfp: gfp_t, node: c_int, caller: Address) -> Address {
        with_heap!(HEAPS, |heap| heap.alloc_large(
            size,
            usable_node(node),
            gfp,
            caller
        ))
        .unwrap_or(NULL)
    }

    /// # Safety
    ///
    /// `slab` is in a slab of which the caller holds an object.
    unsafe fn ironheap_extend_slab(slab: Address, words: usize, gfp: gfp_t) -> Option<NonNull<u8>> {
        // SAFETY: The object that the caller holds stays live during the call.
        unsafe { with_heap_at!(HEAPS, slab, |heap| heap.extend_slab(slab, words, gfp)) }
    }

    fn ironheap_alloc_metadata(bytes: usize, gfp: gfp_t) -> Option<NonNull<u8>> {
        HEAPS.ordinary().alloc_metadata(bytes, gfp)
    }
);

#[inline(never)]
extern "C" fn alloc_uncached(cache: &Cache<Ordinary>, gfp: gfp_t, caller: Address) -> Address {
    HEAPS
        .ordinary()
        .alloc_uncached(cache, None, gfp, caller)
        .unwrap_or(NULL)
}

#[inline(never)]
extern "C" fn alloc_on_other_node(
    cache: &Cache<Ordinary>,
    gfp: gfp_t,
    node: c_int,
    caller: Address,
) -> Address {
    HEAPS
        .ordinary()
        .alloc(cache, usable_node(node), gfp, caller)
        .unwrap_or(NULL)
}
