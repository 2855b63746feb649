// SPDX-License-Identifier: GPL-2.0

//! A box frees only an object of its own cache.

use core::ptr::NonNull;
use kernel::ironheap::{Cache, CacheBox};

/// Gives the box another object.
pub fn swap_object(object: &mut CacheBox<u64, &Cache<u64>>, other: NonNull<u64>) {
    object.object = other; //~ ERROR E0616
}

/// Frees by hand.
pub fn free_elsewhere(object: *mut u64) {
    drop(CacheBox::<u64>::from_raw(object)); //~ ERROR E0133
}
