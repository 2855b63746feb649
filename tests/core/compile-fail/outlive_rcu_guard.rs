// SPDX-License-Identifier: GPL-2.0

//! What is read under RCU lasts only as long as the read section, and cannot be changed.

use kernel::ironheap::rcu::{self, RcuArc, RcuCell};

/// Ends the section first.
pub fn read_late(cell: &RcuCell<u32>) -> Option<u32> {
    let guard = rcu::read_lock();
    let value = cell.read(&guard)?;
    drop(guard); //~ ERROR E0505
    Some(*value)
}

/// Writes what others may be reading.
pub fn write_shared(mut share: RcuArc<u32>) {
    share = share.clone();
    *share = 1; //~ ERROR E0594
}
