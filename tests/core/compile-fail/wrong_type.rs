// SPDX-License-Identifier: GPL-2.0

//! A cache holds one type.

use kernel::ironheap::{Cache, CacheBox};
use kernel::prelude::*;

/// Puts a larger value in.
pub fn overfill(cache: &Cache<u8>) {
    let _ = CacheBox::new(cache, [0u8; 64], GFP_KERNEL); //~ ERROR E0308
}
