// SPDX-License-Identifier: GPL-2.0

//! Readers see only objects that wait for them, and a callback only those that may go to it.

use kernel::ironheap::rcu::{self, RcuArc, RcuCell, RcuCounted};
use kernel::ironheap::{CacheArc, CacheBox};
use kernel::prelude::*;

fn send(_: impl Send) {}

/// Publishes an object that is freed at once.
pub fn publish(cell: &RcuCell<u32>, share: CacheArc<u32>) {
    cell.replace(Some(share)); //~ ERROR E0308
}

/// Has a callback drop what must stay with its task.
pub fn defer_pointer(unique: Pin<CacheBox<RcuCounted<*const u8>>>) -> RcuArc<*const u8> {
    unique.into() //~ ERROR E0277
}

/// Ends a read section in another task.
pub fn send_guard() {
    send(rcu::read_lock()); //~ ERROR E0277
}
