// SPDX-License-Identifier: GPL-2.0

//! A value cannot be used once its entry may have been freed.

use kernel::ironheap::list::List;

/// Frees the entry first.
pub fn read_after_pop(list: &mut List<u32>) -> Option<u32> {
    let first = list.front()?;
    drop(list.pop_front()); //~ ERROR E0502
    Some(*first)
}
