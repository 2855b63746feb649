// SPDX-License-Identifier: MIT OR Apache-2.0

//! Blocks within a group's pages. The heap never touches those, so the group can stay closed.

mod bitmap;

use crate::metadata::{Array, Field, Id, Locked, Plain};
use crate::sys::{Pages, PAGE};
use crate::{Error, Result};
use bitmap::{Bitmap, Word};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The size and alignment of the smallest block.
const GRANULE: usize = 16;

/// A group gets one with its first block.
#[derive(Clone, Copy)]
struct Heap {
    pages: Pages,
    words: Array<Word>,
}

// SAFETY: Zeros are no pages and an empty array.
unsafe impl Plain for Heap {}

/// Hints: where to start looking for room, by a hash of the heap's address.
static CURSORS: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];

impl Heap {
    fn cursor(self) -> &'static AtomicUsize {
        &CURSORS[(self.pages.start / PAGE).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58]
    }
}

/// Highest address first: Linux maps downwards, so a new heap usually goes last.
pub(crate) struct Heaps {
    sorted: Field<Array<Heap>>,
    count: Field<usize>,
}

impl Heaps {
    fn all<'a>(&self, locked: &'a Locked) -> &'a [Field<Heap>] {
        &self.sorted.get().fields(locked)[..self.count.get()]
    }

    pub(crate) fn bytes(&self, locked: &Locked) -> usize {
        let bitmaps = self.all(locked).iter().map(|it| it.get().words.bytes());
        self.sorted.get().bytes() + bitmaps.sum::<usize>()
    }

    /// The heap that `address` is in, if any, and its place.
    fn find(&self, locked: &Locked, address: usize) -> (Option<Heap>, usize) {
        let all = self.all(locked);
        let place = all.partition_point(|heap| heap.get().pages.start > address);
        let heap = all.get(place).map(Field::get);
        let holds_it = |heap: &Heap| address - heap.pages.start < heap.pages.len;
        (heap.filter(holds_it), place)
    }

    fn reserve(&self, locked: &Locked) -> Result<()> {
        let (old, heaps) = (self.sorted.get(), self.all(locked));
        if heaps.len() < old.fields(locked).len() {
            return Ok(());
        }
        let len = (heaps.len() * 2).max(PAGE / size_of::<Heap>());
        let new = Array::new(locked, len, |new| {
            (new.iter_mut().zip(heaps)).for_each(|(to, from)| *to = from.get());
        })?;
        locked.set(&self.sorted, new);
        // SAFETY: Its only stored copy was just replaced.
        unsafe { old.free() };
        Ok(())
    }

    fn get_or_add(&self, locked: &Locked, pages: Pages) -> Result<Heap> {
        let place = match self.find(locked, pages.start) {
            (Some(heap), _) => return Ok(heap),
            (None, place) => place,
        };
        self.reserve(locked)?;
        let words = Array::new(locked, pages.len / GRANULE / Word::GRANULES, |_| ())?;
        let heap = Heap { pages, words };
        locked.set(&self.count, self.count.get() + 1);
        let later = &self.all(locked)[place..];
        locked.shift(later, 0..later.len() - 1, 1);
        locked.set(&later[0], heap);
        heap.cursor().store(0, Relaxed);
        Ok(heap)
    }

    /// For a group that is gone.
    pub(crate) fn remove(&self, locked: &Locked, pages: Pages) {
        if let (Some(heap), place) = self.find(locked, pages.start) {
            let later = &self.all(locked)[place..];
            locked.shift(later, 1..later.len(), 0);
            locked.set(&self.count, self.count.get() - 1);
            // SAFETY: Its entry is gone.
            unsafe { heap.words.free() };
        }
    }
}

/// Returns the block's address.
pub(crate) fn allocate(id: Id, size: usize) -> Result<usize> {
    let locked = &Locked::acquire()?;
    let pages = locked.live.groups.get(locked, id)?.pages();
    match size {
        0 => return Err(Error::BadSize),
        _ if size > pages.len => return Err(Error::HeapFull),
        _ => {}
    }
    let heap = locked.live.heaps.get_or_add(locked, pages)?;
    let bitmap = Bitmap::new(locked, heap.words);
    let granules = size.div_ceil(GRANULE);
    let first = (bitmap.find_room(heap.cursor().load(Relaxed), granules))
        .or_else(|| bitmap.find_room(0, granules))
        .ok_or(Error::HeapFull)?;
    bitmap.take(first..first + granules);
    heap.cursor().store(first + granules, Relaxed);
    Ok(pages.start + first * GRANULE)
}

pub(crate) fn free(address: usize) -> Result<()> {
    let locked = &Locked::acquire()?;
    let heap = (locked.live.heaps.find(locked, address).0)
        .filter(|_| address.is_multiple_of(GRANULE))
        .ok_or(Error::BadPointer)?;
    let bitmap = Bitmap::new(locked, heap.words);
    let first = (address - heap.pages.start) / GRANULE;
    bitmap.release(bitmap.block_at(first).ok_or(Error::BadPointer)?);
    heap.cursor().fetch_min(first, Relaxed);
    Ok(())
}
