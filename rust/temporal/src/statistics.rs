// SPDX-License-Identifier: GPL-2.0

//! What the layer counts for its users.

use core::sync::atomic::AtomicUsize;

/// One of the files `temporal_*` in sysfs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// The size of the slabs in the quarantine.
    QuarantineBytes,
    /// The size at which that is rotated.
    QuarantineLimit,
    /// The size of the dead slots in surviving slabs.
    DeadBytes,
    /// How much may die between two scans.
    DeadLimit,
    /// The size of what is known of closed slabs.
    HistoryBytes,
    /// The size of the windows' page tables.
    TableBytes,
    /// How many rotations there have been.
    Rotations,
    /// The size of all slabs that they have closed.
    ReleasedBytes,
    /// How many scans there have been.
    Scans,
    /// The pages of the closed cells that the last scan found pointers to.
    BlockedPages,
    /// The longest time for which a scan has stopped the machine.
    LongestPauseNs,
    /// The longest time for which the last one did.
    LastPauseNs,
    /// How much the last scan read.
    LastScanBytes,
    /// How many rounds it took.
    LastScanRounds,
}

/// Those of them that only rotations and scans change.
pub(crate) struct Counters {
    pub(crate) rotations: AtomicUsize,
    pub(crate) released_bytes: AtomicUsize,
    pub(crate) scans: AtomicUsize,
    pub(crate) blocked_pages: AtomicUsize,
    pub(crate) longest_pause_ns: AtomicUsize,
    pub(crate) last_pause_ns: AtomicUsize,
    pub(crate) last_scan_bytes: AtomicUsize,
    pub(crate) last_scan_rounds: AtomicUsize,
}

impl Counters {
    pub(crate) const fn new() -> Self {
        Self {
            rotations: AtomicUsize::new(0),
            released_bytes: AtomicUsize::new(0),
            scans: AtomicUsize::new(0),
            blocked_pages: AtomicUsize::new(0),
            longest_pause_ns: AtomicUsize::new(0),
            last_pause_ns: AtomicUsize::new(0),
            last_scan_bytes: AtomicUsize::new(0),
            last_scan_rounds: AtomicUsize::new(0),
        }
    }
}
