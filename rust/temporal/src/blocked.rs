// SPDX-License-Identifier: GPL-2.0

//! The *shelf*: stale aliases that are still pointed at, and whose leaf has gone.
//!
//! Left in its leaf, each would hold 4 KiB, and eight bytes that look like a pointer could pin 512
//! times their size. Here it takes one word.

use crate::labels::{Label, LABEL_BITS};
use crate::machine::Machine;
use core::mem::size_of;
use core::ops::Range;
use ironheap_base::{Cell, PAGE_SIZE};

const REFERENCED: usize = 1 << LABEL_BITS;
const PAGE_SHIFT_IN_RECORD: u32 = LABEL_BITS + 1;

const BOARD_ORDER: u8 = 3;
const BOARD_RECORDS: usize = (PAGE_SIZE << BOARD_ORDER) / size_of::<usize>();
const BOARDS: usize = 2048;

type Word<M> = Cell<usize, <M as Machine>::Store>;

/// A block, or its part in one leaf. Pages are counted from the first window, so that a record
/// does not look like a pointer. Records sort by page.
#[derive(Clone, Copy)]
pub(crate) struct Record(usize);

impl Record {
    pub(crate) fn new(page: usize, label: Label) -> Self {
        Self(page << PAGE_SHIFT_IN_RECORD | usize::from(label.number()))
    }

    pub(crate) fn page(self) -> usize {
        self.0 >> PAGE_SHIFT_IN_RECORD
    }

    pub(crate) fn label(self) -> Option<Label> {
        Label::from_bits(self.0 as u64)
    }
}

/// One of zeros is empty.
///
/// # Invariants
///
/// Each of the first `capacity` records has a board, from [`Machine::new_store`]. The first `len`
/// are sorted, and count only where there is no leaf. Only an [`Editor`] changes them, but for
/// their marks.
pub(crate) struct Blocked<M: Machine> {
    boards: [Cell<*mut Word<M>, M::Store>; BOARDS],
    len: Word<M>,
    capacity: Word<M>,
}

impl<M: Machine> Blocked<M> {
    /// How many records there are, and how many there is room for.
    pub(crate) fn fill(&self) -> (usize, usize) {
        (self.len.get(), self.capacity.get())
    }

    /// Makes room for as many of `records` as there is memory for. The caller is the collector.
    pub(crate) fn grow(&self, records: usize, request: M::Request) {
        let boards = self.boards.iter().take(records.div_ceil(BOARD_RECORDS));
        for (index, board) in boards.enumerate() {
            if board.get().is_null() {
                let Some(fresh) = M::new_store(BOARD_ORDER, request) else {
                    return;
                };
                board.set(fresh.0 as *mut _);
            }
            let room = records.min((index + 1) * BOARD_RECORDS);
            self.capacity.publish(room.max(self.capacity.get()));
        }
    }

    /// The records that start in `pages`. They stay while the task is pinned.
    pub(crate) fn within(&self, pages: Range<usize>) -> impl Iterator<Item = Record> + '_ {
        (self.count_before(pages.start)..self.len.get())
            .map(|index| Record(self.at(index).get()))
            .take_while(move |record| record.page() < pages.end)
    }

    /// Marks the record that starts at `page`, if there is one.
    pub(crate) fn note_reference(&self, page: usize) {
        let index = self.count_before(page);
        let place = (index < self.len.get()).then(|| self.at(index));
        if let Some(place) = place.filter(|place| Record(place.get()).page() == page) {
            place.set(place.get() | REFERENCED);
        }
    }

    /// Keeps the records that were marked and that `keep` wants, and clears their marks. Nobody
    /// else may use the records until the editor is dropped.
    pub(crate) fn edit(&self, mut keep: impl FnMut(Record) -> bool) -> Editor<'_, M> {
        let (len, capacity) = self.fill();
        let mut gap = 0..capacity;
        for index in (0..len).rev() {
            let record = self.at(index).get();
            if record & REFERENCED != 0 && keep(Record(record)) {
                gap.end -= 1;
                self.at(gap.end).set(record & !REFERENCED);
            }
        }
        Editor { blocked: self, gap }
    }

    fn count_before(&self, page: usize) -> usize {
        let mut rest = 0..self.len.get();
        while !rest.is_empty() {
            let middle = rest.start + rest.len() / 2;
            if Record(self.at(middle).get()).page() < page {
                rest.start = middle + 1;
            } else {
                rest.end = middle;
            }
        }
        rest.start
    }

    fn at(&self, index: usize) -> &Word<M> {
        assert!(index < self.capacity.get());
        let board = self.boards[index / BOARD_RECORDS].get();
        // SAFETY: By the type's invariants.
        unsafe { &*board.add(index % BOARD_RECORDS) }
    }
}

/// Merges new records with the old ones, which wait after the `gap`.
pub(crate) struct Editor<'a, M: Machine> {
    blocked: &'a Blocked<M>,
    gap: Range<usize>,
}

impl<M: Machine> Editor<'_, M> {
    pub(crate) fn room(&self) -> usize {
        self.gap.len()
    }

    /// It comes after all that were pushed before, and the caller has seen that there is room.
    pub(crate) fn push(&mut self, record: Record) {
        self.pass_older(record.page());
        self.blocked.at(self.gap.start).set(record.0);
        self.gap.start += 1;
    }

    fn pass_older(&mut self, page: usize) {
        while self.gap.end < self.blocked.capacity.get() {
            let record = Record(self.blocked.at(self.gap.end).get());
            if record.page() >= page {
                return;
            }
            self.blocked.at(self.gap.start).set(record.0);
            self.gap = self.gap.start + 1..self.gap.end + 1;
        }
    }
}

impl<M: Machine> Drop for Editor<'_, M> {
    fn drop(&mut self) {
        self.pass_older(usize::MAX);
        self.blocked.len.set(self.gap.start);
    }
}
