// SPDX-License-Identifier: GPL-2.0

//! Lets the last share of a cache go where nothing may sleep.

use kernel::ironheap::rcu::{self, RcuArc};
use kernel::ironheap::{Cache, CacheBox};
use kernel::prelude::*;
use kernel::str::CStr;
use kernel::sync::{new_spinlock, Arc};
use kernel::{c_str, stack_pin_init};

module! {
    type: Dropper,
    name: "dropper",
    description: "Drops typed caches in atomic context",
    license: "GPL",
}

type LastBox = CacheBox<u64, Arc<Cache<u64>>>;

fn last_box(name: &CStr) -> Result<LastBox> {
    let cache = Arc::new(Cache::new(name)?, GFP_KERNEL)?;
    Ok(CacheBox::new(cache, 7, GFP_KERNEL)?)
}

struct Dropper {
    _until_unloaded: LastBox,
}

impl kernel::Module for Dropper {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        stack_pin_init!(let locked = new_spinlock!(Some(last_box(c_str!("dropper"))?)));
        *locked.lock() = None;

        // Each has the name of the one before, which must be gone by then.
        let cache = Arc::new(Cache::new(c_str!("dropper"))?, GFP_KERNEL)?;
        drop(RcuArc::new(cache, 7, GFP_KERNEL)?);
        rcu::barrier();

        Ok(Self {
            _until_unloaded: last_box(c_str!("dropper"))?,
        })
    }
}
