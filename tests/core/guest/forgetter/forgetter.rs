// SPDX-License-Identifier: GPL-2.0

//! Never drops its devices, or leaves that to work which runs after its exit.

#![forbid(unsafe_code)]

use kernel::c_str;
use kernel::ironheap::misc::{Driver, FileOperations, Registration};
use kernel::ironheap::rcu::{RcuArc, RcuCounted};
use kernel::ironheap::{CacheOptions, StaticCache, StaticQueue};
use kernel::prelude::*;

module! {
    type: Forgetter,
    name: "forgetter",
    description: "Leaves its devices registered",
    license: "GPL",
}

static OPERATIONS: FileOperations<Idle> = FileOperations::new(&THIS_MODULE);
static QUEUE: StaticQueue = StaticQueue::new(c_str!("forgetter"));
static LATE: StaticCache<RcuCounted<Late>> =
    StaticCache::new(c_str!("forgetter_late"), CacheOptions::new());

struct Idle;

impl Driver for Idle {
    type File = ();

    fn open(&self) -> Result {
        Ok(())
    }
}

/// A grace period after its last share, it has work drop its device and forget another.
struct Late(Option<Registration<Idle>>);

impl Drop for Late {
    fn drop(&mut self) {
        let device = self.0.take();
        let work = move || {
            drop(device);
            core::mem::forget(Registration::new(
                c_str!("forgotten_new"),
                &OPERATIONS,
                Idle,
            ));
            pr_info!("finished\n");
        };
        if let Ok(queue) = QUEUE.get() {
            let _ = queue.try_spawn(GFP_ATOMIC, work);
        }
    }
}

struct Forgetter {
    _until_unloaded: RcuArc<Late>,
}

impl kernel::Module for Forgetter {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        // A callback could not make it.
        QUEUE.get()?;
        core::mem::forget(Registration::new(c_str!("forgotten"), &OPERATIONS, Idle)?);
        let late = Registration::new(c_str!("forgotten_late"), &OPERATIONS, Idle)?;
        Ok(Self {
            _until_unloaded: RcuArc::new(LATE.get()?, Late(Some(late)), GFP_KERNEL)?,
        })
    }
}
