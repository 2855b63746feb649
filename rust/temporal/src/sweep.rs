// SPDX-License-Identifier: GPL-2.0

//! The windows' part in a scan, which cleans the stale aliases that nothing points at.
//!
//! While nothing else runs, each pointer goes to [`Windows::note_pointer`], on any number of CPUs.
//! Then one of them calls [`Collector::sweep`], and all flush their TLBs.

use crate::blocked::{Editor, Record};
use crate::entry::Entry;
use crate::labels::Label;
use crate::machine::{Machine, Table};
use crate::rotation::Collector;
use crate::tables::{index_in_leaf, Pruned, ENTRIES};
use crate::windows::{parts, Windows, FIRST_TURN};
use core::marker::PhantomData;
use ironheap_base::{Address, PAGE_SHIFT, PAGE_SIZE};

/// Room on the shelf for what a scan may add.
const SPARE_RECORDS: usize = 4096;

/// What is left to do after a sweep.
#[must_use]
pub struct Swept<M> {
    /// The pages of the stale aliases that are pointed at.
    pub blocked_pages: usize,
    pruned: Pruned,
    machine: PhantomData<fn() -> M>,
}

impl<M: Machine> Swept<M> {
    /// Frees the page tables that were left empty.
    ///
    /// # Safety
    ///
    /// Every CPU has flushed its TLB since the sweep.
    pub unsafe fn free_tables(self) {
        // SAFETY: The caller vouches for it.
        unsafe { self.pruned.free::<M>() }
    }
}

impl<M: Machine> Windows<M> {
    /// Keeps the stale alias that `address` is in, if any, from being cleaned. The pointer can
    /// reach all of its object, so that holds for the whole block.
    ///
    /// # Safety
    ///
    /// `address` is in a window, and nothing but such calls is using the windows.
    #[inline]
    pub unsafe fn note_pointer(&self, address: Address) {
        let Some(label) = self.entry_of(address).stale_label() else {
            return;
        };
        let order = self.labels.order(label);
        let block = Address(address.0 & !((PAGE_SIZE << order) - 1));
        for (start, _) in parts(block, order) {
            if let Ok(leaf) = self.tables.leaf(start) {
                let place = &leaf[index_in_leaf(start)];
                Entry::read(place).referenced().write(place);
            } else {
                self.blocked.note_reference(self.page_of(start));
            }
        }
    }

    /// Cleans the blocks in `leaf` that were not referenced. Counts the others' pages, and says
    /// whether the leaf is still needed.
    fn sweep_leaf(
        &self,
        start: Address,
        leaf: &Table,
        shelf: &mut Editor<'_, M>,
        blocked_pages: &mut usize,
    ) -> bool {
        // Most leaves have served one turn, and hold nothing but unreferenced blocks.
        let any = Entry((leaf.iter()).fold(0, |any, place| any | Entry::read(place).0));
        if !any.has_frame() && !any.is_referenced() {
            return false;
        }
        let mut kept = 0;
        self.for_each_stale_block(leaf, |first, label| {
            let pages = self.part_pages(label);
            if Entry::read(&leaf[first]).is_referenced() {
                Entry::stale(label).write(&leaf[first]);
                *blocked_pages += pages;
                kept += 1;
            } else {
                let block = leaf.iter().skip(first).take(pages);
                block.for_each(|place| Entry::CLEAN.write(place));
            }
        });
        if any.has_frame() || kept > shelf.room() {
            return true;
        }
        self.for_each_stale_block(leaf, |first, label| {
            shelf.push(Record::new(self.page_of(start) + first, label));
        });
        false
    }

    #[inline(always)]
    fn for_each_stale_block(&self, leaf: &Table, mut visit: impl FnMut(usize, Label)) {
        let mut index = 0;
        while index < ENTRIES {
            let label = Entry::read(&leaf[index]).stale_label();
            if let Some(label) = label {
                visit(index, label);
            }
            index += label.map_or(1, |label| self.part_pages(label));
        }
    }
}

impl<M: Machine> Collector<'_, M> {
    /// How many records the shelf should hold for the next sweep, if it may be too small.
    pub fn wanted_shelf(&self) -> Option<usize> {
        let (len, capacity) = self.windows.blocked.fill();
        (capacity - len < SPARE_RECORDS / 2 + len / 2).then_some(2 * len + SPARE_RECORDS)
    }

    /// Makes room for `records`, as far as there is memory. An alias that finds none keeps its leaf.
    pub fn grow_shelf(&mut self, records: usize, request: M::Request) {
        self.windows.blocked.grow(records, request);
    }

    /// Cleans each stale alias that no pointer was noted to, and starts again from the first
    /// window.
    ///
    /// # Safety
    ///
    /// Nothing else uses the windows from the first [`Windows::note_pointer`] until every CPU has
    /// flushed its TLB after this call.
    pub unsafe fn sweep(&mut self) -> Swept<M> {
        let (windows, layout) = (self.windows, self.windows.layout());
        let mut blocked_pages = 0;
        let mut shelf = windows.blocked.edit(|record| {
            let address = layout.start.plus(record.page() << PAGE_SHIFT);
            let counts = windows.tables.leaf(address).is_err();
            let label = record.label().filter(|_| counts);
            blocked_pages += label.map_or(0, |label| windows.part_pages(label));
            counts
        });
        // SAFETY: The caller has the only access, and a leaf with a present entry is kept.
        let pruned = unsafe {
            windows.tables.prune(windows.addresses(), |start, leaf| {
                windows.sweep_leaf(start, leaf, &mut shelf, &mut blocked_pages)
            })
        };
        self.next_window = FIRST_TURN;
        Swept {
            blocked_pages,
            pruned,
            machine: PhantomData,
        }
    }
}
