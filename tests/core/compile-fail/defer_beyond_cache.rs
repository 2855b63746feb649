// SPDX-License-Identifier: GPL-2.0

//! An object that waits for a grace period cannot borrow its cache, which might not wait.

use kernel::ironheap::rcu::{RcuArc, RcuCounted};
use kernel::ironheap::Cache;
use kernel::prelude::*;

/// Destroys the cache before the callback runs.
pub fn destroy_first(cache: Cache<RcuCounted<u32>>) {
    let _ = RcuArc::new(&cache, 1, GFP_KERNEL); //~ ERROR E0597
}
