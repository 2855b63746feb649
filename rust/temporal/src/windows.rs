// SPDX-License-Identifier: GPL-2.0

//! The windows, and the choice of a block's alias.

use crate::blocked::Blocked;
use crate::entry::{Entry, Key, PRESENT};
use crate::gate::Gate;
use crate::labels::{Label, Labels};
use crate::machine::{Machine, Table};
use crate::rotation::Collector;
use crate::tables::{index_in_leaf, Missing, Tables, ENTRIES, LEAF_BYTES};
use core::iter;
use core::mem::size_of;
use core::ops::Range;
use core::ptr::{addr_of_mut, NonNull};
use core::sync::atomic::AtomicU64;
use ironheap_base::{Address, Block, Cell, Frame, Name, Store, PAGE_SHIFT, PAGE_SIZE};

/// Where a frame goes if it has not been in a slab since the last scan. Long-lived slabs gather
/// here, and so share their page tables.
const HOME: usize = 0;
pub(crate) const FIRST_TURN: usize = 1;

/// Larger blocks have the upper half of the windows, and these the lower. One pointer blocks a
/// whole alias, so a few that are forged could otherwise leave small slabs no address.
pub const LARGEST_SMALL_ORDER: u8 = 3;

/// Where the windows are, and how their entries are written.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Of the first. It is a multiple of 1 GiB.
    pub start: Address,
    /// The base-2 logarithm of the size of each, which is at least 1 GiB and holds all of RAM.
    pub shift: u32,
    /// How many there are: at least 6.
    pub count: usize,
    /// The bits of a page's entry, but for its frame and key. They include accessed and dirty, so
    /// that no CPU writes to it.
    pub page_bits: u64,
    /// The same for a link to a table.
    pub link_bits: u64,
    /// The bits of a link that hold the frame.
    pub frame_mask: u64,
}

/// The window that new blocks go to, and the key that they get there.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(crate) window: usize,
    pub(crate) key: Key,
}

/// What an address in a window leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alias {
    /// A slab, which may be in the quarantine.
    Live,
    /// Nothing any more. It led to a slab of this cache, if that is known.
    Closed(Option<Name>),
    /// Nothing.
    Clean,
}

/// Why a block has no alias.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoAlias {
    /// There is no memory for a page table.
    OutOfMemory,
    /// Its frames have a clean alias in no window of its half. Other frames may.
    AllUsed,
}

/// The windows. They lie in the machine's store.
pub struct Windows<M: Machine> {
    layout: Layout,
    lasting_key: Key,
    turn: Cell<usize, M::Store>,
    pub(crate) tables: Tables<M>,
    pub(crate) blocked: Blocked<M>,
    pub(crate) labels: Labels<M::Store>,
}

impl<M: Machine> Windows<M> {
    /// Opens the windows and makes their one collector, if there is memory for them.
    ///
    /// # Safety
    ///
    /// The addresses in `layout` are theirs alone and have no tables below the top ones. Every CPU
    /// that enforces keys has [`Gate::first_closed`] closed, and no other of the gate's.
    pub unsafe fn start(
        layout: Layout,
        gate: &dyn Gate,
        request: M::Request,
    ) -> Option<(&Self, Collector<'_, M>)> {
        let place = M::new_store(Block::order_for(size_of::<Self>())?, request)?.0 as *mut Self;
        let tables = Tables::new(layout.frame_mask, layout.link_bits);
        // SAFETY: The pages are ours for good. The value is too large for a stack, and zeros do
        // for its other fields.
        let windows = unsafe {
            M::Store::initialize(NonNull::new(addr_of_mut!((*place).layout))?, layout);
            M::Store::initialize(NonNull::new(addr_of_mut!((*place).tables))?, tables);
            let key = NonNull::new(addr_of_mut!((*place).lasting_key))?;
            M::Store::initialize(key, gate.lasting_key());
            &*place
        };
        windows.set_turn(Turn {
            window: FIRST_TURN,
            key: gate.key(0),
        });
        Some((windows, Collector::new(windows, gate)))
    }

    /// Maps the `2^order` frames from `frame` at a clean alias.
    ///
    /// # Safety
    ///
    /// The caller owns the frames, which are aligned to their size and fit a window.
    #[inline]
    pub unsafe fn map(
        &self,
        frame: Frame,
        order: u8,
        request: M::Request,
    ) -> Result<Address, NoAlias> {
        let mut spare = None;
        let mapped = loop {
            // A statement of its own, so that the pin has gone before `new_table` sleeps.
            // SAFETY: The caller vouches for the frames, and `spare` is a new table.
            let tried = unsafe { self.try_map(frame, order, &mut spare, &M::pin()) };
            match tried {
                Err(NoAlias::OutOfMemory) => match M::new_table(request) {
                    None => break Err(NoAlias::OutOfMemory),
                    table => spare = table,
                },
                mapped => break mapped,
            }
        };
        if let Some(table) = spare {
            // SAFETY: It was never linked.
            unsafe { M::free_table(table) };
        }
        mapped
    }

    /// Undoes [`Windows::map`].
    ///
    /// # Safety
    ///
    /// That gave `address` for this order, and no copy of the address remains. A CPU may keep the
    /// translation until the next rotation.
    pub unsafe fn unmap_unused(&self, address: Address, order: u8) {
        let _pin = M::pin();
        self.for_each_entry(address, order, |place| Entry::CLEAN.write(place));
    }

    /// What `address` leads to, if it is in a window. It can be called in any context.
    pub fn alias(&self, address: Address) -> Option<Alias> {
        let _pin = M::pin();
        self.contains(address)
            .then(|| match self.entry_of(address) {
                Entry::CLEAN => Alias::Clean,
                entry => (entry.label())
                    .map_or(Alias::Live, |label| Alias::Closed(self.labels.name(label))),
            })
    }

    /// The size of their page tables.
    pub fn table_bytes(&self) -> usize {
        self.tables.bytes()
    }

    /// The addresses of them all.
    #[inline]
    pub fn addresses(&self) -> Range<Address> {
        self.layout().start..self.window(self.layout().count).start
    }

    /// Whether `address` is in a window.
    #[inline(always)]
    pub fn contains(&self, address: Address) -> bool {
        let layout = self.layout();
        address.offset_from(layout.start) >> layout.shift < layout.count
    }

    /// Fails with [`NoAlias::OutOfMemory`] only when it has used up `spare`.
    ///
    /// # Safety
    ///
    /// As for [`Windows::map`], and `spare` is a new table if it is any.
    #[inline(always)]
    unsafe fn try_map(
        &self,
        frame: Frame,
        order: u8,
        spare: &mut Option<Frame>,
        _pin: &M::Pin,
    ) -> Result<Address, NoAlias> {
        let (turn, layout) = (self.turn(), self.layout());
        let first = usize::from(order > LARGEST_SMALL_ORDER).wrapping_mul(self.turns());
        let others = (turn.window..self.turns()).chain(FIRST_TURN..turn.window);
        'windows: for window in iter::once(HOME).chain(others) {
            let window = first.wrapping_add(window);
            let address = self.window(window).start.plus(frame.0 << PAGE_SHIFT);
            for (start, pages) in parts(address, order) {
                let is_clean = match self.tables.leaf(start) {
                    Ok(leaf) => are_clean(entries(leaf, start, pages)),
                    // SAFETY: The caller vouches for `spare`.
                    Err(_) => unsafe { self.make_leaf(start, pages, spare) }?,
                };
                if !is_clean {
                    continue 'windows;
                }
            }
            // A rotation looks for its key only in its own window.
            let key = if window == turn.window {
                turn.key
            } else {
                self.lasting_key()
            };
            let mut entry = Entry::live(frame, layout.page_bits | PRESENT, key);
            self.for_each_entry(address, order, |place| {
                entry.write(place);
                entry.0 = entry.0.wrapping_add(PAGE_SIZE as u64);
            });
            return Ok(address);
        }
        Err(NoAlias::AllUsed)
    }

    /// Says whether the `pages` from `start` are clean, and if so sees to it that they have a leaf.
    /// The task is pinned.
    ///
    /// # Safety
    ///
    /// `spare` is a new table if it is any.
    #[cold]
    unsafe fn make_leaf(
        &self,
        start: Address,
        pages: usize,
        spare: &mut Option<Frame>,
    ) -> Result<bool, NoAlias> {
        let wanted = self.page_of(start)..self.page_of(start) + pages;
        let overlaps =
            |(_, run): (Label, Range<usize>)| run.start < wanted.end && wanted.start < run.end;
        loop {
            let (link, is_leaf) = match self.tables.leaf(start) {
                Ok(leaf) => return Ok(are_clean(entries(leaf, start, pages))),
                Err(_) if self.shelved_near(start).any(overlaps) => return Ok(false),
                Err(Missing::Middle(link)) => (link, false),
                Err(Missing::Leaf(link)) => (link, true),
            };
            let frame = spare.take().ok_or(NoAlias::OutOfMemory)?;
            // SAFETY: The table is new and ours. As a leaf it gets the aliases that were shelved
            // from that place. If another CPU was first, nobody has seen it.
            unsafe {
                let table = M::table_at(frame);
                for (label, run) in self.shelved_near(start).filter(|_| is_leaf) {
                    run.for_each(|page| Entry::stale(label).write(&table[page % ENTRIES]));
                }
                if !self.tables.link(link, frame) {
                    table.iter().for_each(|place| Entry::CLEAN.write(place));
                    *spare = Some(frame);
                }
            }
        }
    }

    /// The shelved aliases of the leaf that `address` would be in, and their pages.
    fn shelved_near(&self, address: Address) -> impl Iterator<Item = (Label, Range<usize>)> + '_ {
        let first = self.page_of(address) / ENTRIES * ENTRIES;
        let records = self.blocked.within(first..first + ENTRIES);
        records.filter_map(|record| {
            let label = record.label()?;
            Some((label, record.page()..record.page() + self.part_pages(label)))
        })
    }

    /// The entry that `address` has, or would get with a leaf. The task is pinned.
    #[inline]
    pub(crate) fn entry_of(&self, address: Address) -> Entry {
        match self.tables.leaf(address) {
            Ok(leaf) => Entry::read(&leaf[index_in_leaf(address)]),
            Err(_) => (self.shelved_near(address))
                .find(|(_, run)| run.contains(&self.page_of(address)))
                .map_or(Entry::CLEAN, |(label, _)| Entry::stale(label)),
        }
    }

    /// For a block that has its leaves.
    #[inline(always)]
    pub(crate) fn for_each_entry(
        &self,
        address: Address,
        order: u8,
        mut visit: impl FnMut(&AtomicU64),
    ) {
        for (start, pages) in parts(address, order) {
            if let Ok(leaf) = self.tables.leaf(start) {
                entries(leaf, start, pages).iter().for_each(&mut visit);
            }
        }
    }

    /// How many pages of such a block lie in one leaf.
    #[inline(always)]
    pub(crate) fn part_pages(&self, label: Label) -> usize {
        (1 << self.labels.order(label)).min(ENTRIES)
    }

    #[inline(always)]
    pub(crate) fn page_of(&self, address: Address) -> usize {
        address.offset_from(self.layout().start) >> PAGE_SHIFT
    }

    #[inline(always)]
    pub(crate) fn window(&self, window: usize) -> Range<Address> {
        let Layout { start, shift, .. } = *self.layout();
        let start = start.plus(window.wrapping_shl(shift));
        start..start.plus(1usize.wrapping_shl(shift))
    }

    #[inline(always)]
    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// How many windows each half has.
    #[inline(always)]
    pub(crate) fn turns(&self) -> usize {
        self.layout().count / 2
    }

    #[inline(always)]
    pub(crate) fn lasting_key(&self) -> Key {
        self.lasting_key
    }

    #[inline(always)]
    pub(crate) fn turn(&self) -> Turn {
        let word = self.turn.acquire();
        Turn {
            window: word >> u8::BITS,
            key: Key(word as u8),
        }
    }

    pub(crate) fn set_turn(&self, turn: Turn) {
        let word = turn.window << u8::BITS | usize::from(turn.key.0);
        self.turn.publish(word);
    }
}

/// Where a block starts in each leaf that it lies in, and how many pages it has there.
#[inline(always)]
pub(crate) fn parts(address: Address, order: u8) -> impl Iterator<Item = (Address, usize)> {
    let pages = 1usize.wrapping_shl(order.into());
    (0..(pages / ENTRIES).max(1)).map(move |part| {
        (
            address.plus(part.wrapping_mul(LEAF_BYTES)),
            pages.min(ENTRIES),
        )
    })
}

#[inline(always)]
fn entries(leaf: &Table, start: Address, pages: usize) -> &[AtomicU64] {
    let rest = &leaf[index_in_leaf(start)..];
    &rest[..pages.min(rest.len())]
}

#[inline(always)]
fn are_clean(entries: &[AtomicU64]) -> bool {
    (entries.iter()).all(|place| Entry::read(place) == Entry::CLEAN)
}
