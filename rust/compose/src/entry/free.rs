// SPDX-License-Identifier: GPL-2.0

//! Freeing. `caller` is the return address to blame if the free is refused.

use crate::glue;
use crate::heap::{heap, with_cache, with_heap};
use crate::platform::{pointer, Cache, Owner};
use core::ffi::c_ulong;
use core::ptr::{self, NonNull};
use ironheap_base::Address;
use ironheap_slab::{Heap, Platform};

/// The highest of the values that `kfree` ignores.
const ZERO_SIZE_PTR: Address = Address(16);

#[inline(always)]
pub(crate) fn free<P: Platform>(
    heap: &Heap<P>,
    object: Address,
    expected: Option<&ironheap_slab::Cache<P>>,
    caller: c_ulong,
) where
    P::Owner: Into<Owner>,
{
    if heap.free(object, expected).is_err() {
        let owner = expected.and_then(|cache| cache.owner());
        refused(object, owner.map(|&owner| owner.into()), caller);
    }
}

#[inline(always)]
fn refused(object: Address, expected: Option<Owner>, caller: c_ulong) {
    let owner = expected.map_or(ptr::null_mut(), Owner::as_ptr);
    // SAFETY: It takes any address, and a valid cache or none.
    unsafe { glue::kfree_refused(pointer(object), caller, owner) }
}

#[no_mangle]
extern "C" fn ironheap_free(object: Address, caller: c_ulong) {
    free(heap(), object, None, caller)
}

#[no_mangle]
extern "C" fn ironheap_free_to(cache: &Cache, object: Address, caller: c_ulong) {
    free(heap(), object, Some(cache), caller)
}

/// A free that reports nothing, and says whether it was valid.
#[cfg(CONFIG_KASAN)]
#[no_mangle]
extern "C" fn ironheap_try_free(expected: Option<Owner>, object: Address) -> bool {
    let freed = heap().free(object, expected.map(Owner::plain_cache));
    freed.is_ok() || crate::debug::ironheap_free_debugged(expected, object)
}

/// Says whether `object` was dead. KASAN excludes the scan.
#[cfg(CONFIG_KASAN)]
#[no_mangle]
extern "C" fn ironheap_revive(object: Address) -> bool {
    heap().revive_at(object).is_ok()
}

/// Without a cache, the objects may be anything that `kfree` takes.
///
/// # Safety
///
/// `objects` points to `count` pointers, and is not in one of those objects.
#[no_mangle]
unsafe extern "C" fn ironheap_free_bulk(
    owner: Option<Owner>,
    count: usize,
    objects: *const Address,
    caller: c_ulong,
) {
    if count == 0 {
        return;
    }
    // SAFETY: The caller vouches for the array.
    let objects = unsafe { core::slice::from_raw_parts(objects, count) };
    match owner {
        Some(owner) => with_cache!(owner, |heap, cache| {
            heap.free_bulk(cache, objects, |object| {
                refused(object, Some(owner), caller)
            })
        }),
        None => objects
            .iter()
            .filter(|&&object| object > ZERO_SIZE_PTR)
            .for_each(|&object| with_heap!(|heap| free(heap, object, None, caller))),
    }
}

/// # Safety
///
/// `place` came from `ironheap_alloc_metadata`, and is not used again.
#[no_mangle]
unsafe extern "C" fn ironheap_release_metadata(place: NonNull<u8>) {
    // SAFETY: The caller vouches for it.
    unsafe { heap().free_metadata(place) }
}
