// SPDX-License-Identifier: GPL-2.0

//! The collector's work: rotations and scans, when they are due or asked for.

use crate::pacer::{Pacer, Worker};
use crate::queue::Job;
use crate::raw::ram::Ram;
use crate::raw::roots::{DeadSlabs, Roots};
use crate::rotation::Collector;
use crate::scan::scan;
use core::sync::atomic::Ordering::Relaxed;

/// Joins the collector to the heaps. Its methods sleep.
pub struct Driver<'a, M: Ram, W, R> {
    /// The right to rotate and to scan.
    pub collector: &'a mut Collector<M>,
    /// The accounts.
    pub pacer: &'a Pacer<W>,
    /// The heaps.
    pub roots: &'a R,
    /// For the records of blocked aliases. It must not need the OOM killer, which may be waiting
    /// for the scan.
    pub request: M::Request,
}

impl<M: Ram, W: Worker, R: Roots> Driver<'_, M, W, R> {
    /// Does the pending jobs, as one run. If a rotation is due again by then, that becomes a job.
    pub fn serve_queue(&mut self) {
        let Pacer { budget, queue, .. } = self.pacer;
        let Some((job, run)) = queue.begin_run() else {
            return;
        };
        if self.is_scan_due(job) {
            self.scan();
        }
        let drains = job != Job::Routine && budget.quarantined() != 0;
        if drains || budget.is_rotation_due() {
            self.rotate();
        }
        if budget.is_rotation_due() {
            queue.add(Job::Routine);
        }
        queue.end_run(run);
    }

    /// Empties the quarantine.
    pub fn rotate(&mut self) {
        let released = self.collector.rotate(DeadSlabs::take(self.roots));
        let counters = &self.pacer.counters;
        self.pacer.budget.release(released);
        counters.released_bytes.fetch_add(released, Relaxed);
        counters.rotations.fetch_add(1, Relaxed);
    }

    /// Scans. A rotation comes first, so that the scan can clean what was in the quarantine.
    pub fn scan(&mut self) {
        let pacer = self.pacer;
        self.rotate();
        pacer.is_scan_wanted.store(false, Relaxed);
        let cond_resched = || pacer.worker.cond_resched();
        let outcome = scan(self.collector, self.roots, self.request, &cond_resched);
        let tables = self.collector.windows.table_bytes();
        pacer.budget.scanned(pacer.worker.dead_bytes(), tables);

        let counters = &pacer.counters;
        counters.scans.fetch_add(1, Relaxed);
        counters.blocked_pages.store(outcome.blocked_pages, Relaxed);
        counters.last_scan_bytes.store(outcome.bytes, Relaxed);
        counters.last_pause_ns.store(outcome.pause_ns, Relaxed);
        (counters.longest_pause_ns).fetch_max(outcome.pause_ns, Relaxed);
    }

    fn is_scan_due(&self, job: Job) -> bool {
        let Pacer { budget, worker, .. } = self.pacer;
        let tables = self.collector.windows.table_bytes();
        self.collector.is_running_out()
            || self.pacer.is_scan_wanted.load(Relaxed)
            || budget.is_scan_awaited()
            || budget.is_scan_due(worker.dead_bytes(), tables, job == Job::AvertOom)
    }
}
