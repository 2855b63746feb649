// SPDX-License-Identifier: GPL-2.0

//! The region for user copies in a counted object must say which type its offsets count from.

use kernel::ironheap::{CacheOptions, Counted};

/// Might mean the count, or the value.
pub fn unnamed() -> CacheOptions<Counted<[u8; 8]>> {
    CacheOptions::new().usercopy(0..4) //~ ERROR E0283
}
