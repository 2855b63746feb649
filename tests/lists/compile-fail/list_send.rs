// SPDX-License-Identifier: GPL-2.0

//! A list goes to another task only if its values may.

use kernel::ironheap::list::List;

fn send(_: impl Send) {}

/// Sends what must stay.
pub fn send_pointers(list: List<*const u8>) {
    send(list); //~ ERROR E0277
}
