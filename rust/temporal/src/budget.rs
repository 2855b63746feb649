// SPDX-License-Identifier: GPL-2.0

//! How much memory may wait, and so when to rotate and to scan.
//!
//! | For | Share of the usable memory | And of the live slabs |
//! |---|---|---|
//! | The quarantines | 1/512 | |
//! | Dead slots | 1/256 | 1/4 |
//! | The histories of closed slabs | 1/256 | 1/64 |
//!
//! A scan reads the live slabs, and `struct page`s that take 1/64 of memory. As it is due only when
//! a fixed share of both has been freed, its work for each freed byte does not grow with either.

use ironheap_base::PAGE_SIZE;

/// Smaller quarantines would rotate for nearly every slab.
const LEAST_QUARANTINE: usize = 16 * PAGE_SIZE;

/// Less than this is not worth a scan.
pub(crate) const LEAST_GAIN: usize = 512 << 10;

/// The machine's memory at one time, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    /// What the kernel can use: not huge pages, and not what must stay movable.
    pub usable: usize,
    /// What is free or can be reclaimed.
    pub available: usize,
    /// All slabs, with what is dead in them.
    pub slabs: usize,
}

/// The sizes at which something is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Of the quarantines, for a rotation.
    pub quarantine: usize,
    /// Of the slots that have died since the last scan, for the next.
    pub dead: usize,
    /// Of the histories that have been written since then, for the same.
    pub histories: usize,
}

impl Budget {
    /// Of the slabs, so much is `waiting` in dead slots and quarantines. And `holes` are slots that
    /// earlier scans have freed, and that their caches have had no use for. The user may have
    /// `chosen` the quarantines' size.
    pub fn new(memory: Memory, waiting: usize, holes: usize, chosen: Option<usize>) -> Self {
        let live = memory.slabs.saturating_sub(waiting + holes);
        let quarantine = chosen.unwrap_or(memory.usable / 512).min(memory.usable / 4);
        let dead = memory.usable / 256 + live / 4;
        // Or one cache after another could be left with that much in holes. Some come from what
        // dies during a scan, and if those counted, each scan would leave more than the last.
        let beside_holes = dead.saturating_sub(holes.saturating_sub(dead / 2));
        // Dead slots take pages that reclaim cannot get back, as live objects lie between them.
        let affordable = (memory.available + waiting) / 2;
        Self {
            quarantine: quarantine.max(LEAST_QUARANTINE),
            dead: (beside_holes.max(dead / 4).min(affordable.max(dead / 8))).max(LEAST_GAIN),
            histories: (memory.usable / 256 + live / 64).max(LEAST_GAIN),
        }
    }
}
