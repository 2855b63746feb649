// SPDX-License-Identifier: GPL-2.0

//! The life of a cell: *clean*, mapped, and *closed* until every CPU has flushed its TLB.
//!
//! Cells that are not mapped form chains, through their own page-table entries, so that a release
//! needs no memory. Each CPU has a clean chain and a closed one for each order. It passes whole
//! chains to and from two stacks that all share, so it takes their lock once in many calls.
//!
//! | Entry of a cell's page | Holds |
//! |---|---|
//! | First | The next cell of its chain |
//! | Second | In a chain on a stack, the first cell has the next chain. A cell that a CPU has just closed has its last frame |
//!
//! A page table stays for good. Cells are used again before a tract is added, so the tables follow
//! the peak of each order.

use crate::layout::{cells_in, tract_from, TABLE_BYTES};
use core::mem::{replace, take};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use ironheap_base::{Address, Frame, MAX_ORDER, PAGE_SHIFT, PAGE_SIZE};

const ORDERS: usize = MAX_ORDER as usize + 1;

/// A CPU passes its closed cells on once they have had so many pages.
const PAGES_IN_CHAIN: usize = 128;

/// The TLBs are flushed once so much has been closed for each CPU, or the most in all. Closed cells
/// need tables too, of 1/240 of their size.
const BYTES_BEFORE_FLUSH: usize = 16 << 20;
const MOST_BYTES_BEFORE_FLUSH: usize = 512 << 20;

/// The bits of an entry that can hold a frame. An entry with no others maps nothing.
const FRAME_BITS: u64 = (1 << 52) - PAGE_SIZE as u64;

/// The first page of a cell, as a number in the windows. No cell has page 0, which stands for none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
struct CellId(usize);

const NONE: CellId = CellId(0);

/// What one CPU has at hand. All zeros are its first value.
#[derive(Default)]
#[repr(C)]
pub struct Local([Chains; ORDERS]);

#[derive(Default)]
#[repr(C)]
struct Chains {
    clean: CellId,
    closed: CellId,
    closed_pages: usize,
}

/// What all CPUs share.
#[derive(Default)]
pub struct Shared {
    clean: [CellId; ORDERS],
    closed: [Stack; ORDERS],
    closed_bytes: usize,
}

/// Chains of cells, by their first.
#[derive(Clone, Copy, Default)]
struct Stack {
    top: CellId,
    bottom: CellId,
}

/// The machine whose windows these are.
pub trait Machine {
    /// What the caller of an allocation allows.
    type Request: Copy;

    /// The page-table entry for an address in the windows, if it has a table.
    fn entry(&self, address: Address) -> Option<&AtomicU64>;

    /// The entry that maps `frame`.
    fn mapping(&self, frame: Frame) -> u64;

    /// Sees to it that `address` has a table, unless there is no memory. No lock is held.
    fn make_table(&self, address: Address, request: Self::Request) -> Option<()>;

    /// Runs `work` on this CPU's state, with interrupts off.
    fn with_local<R>(&self, work: impl FnOnce(&mut Local) -> R) -> R;

    /// Runs `work` under the lock of what is shared. It may be called in [`Machine::with_local`].
    fn with_shared<R>(&self, work: impl FnOnce(&mut Shared) -> R) -> R;

    /// Has [`Cells::flush`] called soon. It must not sleep.
    fn ask_for_flush(&self);

    /// Sleeps until every CPU has flushed its TLB.
    fn flush_everywhere(&self);
}

/// Why a block has no cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoCell {
    /// There is no memory for a page table.
    OutOfMemory,
    /// The windows have no room for another tract.
    AllUsed,
}

/// The cells of the windows.
pub struct Cells<M> {
    machine: M,
    windows: Range<Address>,
    flush_at: usize,
    /// Where the next tract can start.
    unused: AtomicUsize,
    /// Whether a cell has been closed since the last flush began.
    is_stale: AtomicBool,
}

impl<M: Machine> Cells<M> {
    /// For a machine with that many `cpus`. `windows` start at a multiple of 1 GiB.
    pub fn new(machine: M, windows: Range<Address>, cpus: usize) -> Self {
        Self {
            machine,
            // The first block needs an unmapped page before it too.
            unused: AtomicUsize::new(windows.start.plus(TABLE_BYTES).0),
            windows,
            flush_at: (cpus.saturating_mul(BYTES_BEFORE_FLUSH)).min(MOST_BYTES_BEFORE_FLUSH),
            is_stale: AtomicBool::new(false),
        }
    }

    /// Maps the `2^order` frames from `first`, between unmapped pages and aligned to their size.
    #[inline]
    pub fn map(&self, first: Frame, order: u8, request: M::Request) -> Result<Address, NoCell> {
        let cell = loop {
            match (self.machine).with_local(|local| self.take_cell(local, first, order)) {
                Some(cell) => break cell,
                // The closed cells have their addresses and tables already.
                None => (self.add_tract(order, request))
                    .inspect_err(|_| self.machine.ask_for_flush())?,
            }
        };
        let mut mapping = self.machine.mapping(first);
        self.for_each_entry(cell, order, |entry| {
            entry.store(mapping, Ordering::Relaxed);
            mapping = mapping.wrapping_add(PAGE_SIZE as u64);
        });
        Ok(self.address_of(cell))
    }

    /// Undoes [`Cells::map`]. A CPU may reach the frames at `address` until the next flush.
    #[inline]
    pub fn unmap(&self, address: Address, first: Frame, order: u8) {
        let cell = self.cell_at(address);
        self.for_each_entry(cell, order, |entry| entry.store(0, Ordering::Relaxed));
        // Whoever finds the mark set, or clears it later, flushes after these stores.
        (self.machine.entry(address)).map(|entry| entry.swap(0, Ordering::SeqCst));
        if !self.is_stale.load(Ordering::SeqCst) {
            self.is_stale.store(true, Ordering::SeqCst);
        }
        let is_due = self.machine.with_local(|local| {
            let chains = &mut local.0[index(order)];
            let is_due = chains.closed_pages >= PAGES_IN_CHAIN && self.pass_on(chains, order);
            self.set_word(cell, FIRST, replace(&mut chains.closed, cell).0);
            self.set_word(cell, SECOND, first.0);
            chains.closed_pages += pages(order);
            is_due
        });
        if is_due {
            self.machine.ask_for_flush()
        }
    }

    /// Flushes the TLBs if a cell has been closed since the last time, and so cleans the chains
    /// that have been passed on. It sleeps, and no two calls overlap.
    pub fn flush(&self) {
        let closed = self.machine.with_shared(|shared| {
            shared.closed_bytes = 0;
            take(&mut shared.closed)
        });
        // If nothing has been closed since the last flush began, that covered these chains.
        if self.is_stale.swap(false, Ordering::SeqCst) {
            self.machine.flush_everywhere();
        }
        self.machine.with_shared(|shared| {
            for (stack, clean) in closed.iter().zip(&mut shared.clean) {
                if stack.top != NONE {
                    self.set_word(stack.bottom, SECOND, replace(clean, stack.top).0);
                }
            }
        })
    }

    #[inline(always)]
    fn take_cell(&self, local: &mut Local, first: Frame, order: u8) -> Option<CellId> {
        let chains = &mut local.0[index(order)];
        // The page allocator is likely to give a CPU what it has just released. Whatever the TLBs
        // hold of that cell is then true again.
        if chains.closed != NONE && self.word(chains.closed, SECOND) == first.0 {
            chains.closed_pages = chains.closed_pages.saturating_sub(pages(order));
            return self.pop(&mut chains.closed, FIRST);
        }
        if chains.clean == NONE {
            let pop_chain = |shared: &mut Shared| self.pop(&mut shared.clean[index(order)], SECOND);
            chains.clean = self.machine.with_shared(pop_chain)?;
        }
        self.pop(&mut chains.clean, FIRST)
    }

    /// A stray write may have led `head` to a mapped cell. The rest of its cells are then lost.
    #[inline(always)]
    fn pop(&self, head: &mut CellId, link: usize) -> Option<CellId> {
        let cell = take(head);
        let entry = self.entry(cell, FIRST)?.load(Ordering::Relaxed);
        (entry != 0 && entry & !FRAME_BITS == 0).then(|| {
            *head = CellId(self.word(cell, link));
            cell
        })
    }

    /// Moves a CPU's closed cells to the shared stack, and says whether a flush has become due.
    #[inline(never)]
    fn pass_on(&self, chains: &mut Chains, order: u8) -> bool {
        let (chain, pages) = (take(&mut chains.closed), take(&mut chains.closed_pages));
        self.machine.with_shared(|shared| {
            let stack = &mut shared.closed[index(order)];
            if stack.top == NONE {
                stack.bottom = chain;
            }
            self.set_word(chain, SECOND, replace(&mut stack.top, chain).0);
            let before = shared.closed_bytes;
            shared.closed_bytes += pages * PAGE_SIZE;
            before < self.flush_at && shared.closed_bytes >= self.flush_at
        })
    }

    /// Puts a new tract's cells on the shared stack, as one chain.
    #[cold]
    fn add_tract(&self, order: u8, request: M::Request) -> Result<(), NoCell> {
        let from = self.unused.load(Ordering::Relaxed);
        let tract = tract_from(Address(from), order);
        if tract.end > self.windows.end {
            return Err(NoCell::AllUsed);
        }
        // Before the tract is taken, so that a failure loses no address.
        let mut tables = (tract.start.0..tract.end.0).step_by(TABLE_BYTES);
        (tables.try_for_each(|start| self.machine.make_table(Address(start), request)))
            .ok_or(NoCell::OutOfMemory)?;
        let claim = (Ordering::Relaxed, Ordering::Relaxed);
        // Whoever was first may have added cells of this order.
        if (self
            .unused
            .compare_exchange(from, tract.end.0, claim.0, claim.1))
        .is_ok()
        {
            let chain = cells_in(&tract, order).rev().fold(NONE, |next, address| {
                self.set_word(self.cell_at(address), FIRST, next.0);
                self.cell_at(address)
            });
            self.machine.with_shared(|shared| {
                self.set_word(
                    chain,
                    SECOND,
                    replace(&mut shared.clean[index(order)], chain).0,
                )
            });
        }
        Ok(())
    }

    #[inline(always)]
    fn for_each_entry(&self, cell: CellId, order: u8, visit: impl FnMut(&AtomicU64)) {
        (0..pages(order))
            .filter_map(|page| self.entry(cell, page))
            .for_each(visit)
    }

    #[inline(always)]
    fn entry(&self, cell: CellId, page: usize) -> Option<&AtomicU64> {
        let address = self.address_of(CellId(cell.0.wrapping_add(page)));
        (cell != NONE && self.windows.contains(&address)).then(|| self.machine.entry(address))?
    }

    /// Numbers are stored inverted, as Linux does against L1TF, so that they name no RAM.
    #[inline(always)]
    fn word(&self, cell: CellId, page: usize) -> usize {
        let entry = self.entry(cell, page).map(|it| it.load(Ordering::Relaxed));
        entry.map_or(0, |entry| ((!entry & FRAME_BITS) >> PAGE_SHIFT) as usize)
    }

    #[inline(always)]
    fn set_word(&self, cell: CellId, page: usize, number: usize) {
        if let Some(entry) = self.entry(cell, page) {
            entry.store(
                !((number as u64) << PAGE_SHIFT) & FRAME_BITS,
                Ordering::Relaxed,
            )
        }
    }

    #[inline(always)]
    fn address_of(&self, cell: CellId) -> Address {
        self.windows.start.plus(cell.0.wrapping_mul(PAGE_SIZE))
    }

    #[inline(always)]
    fn cell_at(&self, address: Address) -> CellId {
        CellId(address.offset_from(self.windows.start) / PAGE_SIZE)
    }
}

/// The pages of a cell whose entries hold its words.
const FIRST: usize = 0;
const SECOND: usize = 1;

#[inline(always)]
fn index(order: u8) -> usize {
    usize::from(order).min(ORDERS - 1)
}

#[inline(always)]
fn pages(order: u8) -> usize {
    1 << index(order)
}
