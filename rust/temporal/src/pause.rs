// SPDX-License-Identifier: GPL-2.0

//! The pause that ends a scan: all CPUs stop, and read what has been written since the last round.
//!
//! Each gives up when the time is over, wherever the others are. What has been done by then counts
//! as part of the next round.

use crate::harvest::Harvest;
use crate::raw::ram::Ram;
use crate::raw::roots::Roots;
use crate::reader::Reader;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// How a pause has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// At one moment, every pointer had been found.
    Done,
    /// A CPU kept its interrupts off for too long.
    NotAllStopped,
    /// There was too much to read.
    OutOfTime,
}

/// The steps that all CPUs must have taken before any takes the next.
const STOPPED: usize = 0;
const HARVESTED: usize = 1;
const READ: usize = 2;

/// What the CPUs share.
#[derive(Default)]
pub(crate) struct Pause {
    allowed_ns: u64,
    /// How many CPUs have taken each step.
    steps: [AtomicUsize; 3],
    /// Set before any CPU goes on that has not seen all take the last step.
    is_given_up: AtomicBool,
    ending: AtomicUsize,
    next_stripe: AtomicUsize,
    pub(crate) longest_ns: AtomicU64,
    pub(crate) bytes: AtomicUsize,
}

impl Pause {
    pub(crate) fn new(allowed_ns: u64) -> Self {
        Self {
            allowed_ns,
            ..Self::default()
        }
    }

    pub(crate) fn ending(&self) -> Ending {
        match self.ending.load(SeqCst) {
            0 => Ending::NotAllStopped,
            READ => Ending::Done,
            _ => Ending::OutOfTime,
        }
    }

    /// One CPU's part.
    pub(crate) fn take_part<M: Ram, R: Roots>(
        &self,
        cpus: usize,
        harvest: &Harvest<'_, M>,
        mut reader: Reader<'_, M, R>,
    ) {
        let arrival = M::now();
        let within = |ns| !self.is_given_up.load(SeqCst) && M::now().saturating_sub(arrival) < ns;
        let has_time = || within(self.allowed_ns);

        let number = self.steps[STOPPED].fetch_add(1, SeqCst);
        let is_done = self.await_all::<M>(STOPPED, cpus, &|| within(self.allowed_ns / 2))
            && self.reach(HARVESTED)
            && self.harvest(harvest, &has_time)
            && self.pass::<M>(HARVESTED, cpus, &has_time)
            && reader.read_pending(number, &mut |_| has_time())
            && self.pass::<M>(READ, cpus, &has_time)
            && self.reach(READ);
        if !is_done {
            self.is_given_up.store(true, SeqCst);
        }
        self.bytes.fetch_add(reader.bytes, Relaxed);
        (self.longest_ns).fetch_max(M::now().saturating_sub(arrival), Relaxed);
    }

    fn reach(&self, step: usize) -> bool {
        if self.ending.load(SeqCst) < step {
            self.ending.fetch_max(step, SeqCst);
        }
        true
    }

    fn harvest<M: Ram>(&self, harvest: &Harvest<'_, M>, has_time: &dyn Fn() -> bool) -> bool {
        loop {
            let stripe = self.next_stripe.fetch_add(1, Relaxed);
            if stripe >= harvest.stripes {
                return true;
            }
            if !harvest.do_stripe(stripe, has_time) {
                return false;
            }
        }
    }

    fn pass<M: Ram>(&self, step: usize, cpus: usize, has_time: &dyn Fn() -> bool) -> bool {
        self.steps[step % 3].fetch_add(1, SeqCst);
        self.await_all::<M>(step, cpus, has_time)
    }

    /// A CPU that has taken a step may since have given up, and be running. So the count means
    /// something only if nobody has done that by the time that it is full.
    fn await_all<M: Ram>(&self, step: usize, cpus: usize, has_time: &dyn Fn() -> bool) -> bool {
        while self.steps[step % 3].load(SeqCst) < cpus {
            if !has_time() {
                return false;
            }
            M::relax();
        }
        !self.is_given_up.load(SeqCst)
    }
}
