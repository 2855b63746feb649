// SPDX-License-Identifier: GPL-2.0

//! A box cannot be freed twice, nor used once it is freed.

use kernel::ironheap::{Cache, CacheBox};

/// Frees twice.
pub fn free_twice(object: CacheBox<u64, &Cache<u64>>) {
    drop(object);
    drop(object); //~ ERROR E0382
}

/// Reads through a reference that is older than the free.
pub fn use_after_free(object: CacheBox<u64, &Cache<u64>>) -> u64 {
    let value = &*object;
    drop(object); //~ ERROR E0505
    *value
}
