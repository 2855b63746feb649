// SPDX-License-Identifier: GPL-2.0

//! Fails its `init` as soon as its device has been opened.

#![forbid(unsafe_code)]

use kernel::c_str;
use kernel::ironheap::misc::{Driver, FileOperations, Registration};
use kernel::ironheap::rcu::{RcuArc, RcuArcBorrow, RcuCounted};
use kernel::ironheap::{CacheOptions, StaticCache};
use kernel::prelude::*;
use kernel::sync::{new_condvar, new_mutex, Arc, CondVar, Mutex};
use kernel::time::msecs_to_jiffies;
use kernel::uaccess::UserSliceWriter;

module! {
    type: Quitter,
    name: "quitter",
    description: "Fails to load while a file is open",
    license: "GPL",
}

const PATIENCE_MS: u32 = 30_000;

static OPERATIONS: FileOperations<Door> = FileOperations::new(&THIS_MODULE);
static VISITS: StaticCache<RcuCounted<Visit>> =
    StaticCache::new(c_str!("quitter_visit"), CacheOptions::new());

struct Visit;

impl Drop for Visit {
    fn drop(&mut self) {
        pr_info!("finished\n");
    }
}

#[pin_data]
struct Bell {
    #[pin]
    has_rung: Mutex<bool>,
    #[pin]
    rung: CondVar,
}

struct Door(Arc<Bell>);

impl Driver for Door {
    type File = RcuArc<Visit>;

    fn open(&self) -> Result<RcuArc<Visit>> {
        let visit = RcuArc::new(VISITS.get()?, Visit, GFP_KERNEL)?;
        *self.0.has_rung.lock() = true;
        self.0.rung.notify_all();
        Ok(visit)
    }

    fn read(_visit: RcuArcBorrow<'_, Visit>, to: &mut UserSliceWriter) -> Result {
        to.write_slice(b"here\n")
    }
}

struct Quitter;

impl kernel::Module for Quitter {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let init = pin_init!(Bell {
            has_rung <- new_mutex!(false),
            rung <- new_condvar!(),
        });
        let bell = Arc::pin_init(init, GFP_KERNEL)?;
        let _device = Registration::new(c_str!("quitter"), &OPERATIONS, Door(bell.clone()))?;

        let mut has_rung = bell.has_rung.lock();
        if !*has_rung {
            let patience = msecs_to_jiffies(PATIENCE_MS);
            let _ = bell
                .rung
                .wait_interruptible_timeout(&mut has_rung, patience);
        }
        Err(EIO)
    }
}
