// SPDX-License-Identifier: GPL-2.0

//! What can be written through a shared reference cannot be made to take a shorter borrow.

use kernel::ironheap::rcu::{RcuCell, RcuCounted};
use kernel::ironheap::{Cache, LockedPayload, StaticCache};
use kernel::sync::Mutex;

type Items<'a> = LockedPayload<&'a u8, Mutex<()>>;
type Cell<'a> = RcuCell<u8, &'a Cache<RcuCounted<u8>>>;

/// Its items would outlive what they borrow.
pub fn of_items<'a>(items: &'a Items<'static>) -> &'a Items<'a> {
    items //~ ERROR lifetime may not live long enough
}

/// Its share would outlive the cache.
pub fn of_cell<'a>(cell: &'a Cell<'static>) -> &'a Cell<'a> {
    cell //~ ERROR lifetime may not live long enough
}

/// A cache is for one type.
pub fn of_cache<'a>(cache: &'a StaticCache<&'static u8>) -> &'a StaticCache<&'a u8> {
    cache //~ ERROR lifetime may not live long enough
}
