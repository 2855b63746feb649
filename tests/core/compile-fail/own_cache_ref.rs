// SPDX-License-Identifier: GPL-2.0

//! No other type can stand for a cache, as it could name another one at the free.

use core::ops::Deref;
use kernel::ironheap::{Cache, CacheRef};

/// Could hand out a different cache each time.
pub struct Fickle(Cache<u64>);

impl Deref for Fickle {
    type Target = Cache<u64>;

    fn deref(&self) -> &Cache<u64> {
        &self.0
    }
}

impl CacheRef<u64> for Fickle {} //~ ERROR E0277
