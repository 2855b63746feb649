// SPDX-License-Identifier: GPL-2.0

//! Who wakes the collector, and who waits for it.
//!
//! Allocations and reclaim wait only for a while, as the collector may be waiting for them.

use crate::budget::Budget;
use crate::queue::{Job, Queue, Ticket};
use crate::raw::blocks::Supply;
use crate::raw::machine::Machine;
use crate::retry::first_with_alias;
use crate::statistics::{Counters, Statistic};
use crate::windows::{NoAlias, Windows};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use ironheap_base::{Block, Effort, PAGE_SIZE};

const PATIENCE_MS: u32 = 100;
const OOM_PATIENCE_MS: u32 = 5000;

/// The thread that calls [`crate::Driver::serve_queue`], and the system that it runs in.
pub trait Worker {
    /// Has the thread look at the queue soon, if it exists. It can be called in any context.
    fn wake(&self);

    /// False while there is no thread, and for the task that is rotating or scanning.
    fn can_be_awaited(&self) -> bool;

    /// Wakes the thread, and sleeps until [`Queue::has_ended`] or for so long.
    fn wait_for(&self, run: Ticket, milliseconds: u32);

    /// Lets other tasks run. The caller may sleep.
    fn cond_resched(&self);

    /// The sum of what the heaps have passed to [`ironheap_slab::Platform::count_dead`].
    fn dead_bytes(&self) -> usize;
}

/// What the caller of an allocation allows.
#[derive(Clone, Copy, Debug)]
pub struct Allowed {
    /// To sleep.
    pub sleep: bool,
    /// To return nothing.
    pub failure: bool,
}

/// What the collector shares with allocations, frees and reclaim.
pub struct Pacer<W> {
    pub(crate) worker: W,
    pub(crate) budget: Budget,
    pub(crate) queue: Queue,
    /// A block has found no clean alias.
    pub(crate) is_scan_wanted: AtomicBool,
    pub(crate) counters: Counters,
}

impl<W: Worker> Pacer<W> {
    /// Its budget has yet to be scaled.
    pub const fn new(worker: W) -> Self {
        Self {
            worker,
            budget: Budget::new(),
            queue: Queue::new(),
            is_scan_wanted: AtomicBool::new(false),
            counters: Counters::new(),
        }
    }

    /// How much memory may wait.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// The thread's jobs.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Gets a block of `order` from `supply`, at a clean alias. `for_tables` gives the request for
    /// any page table that this takes.
    #[inline(always)]
    pub fn alloc<M: Machine>(
        &self,
        windows: &Windows<M>,
        supply: Supply<impl FnMut(Effort) -> Option<Block>, impl FnMut(Block)>,
        order: u8,
        effort: Effort,
        allowed: Allowed,
        for_tables: impl Fn(Effort) -> M::Request,
    ) -> Option<Block> {
        self.throttle(windows, order, allowed.sleep);
        first_with_alias(supply, effort, allowed.failure, |frames, effort| {
            let alias = windows.map(frames, for_tables(effort));
            if alias == Err(NoAlias::AllUsed) {
                self.want_scan();
            }
            alias
        })
    }

    /// Precedes each new slab, and keeps whoever can sleep from outrunning the collector.
    #[inline(always)]
    pub fn throttle<M: Machine>(&self, windows: &Windows<M>, order: u8, may_sleep: bool) {
        if self.budget.map(PAGE_SIZE.wrapping_shl(order.into())) {
            self.await_scan_if_due(windows);
        }
        if self.budget.is_overdrawn() && may_sleep {
            self.request_and_wait(Job::Routine, PATIENCE_MS);
        }
    }

    /// Counts a slab into the quarantine. It does not sleep.
    #[inline(always)]
    pub fn count_quarantined(&self, bytes: usize) {
        if self.budget.quarantine(bytes) {
            self.wake();
        }
    }

    /// How many pages [`Pacer::reclaim`] would free, if they are worth a rotation.
    pub fn reclaimable_pages(&self) -> usize {
        self.pages_if_worthwhile(self.budget.quarantined())
    }

    /// Has the quarantine emptied. It sleeps.
    pub fn reclaim(&self) {
        self.request_and_wait(Job::Reclaim, PATIENCE_MS);
    }

    /// The last resort before a task is killed. Returns how many pages it has freed, or 0 for so
    /// few that a trickle of frees could keep the OOM killer from ever acting.
    pub fn avert_oom(&self) -> usize {
        let released = || self.counters.released_bytes.load(Relaxed);
        let before = released();
        self.request_and_wait(Job::AvertOom, OOM_PATIENCE_MS);
        self.pages_if_worthwhile(released().wrapping_sub(before))
    }

    /// The value of `statistic`. There are no `windows` while the layer is off.
    pub fn statistic<M: Machine>(
        &self,
        statistic: Statistic,
        windows: Option<&Windows<M>>,
    ) -> usize {
        let counters = &self.counters;
        match statistic {
            Statistic::QuarantineBytes => self.budget.quarantined(),
            Statistic::QuarantineLimit => self.budget.limit(),
            Statistic::DeadBytes => self.worker.dead_bytes(),
            Statistic::TableBytes => windows.map_or(0, Windows::table_bytes),
            Statistic::Rotations => counters.rotations.load(Relaxed),
            Statistic::ReleasedBytes => counters.released_bytes.load(Relaxed),
            Statistic::Scans => counters.scans.load(Relaxed),
            Statistic::BlockedPages => counters.blocked_pages.load(Relaxed),
            Statistic::LongestPauseNs => counters.longest_pause_ns.load(Relaxed),
            Statistic::LastPauseNs => counters.last_pause_ns.load(Relaxed),
            Statistic::LastScanBytes => counters.last_scan_bytes.load(Relaxed),
        }
    }

    fn pages_if_worthwhile(&self, bytes: usize) -> usize {
        match bytes >= self.budget.limit() / 8 {
            true => bytes / PAGE_SIZE,
            false => 0,
        }
    }

    #[cold]
    fn wake(&self) {
        if self.queue.add(Job::Routine) {
            self.worker.wake();
        }
    }

    #[cold]
    fn want_scan(&self) {
        self.is_scan_wanted.store(true, Relaxed);
        self.wake();
    }

    #[cold]
    fn await_scan_if_due<M: Machine>(&self, windows: &Windows<M>) {
        if (self.budget).is_scan_due(self.worker.dead_bytes(), windows.table_bytes(), false) {
            self.budget.await_scan();
            self.wake();
        }
    }

    #[cold]
    fn request_and_wait(&self, job: Job, milliseconds: u32) {
        if self.worker.can_be_awaited() {
            (self.worker).wait_for(self.queue.add_for_ticket(job), milliseconds);
        }
    }
}
