// SPDX-License-Identifier: GPL-2.0

//! A hidden object is read only through the gate.

use kernel::ironheap::{Hidden, ProtectedBox, ProtectedCache};

/// Dereferences the box.
pub fn read(key: ProtectedBox<u32, Hidden, &ProtectedCache<u32, Hidden>>) -> u32 {
    *key //~ ERROR E0614
}
