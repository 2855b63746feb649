// SPDX-License-Identifier: GPL-2.0

//! A box cannot be copied into a second owner.

use kernel::ironheap::{Cache, CacheBox};

/// Asks for a second owner.
pub fn two_owners(object: &CacheBox<u64, &Cache<u64>>) {
    drop(CacheBox::clone(object)); //~ ERROR E0277
}
