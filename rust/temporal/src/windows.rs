// SPDX-License-Identifier: GPL-2.0

//! The windows, and the choice of a block's alias.

use crate::blocked::Blocked;
use crate::entry::{Entry, Key, Origin, ORIGINS};
use crate::layout::{index_in_leaf, parts, Layout, ENTRIES};
use crate::method::Method;
use crate::origins::Origins;
use crate::raw::blocks::{Frames, UnusedAlias};
use crate::raw::machine::Machine;
use crate::raw::store::{leak, Arrays, Word};
use crate::raw::tables::{entries, NewTable, NoPruning, Tables};
use core::iter;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use ironheap_base::{Address, Name, PAGE_SIZE};

/// Where a frame goes if it has not been in a slab since the last scan. Long-lived slabs gather
/// here, and so share their page tables.
const PREFERRED_WINDOW: usize = 0;
/// The first of the windows that have an epoch each.
pub(crate) const FIRST_EPOCH_WINDOW: usize = 1;

/// Larger blocks have the upper half of the windows, and these the lower. One pointer blocks a
/// whole alias, so a few that are forged could otherwise leave small slabs no address.
pub const LARGEST_SMALL_ORDER: u8 = 3;

/// The window that new blocks go to until the next rotation, and the key that they get there.
#[derive(Clone, Copy)]
pub(crate) struct Epoch {
    pub(crate) window: usize,
    pub(crate) key: Key,
}

impl Epoch {
    fn to_word(self) -> usize {
        self.window << u8::BITS | usize::from(self.key.0)
    }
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

/// The windows. They lie in the metadata store.
pub struct Windows<M: Machine> {
    pub(crate) lasting_key: Key,
    epoch: Word<M>,
    pub(crate) tables: Tables<M>,
    pub(crate) blocked: Blocked<M>,
    pub(crate) origins: Origins<M>,
}

impl<M: Machine> Windows<M> {
    pub(crate) fn new(
        tables: Tables<M>,
        method: Method,
        request: M::Request,
    ) -> Option<&'static Self> {
        let arrays = Arrays::<M, ORIGINS>::new(request)?;
        let epoch = Epoch {
            window: FIRST_EPOCH_WINDOW,
            key: method.key(0),
        };
        let windows = Self {
            lasting_key: method.lasting_key(),
            epoch: Word::<M>::new(epoch.to_word()),
            tables,
            blocked: Blocked::new(&arrays.words),
            origins: Origins(&arrays.names),
        };
        leak::<M, _>(windows, request)
    }

    /// Maps `frames`, which fit a window, at a clean alias.
    #[inline(never)]
    pub fn map(&self, frames: Frames, request: M::Request) -> Result<Address, NoAlias> {
        let mut spare = None;
        loop {
            // A statement of its own, so that the pin has gone before `NewTable::get` sleeps.
            let tried = self.try_map(&frames, &mut spare, NoPruning::pinned::<M>(&M::pin()));
            if tried != Err(NoAlias::OutOfMemory) {
                return tried;
            }
            spare = Some(NewTable::get(request).ok_or(NoAlias::OutOfMemory)?);
        }
    }

    /// Undoes [`Windows::map`]. A CPU may have the translation cached until the next rotation.
    pub fn unmap_unused(&self, alias: UnusedAlias) {
        let ((address, order), pin) = (alias.into_parts(), M::pin());
        let clean = |place: &AtomicU64| Entry::CLEAN.write(place);
        (self.tables).for_each_entry(address, order, NoPruning::pinned::<M>(&pin), clean);
    }

    /// What `address` leads to, if it is in a window. It can be called in any context.
    pub fn alias(&self, address: Address) -> Option<Alias> {
        if !self.layout().contains(address) {
            return None;
        }
        let entry = self.entry_of(address, NoPruning::pinned::<M>(&M::pin()));
        Some(match entry.origin() {
            _ if entry == Entry::CLEAN => Alias::Clean,
            None => Alias::Live,
            Some(origin) => Alias::Closed(self.origins.name(origin)),
        })
    }

    /// The size of their page tables.
    pub fn table_bytes(&self) -> usize {
        self.tables.bytes()
    }

    /// Where they are.
    #[inline(always)]
    pub fn layout(&self) -> &Layout {
        self.tables.layout()
    }

    /// Fails with [`NoAlias::OutOfMemory`] only when it has used up `spare`. The task is pinned, so
    /// the key of the epoch that it sees does not close meanwhile.
    #[inline(always)]
    fn try_map(
        &self,
        frames: &Frames,
        spare: &mut Option<NewTable<M>>,
        pinned: NoPruning<'_>,
    ) -> Result<Address, NoAlias> {
        let (epoch, layout) = (self.epoch(), self.layout());
        let (frame, order) = (frames.first(), frames.order());
        let first = usize::from(order > LARGEST_SMALL_ORDER).wrapping_mul(layout.per_half());
        let others = (epoch.window..layout.per_half()).chain(FIRST_EPOCH_WINDOW..epoch.window);
        'windows: for window in iter::once(PREFERRED_WINDOW).chain(others) {
            let window = first.wrapping_add(window);
            let address = layout.alias_of(frame, window);
            for (start, pages) in parts(address, order) {
                let is_clean = match self.tables.leaf(start, pinned) {
                    Ok(leaf) => are_clean(entries(leaf, start, pages)),
                    Err(_) => self.make_leaf(start, pages, spare, pinned)?,
                };
                if !is_clean {
                    continue 'windows;
                }
            }
            // A rotation looks for its key only in its own window.
            let key = if window == epoch.window {
                epoch.key
            } else {
                self.lasting_key
            };
            let mut entry = Entry::live(frame, self.tables.page_bits(), key);
            self.tables.for_each_entry(address, order, pinned, |place| {
                entry.write(place);
                entry.0 = entry.0.wrapping_add(PAGE_SIZE as u64);
            });
            return Ok(address);
        }
        Err(NoAlias::AllUsed)
    }

    /// Says whether the `pages` from `start` are clean, and if so sees to it that they have a leaf.
    #[cold]
    fn make_leaf(
        &self,
        start: Address,
        pages: usize,
        spare: &mut Option<NewTable<M>>,
        pinned: NoPruning<'_>,
    ) -> Result<bool, NoAlias> {
        let first = self.layout().page_of(start);
        let overlaps =
            |(_, run): (Origin, Range<usize>)| run.start < first + pages && first < run.end;
        loop {
            let missing = match self.tables.leaf(start, pinned) {
                Ok(leaf) => return Ok(are_clean(entries(leaf, start, pages))),
                Err(_) if self.blocked_near(start).any(overlaps) => return Ok(false),
                Err(missing) => missing,
            };
            let table = spare.take().ok_or(NoAlias::OutOfMemory)?;
            *spare = self.tables.link(missing, table, |leaf| {
                for (origin, run) in self.blocked_near(start) {
                    run.for_each(|page| Entry::stale(origin).write(&leaf[page % ENTRIES]));
                }
            });
        }
    }

    /// The records of blocked aliases for the leaf that `address` would be in, and their pages.
    fn blocked_near(&self, address: Address) -> impl Iterator<Item = (Origin, Range<usize>)> + '_ {
        let first = self.layout().page_of(address) / ENTRIES * ENTRIES;
        let records = self.blocked.within(first..first + ENTRIES);
        records.filter_map(|record| {
            let origin = record.origin()?;
            Some((
                origin,
                record.page()..record.page() + self.part_pages(origin),
            ))
        })
    }

    /// The entry that `address` has, or would get with a leaf.
    #[inline]
    pub(crate) fn entry_of(&self, address: Address, proof: NoPruning<'_>) -> Entry {
        match self.tables.leaf(address, proof) {
            Ok(leaf) => Entry::read(&leaf[index_in_leaf(address)]),
            Err(_) => (self.blocked_near(address))
                .find(|(_, run)| run.contains(&self.layout().page_of(address)))
                .map_or(Entry::CLEAN, |(origin, _)| Entry::stale(origin)),
        }
    }

    /// How many pages of such a block lie in one leaf.
    #[inline(always)]
    pub(crate) fn part_pages(&self, origin: Origin) -> usize {
        (1 << self.origins.order(origin)).min(ENTRIES)
    }

    #[inline(always)]
    pub(crate) fn epoch(&self) -> Epoch {
        let word = self.epoch.acquire();
        Epoch {
            window: word >> u8::BITS,
            key: Key(word as u8),
        }
    }

    pub(crate) fn begin(&self, epoch: Epoch) {
        self.epoch.publish(epoch.to_word());
    }
}

#[inline(always)]
fn are_clean(entries: &[AtomicU64]) -> bool {
    (entries.iter()).all(|place| Entry::read(place) == Entry::CLEAN)
}
