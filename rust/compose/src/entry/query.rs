// SPDX-License-Identifier: GPL-2.0

//! Questions about an address, and about the heap.

use crate::heap::{heap, with_cache, with_heap, with_heap_at};
use crate::platform::{Linux, Owner};
use core::ffi::{c_long, c_uint, c_ulong};
use ironheap_base::{Address, Cpus};

/// Zero for anything but the start of a live object.
#[no_mangle]
extern "C" fn ironheap_usable_size(object: Address) -> usize {
    with_heap!(|heap| heap.usable_size(object)).unwrap_or(0)
}

/// Null if the address is in no slot.
#[no_mangle]
extern "C" fn ironheap_slot_start(address: Address) -> Address {
    let pin = Linux::pin();
    with_heap!(|heap| heap
        .locate(address, &pin)
        .map_or(Address(0), |slot| slot.address()))
}

/// Zero if the address is in no slot, so that it can always index the slab's extension.
#[no_mangle]
extern "C" fn ironheap_slot_number(address: Address) -> c_uint {
    let pin = Linux::pin();
    with_heap!(|heap| heap
        .locate(address, &pin)
        .map_or(0, |slot| slot.index() as c_uint))
}

/// `struct ironheap_extension`.
#[repr(C)]
struct Extension {
    place: Address,
    node: c_long,
}

/// The slot's part of its slab's extension, of `bytes` for each slot, or null if there is none.
#[no_mangle]
extern "C" fn ironheap_extension_of(address: Address, bytes: usize) -> Extension {
    let pin = Linux::pin();
    let found = with_heap_at!(address, |heap| heap.locate(address, &pin).and_then(
        |slot| {
            let array = Address(slot.extension()?.as_ptr() as usize);
            Some((
                array.plus(slot.index().wrapping_mul(bytes)),
                slot.node().0.into(),
            ))
        }
    ));
    let (place, node) = found.unwrap_or((Address(0), 0));
    Extension { place, node }
}

#[no_mangle]
extern "C" fn ironheap_allows_user_copy(address: Address, length: usize) -> bool {
    with_heap!(|heap| heap.allows_user_copy(address, length))
}

/// For an object of `cache` that is not in the heap: one of KFENCE's.
#[no_mangle]
extern "C" fn ironheap_cache_allows_user_copy(owner: Owner, offset: usize, length: usize) -> bool {
    with_cache!(owner, |_, cache| cache.allows_user_copy(offset, length))
}

#[no_mangle]
extern "C" fn ironheap_frame_limit() -> c_ulong {
    heap().frame_limit().0 as c_ulong
}

#[no_mangle]
extern "C" fn ironheap_metadata_bytes() -> c_ulong {
    let plain = heap().metadata_bytes();
    #[cfg(CONFIG_IRONHEAP_KSMAP)]
    if crate::ksmap::all_guarded() {
        return (plain + crate::ksmap::guarded_heap().metadata_bytes()) as c_ulong;
    }
    plain as c_ulong
}

/// Null if the address is in no slot, or that part has not been made.
#[no_mangle]
extern "C" fn ironheap_metadata_of(address: Address, part: ironheap_slab::Part) -> Address {
    with_heap_at!(address, |heap| heap.metadata_of(address, part)).unwrap_or(Address(0))
}
