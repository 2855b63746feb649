// SPDX-License-Identifier: GPL-2.0

//! The region that aliases and stacks lie in: the choice of addresses, and the page tables.
//!
//! Nearly every mapping needs tables of its own, so they go when it does.
//!
//! A CPU sets an entry's accessed bit before it caches the entry. Entries start without that bit,
//! so a mapping that nobody has touched goes without a flush, and its tables are used again at once.
//! Software may still be walking them. So a table keeps its level, and is freed only after a flush.

use crate::machine::{Machine, OutOfMemory};
use core::iter::successors;
use core::slice::Iter;
use core::sync::atomic::{AtomicU64, Ordering::*};
use ironheap_base::{Address, Frame, PAGE_SHIFT, PAGE_SIZE};

const INDEX_BITS: u32 = 9;
const ENTRIES: usize = 1 << INDEX_BITS;
const MOST_LEVELS: usize = 5;
/// The tables of the two top levels are not the region's.
const OWN_LEVELS: usize = MOST_LEVELS - 2;
/// A region is so sparse that a second try is rare.
const TRIES: usize = 64;
/// Empty tables need no clearing, so those of one move are kept for the next.
const SPARE_TABLES_OF_A_LEVEL: usize = 64;

/// A region that nothing else maps, and the bits of its entries.
///
/// The top table must link a table for every address in the region. Neither is ever freed, and
/// any table below them serves the region alone.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The table that all others hang from.
    pub top: Frame,
    /// Four or five.
    pub levels: usize,
    /// The region's first address.
    pub start: Address,
    /// Its size.
    pub pages: usize,
    /// Of an entry that links a table.
    pub link_bits: u64,
    /// Executable and read-only.
    pub code_bits: u64,
    /// Read-only.
    pub key_bits: u64,
    /// Writable.
    pub stack_bits: u64,
    /// What a CPU sets in an entry that it uses. None of the above has it. Whoever clears it in a
    /// link leaves some other mark there, until every CPU has been flushed.
    pub accessed_bit: u64,
    /// The bits of an entry that hold its frame.
    pub frame_mask: u64,
}

/// Mapped pages, with an unmapped one on either side.
#[must_use]
pub(crate) struct Mapping {
    pub(crate) start: Address,
    pages: usize,
}

/// Empty tables, each of which names the next in an entry that is not present.
struct TableList {
    top: Frame,
    count: usize,
}

impl TableList {
    const EMPTY: Self = Self {
        top: Frame(0),
        count: 0,
    };

    fn push(&mut self, machine: &impl Machine, table: Frame) {
        machine.table(table)[0].store(entry_for(self.top, 0), Relaxed);
        self.top = table;
        self.count += 1;
    }

    fn pop(&mut self, machine: &impl Machine) -> Option<Frame> {
        self.count = self.count.checked_sub(1)?;
        let table = self.top;
        self.top = Frame(machine.table(table)[0].swap(0, Relaxed) as usize >> PAGE_SHIFT);
        Some(table)
    }
}

fn entry_for(frame: Frame, bits: u64) -> u64 {
    (frame.0 << PAGE_SHIFT) as u64 | bits
}

/// The entry for `address` in `table`. Pages are mapped at level 0.
fn entry_in(machine: &impl Machine, table: Frame, level: usize, address: Address) -> &AtomicU64 {
    let index = address.0 >> (PAGE_SHIFT + INDEX_BITS * level as u32);
    &machine.table(table)[index % ENTRIES]
}

/// Nearly all tables are empty when this is asked, so it branches seldom.
fn is_empty(table: &[AtomicU64]) -> bool {
    let union = |entries: &[AtomicU64]| entries.iter().fold(0, |all, it| all | it.load(Relaxed));
    table.chunks_exact(32).all(|entries| union(entries) == 0)
}

/// Those pages of a range that share a table of level 0.
struct Run {
    start: Address,
    /// How many pages of the range come before it.
    first: usize,
    pages: usize,
}

impl Run {
    fn entries_in<'a>(&self, machine: &'a impl Machine, table: Frame) -> Iter<'a, AtomicU64> {
        machine.table(table)[(self.start.0 >> PAGE_SHIFT) % ENTRIES..][..self.pages].iter()
    }
}

fn runs(start: Address, pages: usize) -> impl Iterator<Item = Run> {
    let run_from = move |first: usize| {
        let start = start.plus(first * PAGE_SIZE);
        let left_in_table = ENTRIES - (start.0 >> PAGE_SHIFT) % ENTRIES;
        (first < pages).then(|| Run {
            start,
            first,
            pages: left_in_table.min(pages - first),
        })
    };
    successors(run_from(0), move |run| run_from(run.first + run.pages))
}

/// The tables on the way to an address, by level. Those below `lowest` are missing.
struct Path {
    tables: [Frame; MOST_LEVELS],
    lowest: usize,
}

pub(crate) struct Region {
    pub(crate) layout: Layout,
    /// Whether a CPU may have cached something that has been unmapped.
    needs_flush: bool,
    /// By level. A CPU may still walk some if a flush is needed.
    unlinked: [TableList; OWN_LEVELS],
    /// All that it holds.
    pub(crate) tables: usize,
}

impl Region {
    pub(crate) fn new(layout: Layout) -> Self {
        Self {
            layout,
            needs_flush: false,
            unlinked: [TableList::EMPTY; OWN_LEVELS],
            tables: 0,
        }
    }

    /// Maps `pages` pages at a random place. `page` gives the frame and the bits of each.
    pub(crate) fn map(
        &mut self,
        machine: &impl Machine,
        pages: usize,
        page: impl Fn(usize) -> (Frame, u64),
    ) -> Result<Mapping, OutOfMemory> {
        // Or a CPU could still find its way from a free place, or into a table, to other pages.
        self.flush(machine);
        let start = self.choose(machine, pages)?;
        for run in runs(start, pages) {
            let Ok(table) = self.make_tables(machine, run.start) else {
                // With this page, for the tables that it did get.
                let pages = run.first + 1;
                self.unmap(machine, Mapping { start, pages });
                return Err(OutOfMemory);
            };
            for (entry, index) in run.entries_in(machine, table).zip(run.first..) {
                let (frame, bits) = page(index);
                entry.store(entry_for(frame, bits), Release);
            }
        }
        Ok(Mapping { start, pages })
    }

    /// CPUs can reach the pages until [`Region::flush`].
    pub(crate) fn unmap(&mut self, machine: &impl Machine, mapping: Mapping) {
        for run in runs(mapping.start, mapping.pages) {
            let path = self.path(machine, run.start);
            if path.lowest == 0 {
                let entries = run.entries_in(machine, path.tables[0]);
                let bits = entries.fold(0, |bits, entry| bits | entry.swap(0, AcqRel));
                self.needs_flush |= bits & self.layout.accessed_bit != 0;
            }
            self.unlink_empty_tables(machine, &path, run.start);
        }
    }

    /// Makes every CPU forget what has been unmapped, if any may know of it.
    pub(crate) fn flush(&mut self, machine: &impl Machine) {
        if self.needs_flush {
            self.flush_regardless(machine);
        }
    }

    /// Returns when nothing walks the tables from before the call. It is a fence too.
    pub(crate) fn flush_regardless(&mut self, machine: &impl Machine) {
        self.needs_flush = false;
        machine.flush_everywhere();
        for tables in &mut self.unlinked {
            for _ in SPARE_TABLES_OF_A_LEVEL..tables.count {
                (tables.pop(machine).into_iter()).for_each(|table| machine.free_page(table));
                self.tables -= 1;
            }
        }
    }

    fn choose(&self, machine: &impl Machine, pages: usize) -> Result<Address, OutOfMemory> {
        let with_guards = pages + 2;
        let places = (self.layout.pages.checked_sub(with_guards)).ok_or(OutOfMemory)? + 1;
        let page = |index: usize| self.layout.start.plus(index * PAGE_SIZE);
        (0..TRIES)
            .map(|_| machine.random() as usize % places)
            .find(|&first| runs(page(first), with_guards).all(|run| self.is_free(machine, &run)))
            .map(|first| page(first + 1))
            .ok_or(OutOfMemory)
    }

    fn is_free(&self, machine: &impl Machine, run: &Run) -> bool {
        let path = self.path(machine, run.start);
        path.lowest > 0 || (run.entries_in(machine, path.tables[0])).all(|it| it.load(Relaxed) == 0)
    }

    fn path(&self, machine: &impl Machine, address: Address) -> Path {
        let mut path = Path {
            tables: [self.layout.top; MOST_LEVELS],
            lowest: self.layout.levels - 1,
        };
        while path.lowest > 0 {
            let link = entry_in(machine, path.tables[path.lowest], path.lowest, address);
            match link.load(Relaxed) {
                0 => break,
                link => {
                    path.lowest -= 1;
                    path.tables[path.lowest] =
                        Frame((link & self.layout.frame_mask) as usize >> PAGE_SHIFT);
                }
            }
        }
        path
    }

    /// Returns the table of level 0.
    fn make_tables(&mut self, machine: &impl Machine, at: Address) -> Result<Frame, OutOfMemory> {
        let path = self.path(machine, at);
        let mut table = path.tables[path.lowest];
        for level in (1..=path.lowest).rev() {
            let lower = match self.unlinked[level - 1].pop(machine) {
                Some(spare) => spare,
                None => {
                    let fresh = machine.new_page()?;
                    self.tables += 1;
                    fresh
                }
            };
            let link = entry_for(lower, self.layout.link_bits);
            entry_in(machine, table, level, at).store(link, Release);
            table = lower;
        }
        Ok(table)
    }

    fn unlink_empty_tables(&mut self, machine: &impl Machine, path: &Path, address: Address) {
        for level in path.lowest..self.layout.levels - 2 {
            let table = path.tables[level];
            if !is_empty(machine.table(table)) {
                return;
            }
            let link = entry_in(machine, path.tables[level + 1], level + 1, address);
            self.needs_flush |= link.swap(0, AcqRel) != entry_for(table, self.layout.link_bits);
            self.unlinked[level].push(machine, table);
        }
    }
}
