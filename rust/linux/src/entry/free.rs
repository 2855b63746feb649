// SPDX-License-Identifier: GPL-2.0

//! Freeing. `caller` is the return address to blame if the free is refused.

use crate::glue;
use crate::heap::heap;
use crate::platform::{pointer, Cache};
use core::ffi::c_ulong;
use core::ptr::{self, NonNull};
use ironheap_base::Address;

/// The highest of the values that `kfree` ignores.
const ZERO_SIZE_PTR: Address = Address(16);

#[inline(always)]
fn free(object: Address, expected: Option<&Cache>, caller: c_ulong) {
    if heap().free(object, expected).is_err() {
        refused(object, expected, caller);
    }
}

#[inline(always)]
fn refused(object: Address, expected: Option<&Cache>, caller: c_ulong) {
    let owner = expected
        .and_then(Cache::owner)
        .map_or(ptr::null_mut(), |owner| owner.as_ptr());
    // SAFETY: It takes any address, and a valid cache or none.
    unsafe { glue::kfree_refused(pointer(object), caller, owner) }
}

#[no_mangle]
extern "C" fn ironheap_free(object: Address, caller: c_ulong) {
    free(object, None, caller)
}

#[no_mangle]
extern "C" fn ironheap_free_to(cache: &Cache, object: Address, caller: c_ulong) {
    free(object, Some(cache), caller)
}

/// Without a cache, the objects may be anything that `kfree` takes.
///
/// # Safety
///
/// `objects` points to `count` pointers, and is not in one of those objects.
#[no_mangle]
unsafe extern "C" fn ironheap_free_bulk(
    cache: Option<&Cache>,
    count: usize,
    objects: *const Address,
    caller: c_ulong,
) {
    if count == 0 {
        return;
    }
    // SAFETY: The caller vouches for the array.
    let objects = unsafe { core::slice::from_raw_parts(objects, count) };
    match cache {
        Some(cache) => heap().free_bulk(cache, objects, |object| {
            refused(object, Some(cache), caller)
        }),
        None => objects
            .iter()
            .filter(|&&object| object > ZERO_SIZE_PTR)
            .for_each(|&object| ironheap_free(object, caller)),
    }
}

/// # Safety
///
/// `place` came from `ironheap_alloc_metadata`, and is not used again.
#[no_mangle]
unsafe extern "C" fn ironheap_free_metadata(place: NonNull<u8>) {
    // SAFETY: The caller vouches for it.
    unsafe { heap().free_metadata(place) }
}
