// SPDX-License-Identifier: GPL-2.0

//! A rarely written value lends no reference, as a write would change what it points to.

use kernel::ironheap::Rare;

/// Borrows the value.
pub fn borrow(limit: &Rare<u32>) -> u32 {
    limit.set(limit.get() + 1);
    **limit //~ ERROR E0614
}
