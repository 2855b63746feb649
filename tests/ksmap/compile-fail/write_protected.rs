// SPDX-License-Identifier: GPL-2.0

//! A protected object is written only through the gate.

use kernel::ironheap::{ProtectedBox, ProtectedCache, ReadOnly};

/// Assigns to the object.
pub fn assign(mut limit: ProtectedBox<u32, ReadOnly, &ProtectedCache<u32>>) {
    limit.set(1);
    *limit = 2; //~ ERROR E0594
}
