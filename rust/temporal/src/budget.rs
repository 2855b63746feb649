// SPDX-License-Identifier: GPL-2.0

//! How much memory may wait, and so when to rotate and to scan.
//!
//! | Share of RAM | For |
//! |---|---|
//! | 2/64 | the quarantine: one batch that is being closed, and the next |
//! | 3/128 | dead slots in surviving slabs, beyond those that the last scan had to keep |
//! | 1/128 | page tables, beyond those that the last scan had to keep |

use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use ironheap_base::PAGE_SIZE;

/// Smaller quarantines would rotate for nearly every slab.
const LEAST_LIMIT: usize = 16 * PAGE_SIZE;

/// Scans are paced as if there were no more RAM than this. Dead slots may all lie in protected
/// memory, whose 16 GiB must not fill before one is due.
const MOST_PACED_RAM: usize = 512 << 30;

/// The accounts. All sizes are in bytes.
pub struct Budget {
    paced_ram: AtomicUsize,
    limit: AtomicUsize,
    quarantined: AtomicUsize,
    mapped: AtomicUsize,
    least_dead: AtomicUsize,
    tables_after_scan: AtomicUsize,
    is_scan_awaited: AtomicBool,
}

impl Budget {
    /// Accounts for no memory at all.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self {
            paced_ram: AtomicUsize::new(0),
            limit: AtomicUsize::new(0),
            quarantined: AtomicUsize::new(0),
            mapped: AtomicUsize::new(0),
            least_dead: AtomicUsize::new(0),
            tables_after_scan: AtomicUsize::new(0),
            is_scan_awaited: AtomicBool::new(false),
        }
    }

    /// Scales them to `ram`, but for a `limit` that the user has chosen.
    pub fn scale(&self, ram: usize, limit: Option<usize>) {
        self.paced_ram.store(ram.min(MOST_PACED_RAM), Relaxed);
        let limit = limit.unwrap_or(ram / 64).min(ram / 4).max(LEAST_LIMIT);
        self.limit.store(limit, Relaxed);
    }

    /// The size of the quarantine at which a rotation is due.
    #[inline]
    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    /// The size of the slabs that have ended and have not been released.
    #[inline]
    pub fn quarantined(&self) -> usize {
        self.quarantined.load(Relaxed)
    }

    /// Counts a slab into the quarantine, and says whether that has made a rotation due.
    #[inline]
    pub fn quarantine(&self, bytes: usize) -> bool {
        let before = self.quarantined.fetch_add(bytes, Relaxed);
        (before..before.wrapping_add(bytes)).contains(&self.limit().wrapping_sub(1))
    }

    /// Counts slabs out of it.
    #[inline]
    pub fn release(&self, bytes: usize) {
        self.quarantined.fetch_sub(bytes, Relaxed);
    }

    /// Counts a new slab, and says whether it is time to ask [`Budget::is_scan_due`] again.
    #[inline]
    pub fn map(&self, bytes: usize) -> bool {
        let is_time = self.mapped.fetch_add(bytes, Relaxed) >= self.paced_ram.load(Relaxed) / 256;
        if is_time {
            self.mapped.store(0, Relaxed);
        }
        is_time
    }

    /// Whether the quarantine is full.
    pub fn is_rotation_due(&self) -> bool {
        self.quarantined() >= self.limit()
    }

    /// Whether the collector has fallen behind, so that whoever can wait for it should.
    #[inline]
    pub fn is_overdrawn(&self) -> bool {
        self.quarantined() / 2 >= self.limit() || self.is_scan_awaited()
    }

    /// Keeps the accounts overdrawn until the next scan.
    pub fn await_scan(&self) {
        self.is_scan_awaited.store(true, Relaxed);
    }

    /// Whether that is so.
    #[inline]
    pub fn is_scan_awaited(&self) -> bool {
        self.is_scan_awaited.load(Relaxed)
    }

    /// Whether there are so many `dead` slots or `tables` that a scan is worth its pause. It is so
    /// sooner `under_pressure`.
    pub fn is_scan_due(&self, dead: usize, tables: usize, under_pressure: bool) -> bool {
        let share = self.paced_ram.load(Relaxed) / if under_pressure { 512 } else { 128 };
        // Slots that a scan had to keep go with their slabs.
        let least_dead = self.least_dead.fetch_min(dead, Relaxed).min(dead);
        // The accounts are looked at only every half share.
        dead - least_dead >= share * 5 / 2
            || tables.saturating_sub(self.tables_after_scan.load(Relaxed)) >= share
    }

    /// Notes what a scan has had to keep.
    pub fn scanned(&self, dead: usize, tables: usize) {
        self.least_dead.store(dead, Relaxed);
        self.tables_after_scan.store(tables, Relaxed);
        self.is_scan_awaited.store(false, Relaxed);
    }
}
