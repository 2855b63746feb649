// SPDX-License-Identifier: GPL-2.0

//! The state of each cell, and the search for a clean one.

use crate::layout::{CellId, Class, Layout, SpanId, CELLS, CLASSES};
use crate::raw::machine::Machine;
use crate::raw::pages::{zeroed, Directory, Guarded};
use core::array;
use ironheap_base::Cell;

const SPANS_IN_PAGE: usize = 128;

/// A CPU takes a used span only if it gets so many cells for the trouble.
const WORTHWHILE_CELLS: u32 = CELLS as u32 / 4;

/// It looks at so many for that, before it takes one that has never been used.
const MOST_PROBES: usize = 256;

type Word<M> = Cell<usize, <M as Machine>::Store>;

/// Two sets of cells, in one word.
#[derive(Clone, Copy)]
struct Pair(u32, u32);

impl Pair {
    #[inline(always)]
    fn unpack(word: usize) -> Self {
        Self(word as u32, (word >> u32::BITS) as u32)
    }

    #[inline(always)]
    fn pack(self) -> usize {
        self.0 as usize | (self.1 as usize) << u32::BITS
    }
}

/// What is known of one span's cells. Each has a bit in each set.
pub(crate) struct Span<'a, M: Machine> {
    pub(crate) id: SpanId,
    /// Those that are *taken*, so that their leaf stays, and those that are closed. A live cell is
    /// only taken, and a clean one is neither.
    state: &'a Word<M>,
    /// Those that the scan has found no pointer to so far, and those that it is looking for.
    marks: &'a Word<M>,
    /// The keys that its blocks have been given, as bits.
    pub(crate) keys: &'a Word<M>,
}

impl<M: Machine> Span<'_, M> {
    #[inline(always)]
    fn state(&self) -> Pair {
        Pair::unpack(self.state.acquire())
    }

    #[inline(always)]
    fn change(&self, change: impl Fn(Pair) -> Pair) -> Pair {
        Pair::unpack((self.state).replace_with(|word| change(Pair::unpack(word)).pack()))
    }

    #[inline(always)]
    pub(crate) fn taken(&self) -> u32 {
        self.state().0
    }

    #[inline(always)]
    pub(crate) fn closed(&self) -> u32 {
        self.state().1
    }

    #[inline(always)]
    fn clean(&self, Pair(taken, closed): Pair) -> u32 {
        self.id.usable_cells() & !(taken | closed)
    }

    #[inline(always)]
    fn take_clean_cell(&self) -> Option<CellId> {
        loop {
            let old = self.state();
            let clean = Some(self.clean(old)).filter(|&clean| clean != 0)?;
            let cell = self.id.cell(clean.trailing_zeros());
            if (self.state).compare_and_swap(old.pack(), Pair(old.0 | cell.bit(), old.1).pack()) {
                return Some(cell);
            }
        }
    }

    /// The cell stays taken until [`Span::leave`].
    #[inline]
    pub(crate) fn close(&self, cell: CellId) {
        self.change(|Pair(taken, closed)| Pair(taken, closed | cell.bit()));
    }

    /// Gives up a cell that is taken, and leaves its leaf in place.
    pub(crate) fn give_up(&self, cell: CellId) {
        self.change(|Pair(taken, closed)| Pair(taken & !cell.bit(), closed));
    }

    /// Gives up a cell that is taken. If it was the last in its leaf, `unlink` is called while
    /// nobody can take another there. No sweep may be under way.
    ///
    /// A CPU may keep the link cached until the next flush, and would not find a new leaf. So all
    /// cells there then wait for a scan that begins later. Returns how many of them were clean.
    #[inline]
    pub(crate) fn leave(&self, cell: CellId, unlink: impl FnOnce()) -> u32 {
        let (own, leaf) = (cell.bit(), cell.sharing_leaf());
        let before = self.change(|Pair(taken, closed)| match taken & leaf == own {
            true => Pair(taken | leaf, closed),
            false => Pair(taken & !own, closed),
        });
        if before.0 & leaf != own {
            return 0;
        }
        unlink();
        if self.marks.get() != 0 {
            self.marks.update(|marks| marks & !Pair(leaf, leaf).pack());
        }
        let clean = self.clean(before) & leaf;
        self.change(|Pair(taken, closed)| Pair(taken & !leaf, closed | clean));
        clean.count_ones()
    }

    /// Makes the cells that are closed and unmapped candidates, and returns them.
    #[inline]
    pub(crate) fn mark_candidates(&self) -> u32 {
        let Pair(taken, closed) = self.state();
        let candidates = closed & !taken;
        if candidates != 0 {
            self.marks.set(Pair(candidates, candidates).pack());
        }
        candidates
    }

    #[inline]
    pub(crate) fn note_pointer(&self, cell: CellId) {
        let bit = Pair(cell.bit(), 0).pack();
        if self.marks.get() & bit != 0 {
            self.marks.update(|marks| marks & !bit);
        }
    }

    /// Cleans the cells that are still candidates, and says how many others were.
    #[inline]
    pub(crate) fn sweep(&self) -> usize {
        let Pair(unseen, sought) = Pair::unpack(self.marks.get());
        if sought != 0 {
            self.marks.set(0);
            self.change(|Pair(taken, closed)| Pair(taken, closed & !unseen));
        }
        (sought & !unseen).count_ones() as usize
    }
}

/// Why there is no cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoAlias {
    /// There is no memory for a page table, or for the cell's state.
    OutOfMemory,
    /// Nearly all cells for that order are live or closed.
    AllUsed,
}

/// How far a class has got with its spans.
struct Supply<M: Machine> {
    /// How many have ever been used.
    used: Word<M>,
    /// The next to look at for clean cells, and the end of that search until the next sweep.
    next: Word<M>,
    end: Word<M>,
}

/// All spans. They are used lowest first, so that few page tables are in use.
pub(crate) struct Spans<M: Machine> {
    layout: Layout,
    pages: Directory<[[Word<M>; 4]; SPANS_IN_PAGE], Guarded<M>>,
    /// For each CPU and class, one more than the number of the span that it is filling.
    current: &'static [[Word<M>; CLASSES]],
    supplies: [Supply<M>; CLASSES],
}

impl<M: Machine> Spans<M> {
    pub(crate) fn new(layout: Layout, request: M::Request) -> Option<Self> {
        Some(Self {
            layout,
            pages: Directory::new(request)?,
            current: zeroed::<Guarded<M>, _>(M::possible(), request)?,
            supplies: array::from_fn(|_| Supply {
                used: Cell::new(0),
                next: Cell::new(0),
                end: Cell::new(0),
            }),
        })
    }

    #[inline(always)]
    fn view(id: SpanId, [state, marks, keys, _]: &[Word<M>; 4]) -> Span<'_, M> {
        Span {
            id,
            state,
            marks,
            keys,
        }
    }

    /// A span that has no state has only clean cells.
    #[inline(always)]
    pub(crate) fn get(&self, id: SpanId) -> Option<Span<'static, M>> {
        let serial = self.layout.serial(id);
        let page = self.pages.get(serial / SPANS_IN_PAGE)?;
        Some(Self::view(id, &page[serial % SPANS_IN_PAGE]))
    }

    /// How many spans of the class may have a cell that is not clean.
    #[inline]
    pub(crate) fn used(&self, class: Class) -> usize {
        self.supplies[class.index()].used.get()
    }

    /// Takes a clean cell. Only once in several calls does it write what other CPUs read.
    #[inline(always)]
    pub(crate) fn take_cell(
        &self,
        class: Class,
        request: M::Request,
    ) -> Result<(CellId, Span<'static, M>), NoAlias> {
        // A task that moves on, or an interrupt, only shares the span.
        let ours = self.current.get(M::current(&M::pin()));
        let current = &ours.ok_or(NoAlias::OutOfMemory)?[class.index()];
        let mut span =
            (current.get().checked_sub(1)).and_then(|number| self.get(SpanId { class, number }));
        loop {
            if let Some(found) = span.and_then(|span| Some((span.take_clean_cell()?, span))) {
                return Ok(found);
            }
            let next = self.next_span(class, request)?;
            current.set(next.id.number + 1);
            span = Some(next);
        }
    }

    #[inline(never)]
    fn next_span(&self, class: Class, request: M::Request) -> Result<Span<'static, M>, NoAlias> {
        let (supply, most) = (&self.supplies[class.index()], self.layout.spans(class));
        let number = loop {
            if let Some(number) = self.probe(class) {
                break number;
            }
            let used = supply.used.replace_with(|used| (used + 1).min(most));
            if used < most {
                break used;
            }
            if supply.next.get() >= supply.end.get() {
                return Err(NoAlias::AllUsed);
            }
        };
        let id = SpanId { class, number };
        let serial = self.layout.serial(id);
        let page = self.pages.get_or_make(serial / SPANS_IN_PAGE, request);
        Ok(Self::view(
            id,
            &page.ok_or(NoAlias::OutOfMemory)?[serial % SPANS_IN_PAGE],
        ))
    }

    /// Looks among the next few used spans for one that is worth taking.
    fn probe(&self, class: Class) -> Option<usize> {
        let supply = &self.supplies[class.index()];
        let is_worthwhile = |&number: &usize| {
            let span = self.get(SpanId { class, number });
            span.map_or(true, |it| {
                it.clean(it.state()).count_ones() >= WORTHWHILE_CELLS
            })
        };
        loop {
            let from = supply.next.get();
            let to = supply.end.get().min(from + MOST_PROBES);
            let found = (from..to).find(is_worthwhile);
            if from >= to || (supply.next).compare_and_swap(from, found.map_or(to, |it| it + 1)) {
                return found;
            }
        }
    }

    /// Has the search start again from the lowest span, after a sweep.
    pub(crate) fn rewind(&self) {
        for supply in &self.supplies {
            supply.end.set(supply.used.get());
            supply.next.set(0);
        }
    }
}
