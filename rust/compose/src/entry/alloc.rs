// SPDX-License-Identifier: GPL-2.0

//! Allocation. Each function returns null when there is no memory.

use crate::glue::gfp_t;
use crate::heap::{heap, with_cache, with_heap, with_heap_at};
use crate::pages::usable_node;
use crate::platform::{Cache, Owner};
use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use ironheap_base::{Address, Node};

const NULL: Address = Address(0);

#[no_mangle]
extern "C" fn ironheap_alloc(cache: &Cache, gfp: gfp_t) -> Address {
    cache
        .alloc_cached(None)
        .unwrap_or_else(|| alloc_uncached(cache, gfp))
}

#[inline(never)]
extern "C" fn alloc_uncached(cache: &Cache, gfp: gfp_t) -> Address {
    heap().alloc_uncached(cache, None, gfp).unwrap_or(NULL)
}

#[no_mangle]
extern "C" fn ironheap_alloc_on_node(cache: &Cache, gfp: gfp_t, node: c_int) -> Address {
    // The fast path only compares the node, so it need not be valid.
    let cached = cache.alloc_cached(Some(Node(node as u16)));
    cached.unwrap_or_else(|| alloc_on_other_node(cache, gfp, node))
}

#[inline(never)]
extern "C" fn alloc_on_other_node(cache: &Cache, gfp: gfp_t, node: c_int) -> Address {
    heap().alloc(cache, usable_node(node), gfp).unwrap_or(NULL)
}

/// Says how many of the `count` objects there was memory for.
///
/// # Safety
///
/// `objects` has room for `count` pointers.
#[no_mangle]
unsafe extern "C" fn ironheap_alloc_bulk(
    owner: Owner,
    gfp: gfp_t,
    count: usize,
    objects: NonNull<MaybeUninit<Address>>,
) -> usize {
    // SAFETY: The caller vouches for the array.
    let objects = unsafe { core::slice::from_raw_parts_mut(objects.as_ptr(), count) };
    with_cache!(owner, |heap, cache| heap
        .alloc_bulk_uninit(cache, objects, gfp))
}

#[no_mangle]
extern "C" fn ironheap_alloc_large(size: usize, gfp: gfp_t, node: c_int) -> Address {
    with_heap!(|heap| heap.alloc_large(size, usable_node(node), gfp)).unwrap_or(NULL)
}

/// # Safety
///
/// `slab` is in a slab of which the caller holds an object.
#[no_mangle]
unsafe extern "C" fn ironheap_extend_slab(
    slab: Address,
    words: usize,
    gfp: gfp_t,
) -> Option<NonNull<u8>> {
    // SAFETY: The caller vouches for it.
    unsafe { with_heap_at!(slab, |heap| heap.extend_slab(slab, words, gfp)) }
}

#[no_mangle]
extern "C" fn ironheap_alloc_metadata(bytes: usize, gfp: gfp_t) -> Option<NonNull<u8>> {
    heap().alloc_metadata(bytes, gfp)
}
