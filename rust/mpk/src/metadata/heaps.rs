// SPDX-License-Identifier: MIT OR Apache-2.0

//! The groups that have blocks, by address.

use super::bitmap::Word;
use super::store::{Array, Field, Plain, Store};
use crate::error::Result;
use crate::sys::{Pages, PAGE};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The size and alignment of the smallest block.
pub(crate) const GRANULE: usize = 16;

/// A group gets one with its first block.
#[derive(Clone, Copy)]
pub(crate) struct Heap {
    pub(crate) pages: Pages,
    pub(crate) words: Array<Word>,
}

// SAFETY: Zeros are no pages and an empty array.
unsafe impl Plain for Heap {}

/// Hints: where to start looking for space, by a hash of the heap's address.
static CURSORS: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];

impl Heap {
    pub(crate) fn cursor(self) -> &'static AtomicUsize {
        &CURSORS[(self.pages.start / PAGE).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58]
    }
}

/// Highest address first: Linux maps downwards, so a new heap usually goes last.
pub(crate) struct Heaps {
    sorted: Field<Array<Heap>>,
    count: Field<usize>,
}

impl Heaps {
    fn all<'a>(&self, store: &'a Store) -> &'a [Field<Heap>] {
        &self.sorted.get().fields(store)[..self.count.get()]
    }

    pub(crate) fn bytes(&self, store: &Store) -> usize {
        let bitmaps = self.all(store).iter().map(|it| it.get().words.bytes());
        self.sorted.get().bytes() + bitmaps.sum::<usize>()
    }

    /// The heap that `address` is in, if any, and its place.
    pub(crate) fn find(&self, store: &Store, address: usize) -> (Option<Heap>, usize) {
        let all = self.all(store);
        let place = all.partition_point(|heap| heap.get().pages.start > address);
        let heap = all.get(place).map(Field::get);
        let holds_it = |heap: &Heap| address - heap.pages.start < heap.pages.len;
        (heap.filter(holds_it), place)
    }

    fn reserve(&self, store: &Store) -> Result<()> {
        let (old, heaps) = (self.sorted.get(), self.all(store));
        if heaps.len() < old.fields(store).len() {
            return Ok(());
        }
        let len = (heaps.len() * 2).max(PAGE / size_of::<Heap>());
        let new = Array::new(store, len, |new| {
            (new.iter_mut().zip(heaps)).for_each(|(to, from)| *to = from.get());
        })?;
        store.set(&self.sorted, new);
        // SAFETY: Its only stored copy was just replaced.
        unsafe { old.free() };
        Ok(())
    }

    pub(crate) fn get_or_add(&self, store: &Store, pages: Pages) -> Result<Heap> {
        let place = match self.find(store, pages.start) {
            (Some(heap), _) => return Ok(heap),
            (None, place) => place,
        };
        self.reserve(store)?;
        let words = Array::new(store, pages.len / GRANULE / Word::GRANULES, |_| ())?;
        let heap = Heap { pages, words };
        store.set(&self.count, self.count.get() + 1);
        let later = &self.all(store)[place..];
        store.shift(later, 0..later.len() - 1, 1);
        store.set(&later[0], heap);
        heap.cursor().store(0, Relaxed);
        Ok(heap)
    }

    /// For a group that is gone.
    pub(crate) fn remove(&self, store: &Store, pages: Pages) {
        if let (Some(heap), place) = self.find(store, pages.start) {
            let later = &self.all(store)[place..];
            store.shift(later, 1..later.len(), 0);
            store.set(&self.count, self.count.get() - 1);
            // SAFETY: Its entry is gone.
            unsafe { heap.words.free() };
        }
    }
}
