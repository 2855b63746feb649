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
        let owner = expected
            .and_then(Cache::owner)
            .map_or(ptr::null_mut(), |owner| owner.as_ptr());
        // SAFETY: It takes any address, and a valid cache or none.
        unsafe { glue::kfree_refused(pointer(object), caller, owner) }
    }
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
/// `objects` points to `count` pointers.
#[no_mangle]
unsafe extern "C" fn ironheap_free_bulk(
    cache: Option<&Cache>,
    count: usize,
    objects: *const Address,
    caller: c_ulong,
) {
    // SAFETY: The caller vouches for the array.
    let objects = (0..count).map(|index| unsafe { objects.add(index).read() });
    match cache {
        Some(cache) => objects.for_each(|object| free(object, Some(cache), caller)),
        None => objects
            .filter(|&object| object > ZERO_SIZE_PTR)
            .for_each(|object| ironheap_free(object, caller)),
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
