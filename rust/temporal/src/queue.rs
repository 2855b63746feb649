// SPDX-License-Identifier: GPL-2.0

//! The jobs that wait for the collector's thread.

use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// What the thread can be asked for. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Whatever is due.
    Routine,
    /// That, and emptying the quarantine.
    Reclaim,
    /// That, and a scan if it may gain even a little.
    AvertOom,
}

impl Job {
    const MOST_URGENT_FIRST: [Self; 3] = [Self::AvertOom, Self::Reclaim, Self::Routine];

    #[inline(always)]
    fn bit(self) -> usize {
        1 << self as usize
    }
}

const ONE_RUN: usize = 1 << Job::MOST_URGENT_FIRST.len();
const JOBS: usize = ONE_RUN - 1;

/// Names a *run*, in which the thread does all jobs that were pending as it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ticket(pub usize);

/// Any task or interrupt adds jobs, and one thread takes them.
pub struct Queue {
    /// A bit for each pending job, and above those the number of runs that have begun. As they
    /// share a word, whoever adds a job learns which run will take it.
    pending: AtomicUsize,
    /// The ticket of the last run that has ended.
    ended: AtomicUsize,
}

impl Queue {
    /// With no job.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self {
            pending: AtomicUsize::new(0),
            ended: AtomicUsize::new(0),
        }
    }

    /// Adds `job`, and says whether it was not pending yet.
    #[inline]
    pub fn add(&self, job: Job) -> bool {
        self.pending.fetch_or(job.bit(), SeqCst) & job.bit() == 0
    }

    /// Adds `job`, and names the run that will do it.
    pub fn add_for_ticket(&self, job: Job) -> Ticket {
        next_run(self.pending.fetch_or(job.bit(), SeqCst))
    }

    /// Whether there is a job for the thread.
    pub fn has_pending(&self) -> bool {
        self.pending.load(SeqCst) & JOBS != 0
    }

    /// Begins a run if any job is pending, and returns the most urgent.
    pub fn begin_run(&self) -> Option<(Job, Ticket)> {
        let take_all = |word| (word & JOBS != 0).then_some(next_run(word).0);
        let word = self.pending.fetch_update(SeqCst, SeqCst, take_all).ok()?;
        let mut jobs = Job::MOST_URGENT_FIRST.into_iter();
        Some((jobs.find(|job| word & job.bit() != 0)?, next_run(word)))
    }

    /// Ends the run.
    pub fn end_run(&self, run: Ticket) {
        self.ended.store(run.0, SeqCst);
    }

    /// Whether that run or a later one has ended.
    pub fn has_ended(&self, run: Ticket) -> bool {
        self.ended.load(SeqCst).wrapping_sub(run.0) as isize >= 0
    }
}

fn next_run(pending: usize) -> Ticket {
    Ticket((pending & !JOBS).wrapping_add(ONE_RUN))
}
