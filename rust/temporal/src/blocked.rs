// SPDX-License-Identifier: GPL-2.0

//! Stale aliases that are still pointed at, and whose leaf has gone.
//!
//! Left in its leaf, each would hold 4 KiB, and eight bytes that look like a pointer could pin 512
//! times their size. Here it takes one word.

use crate::labels::{Label, LABEL_BITS};
use core::ops::Range;
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};
use core::{mem, ptr, slice};

const REFERENCED: u64 = 1 << LABEL_BITS;
const PAGE_SHIFT_IN_RECORD: u32 = LABEL_BITS + 1;

/// Memory for the records, which the platform allocates and frees.
pub type Shelf = &'static mut [u64];

/// A block, or its part in one leaf. Pages are counted from the first window, so that a record
/// does not look like a pointer. Records sort by page.
#[derive(Clone, Copy)]
pub(crate) struct Record(u64);

impl Record {
    pub(crate) fn new(page: usize, label: Label) -> Self {
        Self((page as u64) << PAGE_SHIFT_IN_RECORD | u64::from(label.number()))
    }

    pub(crate) fn read(place: &AtomicU64) -> Self {
        Self(place.load(Relaxed))
    }

    pub(crate) fn page(self) -> usize {
        (self.0 >> PAGE_SHIFT_IN_RECORD) as usize
    }

    pub(crate) fn label(self) -> Option<Label> {
        Label::from_bits(self.0)
    }

    pub(crate) fn note_reference(place: &AtomicU64) {
        place.store(place.load(Relaxed) | REFERENCED, Relaxed);
    }
}

/// # Invariants
///
/// `records` is null or a [`Shelf`] of `capacity`, whose first `len` are sorted. They count only
/// where there is no leaf. Only an [`Editor`] changes any of this but the records' marks.
pub(crate) struct Blocked {
    records: AtomicPtr<u64>,
    len: AtomicUsize,
    capacity: AtomicUsize,
}

impl Blocked {
    pub(crate) const fn new() -> Self {
        Self {
            records: AtomicPtr::new(ptr::null_mut()),
            len: AtomicUsize::new(0),
            capacity: AtomicUsize::new(0),
        }
    }

    /// How many records there are, and how many there is room for.
    pub(crate) fn fill(&self) -> (usize, usize) {
        (self.len.load(Relaxed), self.capacity.load(Relaxed))
    }

    /// The records that start in `pages`. They stay while the task is pinned.
    pub(crate) fn within(&self, pages: Range<usize>) -> &[AtomicU64] {
        let all = match self.len.load(Relaxed) {
            0 => &[][..],
            // SAFETY: By the type's invariants. Both types have the same layout.
            len => unsafe { slice::from_raw_parts(self.records.load(Relaxed).cast(), len) },
        };
        let before = |page| all.partition_point(|place| Record::read(place).page() < page);
        let found = all.get(before(pages.start)..before(pages.end));
        found.unwrap_or_default()
    }

    /// Starts a change, moving to `larger` if there is one. Gives back the shelf that is not used.
    ///
    /// # Safety
    ///
    /// Nobody else uses the records until the editor is dropped.
    pub(crate) unsafe fn edit(&self, larger: Option<Shelf>) -> (Editor<'_>, Option<Shelf>) {
        let (len, capacity) = self.fill();
        let shelf: Shelf = match capacity {
            0 => &mut [],
            // SAFETY: By the type's invariants, and the caller has the only access.
            _ => unsafe { slice::from_raw_parts_mut(self.records.load(Relaxed), capacity) },
        };
        let mut editor = Editor {
            blocked: self,
            shelf,
            len,
        };
        let unused = larger.map(|larger| {
            if larger.len() <= capacity {
                return larger;
            }
            larger[..len].copy_from_slice(&editor.shelf[..len]);
            mem::replace(&mut editor.shelf, larger)
        });
        (editor, unused.filter(|shelf| !shelf.is_empty()))
    }
}

/// Sorts the records and puts them back when it is dropped.
pub(crate) struct Editor<'a> {
    blocked: &'a Blocked,
    shelf: Shelf,
    len: usize,
}

impl Editor<'_> {
    /// Keeps the records that were marked and that `keep` wants, and clears their marks.
    pub(crate) fn retain_referenced(&mut self, mut keep: impl FnMut(Record) -> bool) {
        for index in 0..mem::take(&mut self.len) {
            let record = self.shelf[index];
            if record & REFERENCED != 0 && keep(Record(record)) {
                self.push(Record(record & !REFERENCED));
            }
        }
    }

    pub(crate) fn room(&self) -> usize {
        self.shelf.len() - self.len
    }

    /// The caller has seen that there is [`Editor::room`].
    pub(crate) fn push(&mut self, record: Record) {
        self.shelf[self.len] = record.0;
        self.len += 1;
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        self.shelf[..self.len].sort_unstable();
        self.blocked.len.store(self.len, Relaxed);
        self.blocked.capacity.store(self.shelf.len(), Relaxed);
        self.blocked.records.store(self.shelf.as_mut_ptr(), Relaxed);
    }
}
