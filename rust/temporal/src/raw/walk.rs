// SPDX-License-Identifier: GPL-2.0

//! Finding the entries of the kernel's page tables that lead to something which has been used.

use super::machine::Table;
use super::ram::{KernelTables, Ram};
use super::tables::table_at;
use crate::entry::{ACCESSED, LARGE, PRESENT, WAS_ACCESSED};
use crate::layout::ENTRIES;
use core::marker::PhantomData;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Relaxed};
use ironheap_base::{Frame, PAGE_SHIFT};

/// The base-2 logarithm of the bytes that an entry covers. Pages are mapped at level 0.
#[inline(always)]
pub(crate) const fn shift_of(level: u32) -> u32 {
    (PAGE_SHIFT + ENTRIES.ilog2() * level) % usize::BITS
}

/// The first of `indices` whose entry has any of `bits`. Most have none, so it branches seldom.
#[inline(always)]
pub(crate) fn first_with(table: &Table, indices: Range<usize>, bits: u64) -> Option<usize> {
    let entries = table.get(indices.clone())?;
    let union = |entries: &[AtomicU64]| entries.iter().fold(0, |all, it| all | it.load(Relaxed));
    let skipped = 16
        * (entries
            .chunks_exact(16)
            .take_while(|it| union(it) & bits == 0))
        .count();
    let mut rest = entries.get(skipped..)?.iter();
    Some(indices.start + skipped + rest.position(|it| it.load(Relaxed) & bits != 0)?)
}

/// Whether the table at `level` for `address` may have copies, which the CPU marks in its place.
/// Each process has one of the top table, and EFI has one of the last table at each upper level.
#[inline(always)]
fn may_be_copied(address: usize, level: u32) -> bool {
    level >= 2 && !address >> shift_of(level + 1) == 0
}

/// Proof that the kernel's tables are locked, and the way to walk them.
pub(crate) struct Walker<M> {
    tables: KernelTables,
    frame_mask: u64,
    machine: PhantomData<fn() -> M>,
}

/// An entry that is present, and has been accessed.
pub(crate) struct Found<'a, M> {
    pub(crate) entry: &'a AtomicU64,
    pub(crate) level: u32,
    /// The first that it covers.
    pub(crate) address: usize,
    /// What the entry held when it was found.
    bits: u64,
    walker: &'a Walker<M>,
}

impl<'a, M: Ram> Found<'a, M> {
    /// The table that it links, unless it maps a large page.
    #[inline(always)]
    pub(crate) fn table(&self) -> Option<&'a Table> {
        // SAFETY: It was a link while interrupts were off, as they are during `'a`.
        (self.bits & LARGE == 0).then(|| unsafe { table_at::<M>(self.walker.frame_in(self.bits)) })
    }
}

impl<M: Ram> Walker<M> {
    /// Runs `work` with the tables locked. `frame_mask` is [`crate::EntryBits::frame_mask`].
    pub(crate) fn with_tables(frame_mask: u64, work: &mut dyn FnMut(&Self)) {
        let walker = Self {
            tables: M::kernel_tables(),
            frame_mask,
            machine: PhantomData,
        };
        M::with_tables_locked(&mut || work(&walker))
    }

    #[inline(always)]
    pub(crate) fn frame_in(&self, entry: u64) -> Frame {
        Frame(((entry & self.frame_mask) >> PAGE_SHIFT) as usize)
    }

    pub(crate) fn top_level(&self) -> u32 {
        self.tables.levels.clamp(4, 5) - 1
    }

    /// The start of the kernel's half.
    pub(crate) fn first_address(&self) -> usize {
        usize::MAX << (shift_of(self.top_level() + 1) - 1)
    }

    /// Looks for the first accessed entry from `address` on, at `level` or mapping a large page
    /// above it, and shows it with interrupts off. In a table at that level, it goes no further
    /// than the `run` of entries that it starts in, which is a power of two. Returns the address to
    /// go on from, unless there is none left. It may do that without having found anything.
    #[inline(always)]
    pub(crate) fn step(
        &self,
        mut address: usize,
        (level, run): (u32, usize),
        visit: impl FnOnce(Found<'_, M>),
    ) -> Option<usize> {
        let after = |address: usize, level, entries: usize| {
            (address | ((entries << shift_of(level)) - 1)).checked_add(1)
        };
        let _quiet = M::hold_interrupts();
        let mut table = self.tables.top;
        for at in (level.max(1)..=self.top_level()).rev() {
            let (index, run) = (
                (address >> shift_of(at)) % ENTRIES,
                if at == level { run } else { ENTRIES },
            );
            let wanted = match may_be_copied(address, at) {
                true => PRESENT,
                false => ACCESSED | WAS_ACCESSED,
            };
            let Some(found) = first_with(table, index..(index | (run - 1)) + 1, wanted) else {
                return after(address, at, run);
            };
            if found != index {
                let start = address & (usize::MAX << shift_of(at));
                // The caller may want none of what lies there.
                let next = start + ((found - index) << shift_of(at));
                if at != level {
                    return Some(next);
                }
                address = next;
            }
            let untracked = &self.tables.untracked;
            if (untracked.start.0..untracked.end.0).contains(&address) {
                return Some(untracked.end.0);
            }
            let (entry, walker) = (&table[found % ENTRIES], self);
            let (bits, start) = (entry.load(Acquire), address & (usize::MAX << shift_of(at)));
            let found = Found {
                entry,
                level: at,
                address: start,
                bits,
                walker,
            };
            if bits & PRESENT == 0 {
                return after(address, at, 1);
            }
            match found.table().filter(|_| at != level) {
                Some(next) => table = next,
                None => {
                    visit(found);
                    return after(address, at, 1);
                }
            }
        }
        None
    }
}
