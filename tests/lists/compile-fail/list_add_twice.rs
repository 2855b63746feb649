// SPDX-License-Identifier: GPL-2.0

//! An entry is on one list at most.

use kernel::ironheap::list::{Entry, List};

/// Adds the entry again.
pub fn add_twice(list: &mut List<u32>, entry: Entry<u32>) {
    list.push_back(entry);
    list.push_front(entry); //~ ERROR E0382
}
