// SPDX-License-Identifier: GPL-2.0

//! A box frees only to the cache that it came from.

use core::ptr::NonNull;
use kernel::ironheap::{Cache, CacheBox};

/// Frees by hand.
pub fn free_elsewhere(object: NonNull<u64>, other: &Cache<u64>) {
    other.free(object); //~ ERROR E0624
}

/// Gives the box another cache.
pub fn swap_cache<'a>(object: &mut CacheBox<u64, &'a Cache<u64>>, other: &'a Cache<u64>) {
    object.room.cache = other; //~ ERROR E0616
}
