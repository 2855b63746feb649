// SPDX-License-Identifier: GPL-2.0

//! The records of *blocked* aliases: stale ones that are still pointed at, and whose leaf has gone.
//!
//! Left in its leaf, each would hold 4 KiB, and eight bytes that look like a pointer could pin 512
//! times their size. Here it takes one word.

use crate::entry::{Origin, ORIGIN_BITS};
use crate::raw::machine::Machine;
use crate::raw::store::{Word, WordArray};
use core::ops::Range;

const REFERENCED: usize = 1 << ORIGIN_BITS;
const PAGE_SHIFT_IN_RECORD: u32 = ORIGIN_BITS + 1;

/// A block, or its part in one leaf. Pages are counted from the first window, so that a record
/// does not look like a pointer. Records sort by page.
#[derive(Clone, Copy)]
pub(crate) struct Record(usize);

impl Record {
    pub(crate) fn new(page: usize, origin: Origin) -> Self {
        Self(page << PAGE_SHIFT_IN_RECORD | origin.number())
    }

    pub(crate) fn page(self) -> usize {
        self.0 >> PAGE_SHIFT_IN_RECORD
    }

    pub(crate) fn origin(self) -> Option<Origin> {
        Origin::from_bits(self.0 as u64)
    }
}

/// The first `len` words are sorted records, which count only where there is no leaf. Only an
/// [`Editor`] changes them, but for their marks.
pub(crate) struct Blocked<M: Machine> {
    pub(crate) words: &'static WordArray<M>,
    len: Word<M>,
}

impl<M: Machine> Blocked<M> {
    pub(crate) fn new(words: &'static WordArray<M>) -> Self {
        let len = Word::<M>::new(0);
        Self { words, len }
    }

    pub(crate) fn len(&self) -> usize {
        self.len.get()
    }

    /// The records that start in `pages`. They stay while the task is pinned.
    pub(crate) fn within(&self, pages: Range<usize>) -> impl Iterator<Item = Record> + '_ {
        (self.count_before(pages.start)..self.len.get())
            .map(|index| Record(self.words.at(index).get()))
            .take_while(move |record| record.page() < pages.end)
    }

    /// Marks the record that starts at `page`, if there is one.
    pub(crate) fn note_reference(&self, page: usize) {
        let index = self.count_before(page);
        let place = (index < self.len.get()).then(|| self.words.at(index));
        if let Some(place) = place.filter(|place| Record(place.get()).page() == page) {
            place.set(place.get() | REFERENCED);
        }
    }

    /// Keeps the records that were marked and that `keep` wants, and clears their marks. Nobody
    /// else may use the records until the editor is dropped.
    pub(crate) fn edit(&self, mut keep: impl FnMut(Record) -> bool) -> Editor<'_, M> {
        let mut gap = 0..self.words.capacity();
        for index in (0..self.len()).rev() {
            let record = self.words.at(index).get();
            if record & REFERENCED != 0 && keep(Record(record)) {
                gap.end -= 1;
                self.words.at(gap.end).set(record & !REFERENCED);
            }
        }
        Editor { blocked: self, gap }
    }

    fn count_before(&self, page: usize) -> usize {
        let mut rest = 0..self.len.get();
        while !rest.is_empty() {
            let middle = rest.start + rest.len() / 2;
            if Record(self.words.at(middle).get()).page() < page {
                rest.start = middle + 1;
            } else {
                rest.end = middle;
            }
        }
        rest.start
    }
}

/// Merges new records with the old ones, which wait after the `gap`.
pub(crate) struct Editor<'a, M: Machine> {
    blocked: &'a Blocked<M>,
    gap: Range<usize>,
}

impl<M: Machine> Editor<'_, M> {
    pub(crate) fn space(&self) -> usize {
        self.gap.len()
    }

    /// It comes after all that were pushed before, and the caller has seen that there is space.
    pub(crate) fn push(&mut self, record: Record) {
        self.pass_older(record.page());
        self.blocked.words.at(self.gap.start).set(record.0);
        self.gap.start += 1;
    }

    fn pass_older(&mut self, page: usize) {
        while self.gap.end < self.blocked.words.capacity() {
            let record = Record(self.blocked.words.at(self.gap.end).get());
            if record.page() >= page {
                return;
            }
            self.blocked.words.at(self.gap.start).set(record.0);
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
