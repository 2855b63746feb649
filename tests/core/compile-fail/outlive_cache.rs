// SPDX-License-Identifier: GPL-2.0

//! A box cannot outlive its cache.

use kernel::ironheap::{Cache, CacheBox};
use kernel::prelude::*;

/// Destroys the cache first.
pub fn destroy_first(cache: Cache<u64>) -> Result<u64> {
    let object = CacheBox::new(&cache, 1, GFP_KERNEL)?;
    drop(cache); //~ ERROR E0505
    Ok(*object)
}

/// Lets the box escape.
pub fn escape(cache: Cache<u64>) -> Result<CacheBox<u64, &'static Cache<u64>>> {
    Ok(CacheBox::new(&cache, 1, GFP_KERNEL)?) //~ ERROR E0515
}
