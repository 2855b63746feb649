// SPDX-License-Identifier: GPL-2.0

//! Who wakes the two threads, and what for. Nothing here sleeps or takes a lock.

use crate::budget::{Budget, Memory, LEAST_GAIN};
use crate::statistics::Counters;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicU8, AtomicUsize};
use ironheap_slab::Pages;

/// Scans that can wait take at most one part in this many of the time.
const LEISURE: u64 = 64;

/// The threads that rotate and scan, and what the system knows. Each method can be called in any
/// context, but for the last two.
pub trait Threads: Sync + 'static {
    /// Has [`crate::Temporal::rotate_if_due`] called soon.
    fn wake_rotator(&self);

    /// Has [`crate::Temporal::scan_if_due`] called soon.
    fn wake_scanner(&self);

    /// The machine's memory now.
    fn memory(&self) -> Memory;

    /// The sum of what the heaps have passed to [`ironheap_slab::Platform::count_dead`].
    fn dead_bytes(&self) -> usize;

    /// The memory that freed outsiders take.
    fn outsider_bytes(&self) -> usize;

    /// Calls [`crate::Temporal::rotate`], to release all pages. It sleeps.
    fn drain(&self);

    /// Runs `work` while no rotation is under way. It sleeps.
    fn between_rotations(&self, work: &mut dyn FnMut());
}

/// Why someone wants a scan, beside the budgets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// As soon as such scans have taken no more than their share of the time.
    AtLeisure,
    /// Now.
    AtOnce,
    /// The next step is to kill a task. It is left out only if it can gain nothing.
    AsLastResort,
}

impl Need {
    #[inline(always)]
    fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// What the scanner's thread should do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plan {
    /// Nothing, for so many nanoseconds if there is a limit.
    Wait(Option<u64>),
    Drain,
    Scan(Pages),
}

/// What rotations and scans share with allocations, frees and reclaim. Sizes are in bytes.
pub struct Pacer<T> {
    pub(crate) threads: T,
    /// Zero if the user has chosen none.
    chosen_quarantine: AtomicUsize,
    quarantine_limit: AtomicUsize,
    /// What a CPU collects in its quarantine before it adds that to `quarantined`.
    quarantine_batch: AtomicUsize,
    quarantined: AtomicUsize,
    /// What the last rotation has left as spares.
    spares: AtomicUsize,
    is_drain_wanted: AtomicBool,
    needs: AtomicU8,
    /// What reclaim has asked for since the last drain, and since the last scan.
    asked: [AtomicUsize; 2],
    /// What the last scan could not free, and had found unused.
    held_dead: AtomicUsize,
    held_histories: AtomicUsize,
    holes: AtomicUsize,
    /// When the next scan that can wait may begin.
    rested_at: AtomicU64,
    pub(crate) counters: Counters,
}

/// The accounts at one time.
pub(crate) struct Accounts {
    pub(crate) budget: Budget,
    /// What has died since the last scan.
    pub(crate) new_dead: usize,
    new_histories: usize,
    /// The quarantines have filled twice over. Small ones do so in any rotation.
    pub(crate) is_rotation_overdue: bool,
}

impl Accounts {
    pub(crate) fn is_scan_due(&self) -> bool {
        self.new_dead >= self.budget.dead || self.new_histories >= self.budget.histories
    }
}

impl<T: Threads> Pacer<T> {
    /// With nothing to do.
    pub const fn new(threads: T) -> Self {
        Self {
            threads,
            chosen_quarantine: AtomicUsize::new(0),
            quarantine_limit: AtomicUsize::new(usize::MAX),
            quarantine_batch: AtomicUsize::new(0),
            quarantined: AtomicUsize::new(0),
            spares: AtomicUsize::new(0),
            is_drain_wanted: AtomicBool::new(false),
            needs: AtomicU8::new(0),
            asked: [AtomicUsize::new(0), AtomicUsize::new(0)],
            held_dead: AtomicUsize::new(0),
            held_histories: AtomicUsize::new(0),
            holes: AtomicUsize::new(0),
            rested_at: AtomicU64::new(0),
            counters: Counters::new(),
        }
    }

    /// Has the quarantines take so much, whatever the memory.
    pub fn choose_quarantine(&self, bytes: usize) {
        self.chosen_quarantine.store(bytes, Relaxed);
    }

    /// The sizes at which something is due now.
    pub fn budget(&self) -> Budget {
        self.budget_with(self.threads.dead_bytes())
    }

    fn budget_with(&self, dead: usize) -> Budget {
        let chosen = Some(self.chosen_quarantine.load(Relaxed)).filter(|&bytes| bytes != 0);
        let waiting = dead + self.in_quarantine();
        Budget::new(
            self.threads.memory(),
            waiting,
            self.holes.load(Relaxed),
            chosen,
        )
    }

    /// Spares are used up as the quarantines fill.
    fn in_quarantine(&self) -> usize {
        self.quarantined
            .load(Relaxed)
            .max(self.spares.load(Relaxed))
    }

    /// Looks at the accounts, given the size of the `histories`, and follows the memory with the
    /// quarantines' limit. It takes a while, and CPUs share that.
    pub(crate) fn review(&self, histories: usize, cpus: usize) -> Accounts {
        let dead = self.threads.dead_bytes();
        let budget = self.budget_with(dead);
        if self.quarantine_limit.load(Relaxed) != budget.quarantine {
            self.quarantine_limit.store(budget.quarantine, Relaxed);
            let batch = (budget.quarantine / 4) >> cpus.next_power_of_two().trailing_zeros();
            self.quarantine_batch.store(batch, Relaxed);
        }
        if self.is_rotation_wanted() {
            self.threads.wake_rotator();
        }
        Accounts {
            budget,
            is_rotation_overdue: self.quarantined.load(Relaxed) / 2
                >= budget.quarantine.max(LEAST_GAIN),
            new_dead: growth(&self.held_dead, dead),
            new_histories: growth(
                &self.held_histories,
                histories + self.threads.outsider_bytes(),
            ),
        }
    }

    /// [`ironheap_slab::Platform::count_quarantined`]
    #[inline(always)]
    pub fn count_quarantined(&self, bytes: usize) -> bool {
        if bytes < self.quarantine_batch.load(Relaxed) {
            return false;
        }
        if self.quarantined.fetch_add(bytes, Relaxed) + bytes >= self.quarantine_limit.load(Relaxed)
        {
            self.threads.wake_rotator();
        }
        true
    }

    /// Whether the rotator's thread has work.
    pub fn is_rotation_wanted(&self) -> bool {
        self.is_drain_wanted.load(SeqCst)
            || self.quarantined.load(Relaxed) >= self.quarantine_limit.load(Relaxed)
    }

    pub(crate) fn take_due_rotation(&self) -> Option<Pages> {
        match self.is_drain_wanted.swap(false, SeqCst) {
            true => Some(Pages::Release),
            false => self.is_rotation_wanted().then_some(Pages::Keep),
        }
    }

    /// Returns about how much there is to close.
    pub(crate) fn begin_rotation(&self) -> usize {
        self.quarantined.swap(0, Relaxed)
    }

    pub(crate) fn end_rotation(&self, closed: usize, pages: Pages) {
        self.spares
            .store(if pages == Pages::Keep { closed } else { 0 }, Relaxed);
        self.counters.released_bytes.fetch_add(closed, Relaxed);
        self.counters.rotations.fetch_add(1, Relaxed);
    }

    /// Asks for a rotation that releases all pages.
    pub fn want_drain(&self) {
        if !self.is_drain_wanted.swap(true, SeqCst) {
            self.threads.wake_rotator();
        }
    }

    /// Asks for a scan.
    pub fn want_scan(&self, need: Need) {
        let is_new = |needs: u8| needs & need.bit() == 0;
        if is_new(self.needs.load(SeqCst)) && is_new(self.needs.fetch_or(need.bit(), SeqCst)) {
            self.threads.wake_scanner();
        }
    }

    /// Whether a task will be killed unless the scan under way ends soon.
    pub(crate) fn is_desperate(&self) -> bool {
        self.needs.load(SeqCst) & Need::AsLastResort.bit() != 0
    }

    /// Takes the wishes that it can act on at the time `now`.
    pub(crate) fn plan(&self, accounts: &Accounts, is_short_of_cells: bool, now: u64) -> Plan {
        let needs = self.needs.swap(0, SeqCst);
        let has = |need: Need| needs & need.bit() != 0;
        let rest = self.rested_at.load(Relaxed).saturating_sub(now);
        if has(Need::AsLastResort) {
            // The pointers that held slots in the last scan may have gone.
            let is_worth_retrying = rest == 0 && self.threads.dead_bytes() >= LEAST_GAIN;
            if accounts.new_dead + accounts.new_histories >= LEAST_GAIN || is_worth_retrying {
                return Plan::Scan(Pages::Release);
            }
        }
        if has(Need::AtOnce) || has(Need::AtLeisure) && rest == 0 {
            return Plan::Scan(Pages::Release);
        }
        if accounts.is_scan_due() || is_short_of_cells {
            return Plan::Scan(Pages::Keep);
        }
        self.needs.fetch_or(needs & Need::AtLeisure.bit(), SeqCst);
        match has(Need::AsLastResort) {
            true => Plan::Drain,
            false => Plan::Wait(has(Need::AtLeisure).then_some(rest)),
        }
    }

    /// Notes what a scan that took from `start` to `end` has had to keep, and the holes it found.
    pub(crate) fn end_scan(&self, held: (usize, usize), holes: usize, (start, end): (u64, u64)) {
        self.held_dead.store(held.0, Relaxed);
        self.held_histories.store(held.1, Relaxed);
        self.holes.store(holes, Relaxed);
        self.asked[1].store(0, Relaxed);
        let rest = end.saturating_sub(start).saturating_mul(LEISURE - 1);
        self.rested_at.store(end.saturating_add(rest), Relaxed);
    }

    /// About how much a drain and a scan would give back.
    pub fn reclaimable(&self) -> usize {
        let dead = self.threads.dead_bytes();
        self.in_quarantine() + dead.saturating_sub(self.held_dead.load(Relaxed))
    }

    /// Hears that reclaim wants so much of that. Light reclaim goes on all the time, so it takes
    /// as many requests to empty the quarantines, or to start a scan, as to empty any other cache.
    pub fn ask_for(&self, bytes: usize) {
        let [for_drain, for_scan] =
            [0, 1].map(|it| self.asked[it].fetch_add(bytes, Relaxed) + bytes);
        let quarantined = self.in_quarantine();
        if quarantined >= self.quarantine_limit.load(Relaxed) / 8 && for_drain >= quarantined / 2 {
            self.asked[0].store(0, Relaxed);
            self.want_drain();
        }
        if for_scan >= LEAST_GAIN {
            let dead = self.threads.dead_bytes();
            let new = dead.saturating_sub(self.held_dead.load(Relaxed));
            let is_worthwhile = || new >= (self.budget_with(dead).dead / 4).max(LEAST_GAIN);
            if for_scan >= new / 2 && is_worthwhile() {
                self.asked[1].store(0, Relaxed);
                self.want_scan(Need::AtOnce);
            }
        }
    }

    /// What a cgroup may leave in dead slots beyond its own limit.
    pub fn cgroup_allowance(&self) -> usize {
        self.threads.memory().usable / 128
    }
}

/// How far `now` is above the least that it has been. What a scan had to keep goes with its slabs.
fn growth(least: &AtomicUsize, now: usize) -> usize {
    if now < least.load(Relaxed) {
        least.fetch_min(now, Relaxed);
    }
    now.saturating_sub(least.load(Relaxed))
}
