// SPDX-License-Identifier: GPL-2.0

//! A box goes to another task only if its value may.

use kernel::ironheap::{Cache, CacheBox};

fn send(_: impl Send) {}

/// Sends what must stay.
pub fn send_pointer(object: CacheBox<*const u8, &Cache<*const u8>>) {
    send(object); //~ ERROR E0277
}
