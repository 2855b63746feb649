// SPDX-License-Identifier: GPL-2.0

//! A *harvest*: the pages that have been written since the last one are found by their dirty bits.
//!
//! It clears those bits, and adds the pages to those that the scan must read. A CPU that has an
//! entry cached as dirty writes on without a trace, so a flush must come before they are read.
//!
//! The accessed bits of the links say which tables are worth a look. A CPU caches links too. So
//! until that flush, it can dirty a page without marking the way there again, and the next harvest
//! must look at each table whose link this one has cleared.

use crate::entry::{ACCESSED, DIRTY, LARGE, PRESENT, WAS_ACCESSED, WRITABLE};
use crate::frames::{FrameSet, GRANULE};
use crate::layout::{ENTRIES, LEAF_BYTES};
use crate::raw::machine::Table;
use crate::raw::ram::Ram;
use crate::raw::walk::{first_with, shift_of, Found, Walker};
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use ironheap_base::{Address, Frame};

/// The addresses are dealt out among *stripes* in runs of so many leaves.
const RUN: usize = 32;

/// Large pages that were dirty and hold kernel data. Those beyond its room wait for the next time.
pub(crate) struct Unsplit {
    /// The address and the first frame of each.
    pub(crate) pages: &'static [[AtomicUsize; 2]],
    pub(crate) count: AtomicUsize,
    /// After it has been full, it goes on from this address. Not all that it takes are split.
    pub(crate) lowest: AtomicUsize,
}

impl Unsplit {
    fn push(&self, address: usize, frame: Frame) {
        if address < self.lowest.load(Relaxed) {
            return;
        }
        if let Some([place, first]) = self.pages.get(self.count.fetch_add(1, Relaxed)) {
            place.store(address, Relaxed);
            first.store(frame.0, Relaxed);
        }
    }

    /// Empties it.
    pub(crate) fn take(&self) -> impl Iterator<Item = (Address, Frame)> {
        let count = self.count.swap(0, Relaxed);
        let last = self.pages.last().filter(|_| count > self.pages.len());
        (self.lowest).store(last.map_or(0, |[place, _]| place.load(Relaxed)), Relaxed);
        let pages = self.pages.iter().take(count);
        pages.map(|[place, first]| (Address(place.load(Relaxed)), Frame(first.load(Relaxed))))
    }
}

pub(crate) struct Harvest<'a, M: Ram> {
    pub(crate) walker: &'a Walker<M>,
    /// Where the pages go. The first harvest of a scan has no use for them.
    pub(crate) into: Option<(&'a FrameSet<M>, &'a Unsplit)>,
    /// A power of two.
    pub(crate) stripes: usize,
}

impl<M: Ram> Harvest<'_, M> {
    /// Does one stripe, for as long as `go_on` says so between tables. Says whether it has finished.
    pub(crate) fn do_stripe(&self, stripe: usize, go_on: &dyn Fn() -> bool) -> bool {
        let run = if self.stripes == 1 { ENTRIES } else { RUN };
        let mut next = Some(self.walker.first_address());
        while let Some(address) = next.and_then(|it| self.in_stripe(it, stripe)) {
            if !go_on() {
                return false;
            }
            next = (self.walker).step(address, (1, run), |found| self.reap(&found));
        }
        true
    }

    /// The first address from `address` on that is in `stripe`.
    #[inline(always)]
    fn in_stripe(&self, address: usize, stripe: usize) -> Option<usize> {
        let run = address / (RUN * LEAF_BYTES);
        match stripe.wrapping_sub(run) & (self.stripes - 1) {
            0 => Some(address),
            ahead => (run + ahead).checked_mul(RUN * LEAF_BYTES),
        }
    }

    /// Ages the links above those to leaves, which the stripes share. It follows the last of them.
    pub(crate) fn finish(&self) {
        for level in 2..self.walker.top_level() {
            let mut next = Some(self.walker.first_address());
            while let Some(address) = next {
                next = (self.walker).step(address, (level, ENTRIES), |found| age(found.entry));
                M::cond_resched();
            }
        }
    }

    #[inline(never)]
    fn reap(&self, found: &Found<'_, M>) {
        match found.table() {
            Some(leaf) => {
                age(found.entry);
                self.reap_leaf(leaf)
            }
            None => self.reap_large(found),
        }
    }

    #[inline(always)]
    fn reap_leaf(&self, leaf: &Table) {
        let mut from = 0;
        while let Some(index) = first_with(leaf, from..ENTRIES, DIRTY) {
            // Those beside a dirty page are often so too.
            let group = leaf.iter().skip(index).take(16 - index % 16);
            for entry in group.filter_map(|entry| clean(entry, PRESENT, DIRTY)) {
                if let Some((frames, _)) = self.into {
                    frames.add(self.walker.frame_in(entry), 1);
                }
            }
            from = (index | 15) + 1;
        }
    }

    fn reap_large(&self, found: &Found<'_, M>) {
        let Some(entry) = clean(found.entry, PRESENT | LARGE, DIRTY | ACCESSED) else {
            // It has only been read. The CPU sets both bits at once.
            let unused = |bits| {
                (bits & (PRESENT | LARGE | DIRTY) == PRESENT | LARGE).then_some(bits & !ACCESSED)
            };
            let _ = found.entry.fetch_update(SeqCst, Relaxed, unused);
            return;
        };
        let Some((frames, unsplit)) = self.into else {
            return;
        };
        let granules = 1 << (shift_of(found.level) - shift_of(1));
        // The lowest bit of a large page's frame is a flag.
        let first = self.walker.frame_in(entry).0 & !(GRANULE - 1);
        for frame in (0..granules).map(|granule| Frame(first + granule * GRANULE)) {
            if frames.is_inhabited(frame) {
                frames.add(frame, GRANULE);
                unsplit.push(found.address, frame);
            }
        }
    }
}

/// Clears `bits` in an entry that is dirty and writable, and has the `expected` ones. Returns what
/// it was. Its owner may be replacing it.
#[inline(always)]
fn clean(entry: &AtomicU64, expected: u64, bits: u64) -> Option<u64> {
    let all = expected | WRITABLE | DIRTY;
    (entry.fetch_update(SeqCst, Relaxed, |old| {
        (old & all == all).then_some(old & !bits)
    }))
    .ok()
}

/// Moves a link from accessed to `WAS_ACCESSED`, or from there to neither.
#[inline(always)]
fn age(link: &AtomicU64) {
    // It fails only for what is no longer a link.
    let _ = link.fetch_update(SeqCst, Relaxed, |old| {
        let was = if old & ACCESSED != 0 { WAS_ACCESSED } else { 0 };
        (old & (PRESENT | LARGE) == PRESENT).then_some(old & !(ACCESSED | WAS_ACCESSED) | was)
    });
}
