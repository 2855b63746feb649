// SPDX-License-Identifier: GPL-2.0

//! The windows' part in a scan, which cleans the stale aliases that nothing points at.
//!
//! While nothing else runs, each pointer goes to [`Windows::note_pointer`], on any number of CPUs.
//! Then one of them calls [`Collector::sweep`], and all flush their TLBs.

use crate::blocked::{Editor, Record};
use crate::entry::{Entry, Origin};
use crate::layout::{index_in_leaf, parts, ENTRIES};
use crate::raw::machine::{Alone, Machine, Stopped, Table};
use crate::raw::tables::{NoPruning, Pruned};
use crate::rotation::Collector;
use crate::windows::{Windows, FIRST_EPOCH_WINDOW};
use ironheap_base::{Address, PAGE_SHIFT, PAGE_SIZE};

/// Space for the records of blocked aliases that a scan may add.
const SPARE_RECORDS: usize = 4096;

/// What a sweep has come to.
#[must_use]
pub struct Swept<M> {
    /// The pages of the stale aliases that are pointed at.
    pub blocked_pages: usize,
    /// The page tables that were left empty.
    pub pruned: Pruned<M>,
}

impl<M: Machine> Windows<M> {
    /// Keeps the stale alias that `address` is in, if any, from being cleaned. The pointer can
    /// reach all of its object, so that holds for the whole block. `address` is in a window.
    #[inline]
    pub fn note_pointer(&self, address: Address, stopped: &Stopped) {
        let proof = NoPruning::stopped(stopped);
        let Some(origin) = self.entry_of(address, proof).stale_origin() else {
            return;
        };
        let order = self.origins.order(origin);
        let block = Address(address.0 & !((PAGE_SIZE << order) - 1));
        for (start, _) in parts(block, order) {
            if let Ok(leaf) = self.tables.leaf(start, proof) {
                let place = &leaf[index_in_leaf(start)];
                Entry::read(place).referenced().write(place);
            } else {
                self.blocked.note_reference(self.layout().page_of(start));
            }
        }
    }

    /// Cleans the blocks in `leaf` that were not referenced. Counts the others' pages, and says
    /// whether the leaf is still needed.
    fn sweep_leaf(
        &self,
        start: Address,
        leaf: &Table,
        records: &mut Editor<'_, M>,
        blocked_pages: &mut usize,
    ) -> bool {
        // Most leaves have served one epoch, and hold nothing but unreferenced blocks.
        let any = Entry((leaf.iter()).fold(0, |any, place| any | Entry::read(place).0));
        if !any.has_frame() && !any.is_referenced() {
            return false;
        }
        let mut blocked = 0;
        self.for_each_stale_block(leaf, |first, origin| {
            let pages = self.part_pages(origin);
            if Entry::read(&leaf[first]).is_referenced() {
                Entry::stale(origin).write(&leaf[first]);
                *blocked_pages += pages;
                blocked += 1;
            } else {
                let block = leaf.iter().skip(first).take(pages);
                block.for_each(|place| Entry::CLEAN.write(place));
            }
        });
        if any.has_frame() || blocked > records.space() {
            return true;
        }
        self.for_each_stale_block(leaf, |first, origin| {
            records.push(Record::new(self.layout().page_of(start) + first, origin));
        });
        false
    }

    #[inline(always)]
    fn for_each_stale_block(&self, leaf: &Table, mut visit: impl FnMut(usize, Origin)) {
        let mut index = 0;
        while index < ENTRIES {
            let origin = Entry::read(&leaf[index]).stale_origin();
            if let Some(origin) = origin {
                visit(index, origin);
            }
            index += origin.map_or(1, |origin| self.part_pages(origin));
        }
    }
}

impl<M: Machine> Collector<M> {
    /// How many records of blocked aliases the next sweep should have space for, if it may have too
    /// little.
    pub fn wanted_records(&self) -> Option<usize> {
        let blocked = &self.windows.blocked;
        let (len, capacity) = (blocked.len(), blocked.words.capacity());
        (capacity - len < SPARE_RECORDS / 2 + len / 2).then_some(2 * len + SPARE_RECORDS)
    }

    /// Makes space for `records`, as far as there is memory. An alias that finds none keeps its
    /// leaf.
    pub fn reserve_records(&mut self, records: usize, request: M::Request) {
        self.windows.blocked.words.grow(records, request);
    }

    /// Cleans each stale alias that no pointer was noted to in this pause, and starts again from
    /// the first window. Every CPU must flush its TLB before the machine runs again.
    pub fn sweep(&mut self, alone: &mut Alone) -> Swept<M> {
        let (windows, mut blocked_pages) = (self.windows, 0);
        let proof = NoPruning::as_pruner(&self.pruner);
        let mut records = windows.blocked.edit(|record| {
            let address = windows.layout().start.plus(record.page() << PAGE_SHIFT);
            let counts = windows.tables.leaf(address, proof).is_err();
            let origin = record.origin().filter(|_| counts);
            blocked_pages += origin.map_or(0, |origin| windows.part_pages(origin));
            counts
        });
        let pruned = (windows.tables).prune(&mut self.pruner, alone, |start, leaf| {
            windows.sweep_leaf(start, leaf, &mut records, &mut blocked_pages)
        });
        self.next_window = FIRST_EPOCH_WINDOW;
        Swept {
            blocked_pages,
            pruned,
        }
    }
}
