// SPDX-License-Identifier: GPL-2.0

//! Leaves a relay of RCU callbacks and work running as it exits, each of which starts the next.

#![forbid(unsafe_code)]

use kernel::c_str;
use kernel::ironheap::rcu::{RcuArc, RcuCounted};
use kernel::ironheap::{CacheBox, CacheOptions, StaticCache, StaticQueue};
use kernel::prelude::*;
use kernel::workqueue::{impl_has_work, new_work, Work, WorkItem};

module! {
    type: Relay,
    name: "relay",
    description: "Defers more and more as it is unloaded",
    license: "GPL",
}

const LAPS: u32 = 3;

static BATONS: StaticCache<RcuCounted<Baton>> =
    StaticCache::new(c_str!("relay_baton"), CacheOptions::new());
static RUNNERS: StaticCache<Runner> = StaticCache::new(c_str!("relay_runner"), CacheOptions::new());
static QUEUE: StaticQueue = StaticQueue::new(c_str!("relay"));

/// It is dropped in an RCU callback, and then queues its runner.
struct Baton(Option<Pin<CacheBox<Runner>>>);

impl Drop for Baton {
    fn drop(&mut self) {
        if let (Ok(queue), Some(runner)) = (QUEUE.get(), self.0.take()) {
            queue.enqueue(runner);
        }
    }
}

#[pin_data]
struct Runner {
    lap: u32,
    #[pin]
    work: Work<Self>,
}

impl_has_work! { impl HasWork<Self> for Runner { self.work } }

impl WorkItem for Runner {
    type Pointer = Pin<CacheBox<Self>>;

    fn run(this: Self::Pointer) {
        match this.lap {
            LAPS => pr_info!("finished\n"),
            lap => drop(baton_for(lap + 1)),
        }
    }
}

fn baton_for(lap: u32) -> Result<RcuArc<Baton>> {
    let init = try_pin_init!(Runner { lap, work <- new_work!() });
    let runner = CacheBox::pin_init(RUNNERS.get()?, init, GFP_KERNEL)?;
    Ok(RcuArc::new(BATONS.get()?, Baton(Some(runner)), GFP_KERNEL)?)
}

struct Relay {
    _until_unloaded: RcuArc<Baton>,
}

impl kernel::Module for Relay {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        // A callback could not make it.
        QUEUE.get()?;
        Ok(Self {
            _until_unloaded: baton_for(1)?,
        })
    }
}
