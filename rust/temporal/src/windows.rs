// SPDX-License-Identifier: GPL-2.0

//! The windows: mapping a block in them, closing it, and what an address there leads to.

use crate::entry::{Entry, Key, ACCESSED, PRESENT};
use crate::layout::{index_in_leaf, parts, CellId, Class, Layout};
use crate::method::Method;
use crate::raw::blocks::{Frames, UnusedAlias};
use crate::raw::machine::Machine;
use crate::raw::tables::{Kept, Reservation, Tables};
pub use crate::spans::NoAlias;
use crate::spans::{Span, Spans};
use core::sync::atomic::Ordering::Relaxed;
use ironheap_base::{Address, Cell, Frame, PAGE_SIZE};

/// What an address in the windows leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alias {
    /// A slab, which may be in a quarantine.
    Live,
    /// Nothing any more. It is in or beside a slab that has been closed.
    Closed,
    /// Nothing.
    Clean,
}

/// The windows. They lie in the metadata store.
pub struct Windows<M: Machine> {
    pub(crate) tables: Tables<M>,
    pub(crate) method: Method,
    /// How many rotations have begun. The key of new blocks follows from it.
    pub(crate) epoch: Cell<usize, M::Store>,
    pub(crate) spans: Spans<M>,
}

impl<M: Machine> Windows<M> {
    pub(crate) fn new(reservation: Reservation<M>, request: M::Request) -> Option<Self> {
        let (tables, method) = reservation.into_parts();
        Some(Self {
            spans: Spans::new(*tables.layout(), request)?,
            tables,
            method,
            epoch: Cell::new(0),
        })
    }

    /// Maps `frames` in a clean cell. The task is not pinned, unless `request` does not sleep.
    #[inline(never)]
    pub fn map(&self, frames: Frames, request: M::Request) -> Result<Address, NoAlias> {
        let (frame, order) = frames.into_parts();
        let (cell, span) = self.spans.take_cell(Class::of(order), request)?;
        let address = self.layout().place(cell, order);
        if !parts(address, order).all(|(start, _)| self.tables.make_leaf(start, request).is_some())
        {
            span.give_up(cell);
            return Err(NoAlias::OutOfMemory);
        }
        // The key that a pinned task sees does not close meanwhile.
        let pin = M::pin();
        let key = self.method.key(self.epoch.acquire());
        if key != self.method.lasting_key() && span.keys.get() & key_bit(key) == 0 {
            span.keys.update(|keys| keys | key_bit(key));
        }
        let mut entry = Entry::live(frame, self.tables.bits().page, key).0;
        (self.tables).for_each_entry(address, order, Kept::pinned::<M>(&pin), |place| {
            place.store(entry, Relaxed);
            entry = entry.wrapping_add(PAGE_SIZE as u64);
        });
        Ok(address)
    }

    /// Undoes [`Windows::map`]. A CPU may have the translation cached, so the cell is closed.
    pub fn unmap_unused(&self, alias: UnusedAlias) {
        let (address, order) = alias.into_parts();
        self.close(address, order, None);
        if let Some((cell, span)) = self.cell_at(address) {
            span.give_up(cell);
        }
    }

    /// Closes a block's cell, and unmaps those of its pages that do not have the key `locking`.
    #[inline]
    pub(crate) fn close(&self, address: Address, order: u8, locking: Option<Key>) {
        if let Some((cell, span)) = self.cell_at(address) {
            span.close(cell);
            self.unmap(address, order, locking);
        }
    }

    /// Unmaps what is left of a closed block, and its leaves if they are then empty. Returns how
    /// many more cells that has closed. Only a rotation calls it.
    #[inline]
    pub(crate) fn vacate(&self, address: Address, order: u8) -> u32 {
        if self.method != Method::Unmap {
            self.unmap(address, order, None);
        }
        let unlink = || parts(address, order).for_each(|(start, _)| self.tables.unlink_leaf(start));
        (self.cell_at(address)).map_or(0, |(cell, span)| span.leave(cell, unlink))
    }

    #[inline(always)]
    fn unmap(&self, address: Address, order: u8, but_for: Option<Key>) {
        (self.tables).for_each_entry(address, order, Kept::pinned::<M>(&M::pin()), |place| {
            if !but_for.is_some_and(|key| Entry(place.load(Relaxed)).has_key(key)) {
                place.store(0, Relaxed)
            }
        })
    }

    /// The cell that `address` is in, unless its span has never been used.
    #[inline(always)]
    pub(crate) fn cell_at(&self, address: Address) -> Option<(CellId, Span<'static, M>)> {
        let cell = self.layout().cell_at(address)?;
        Some((cell, self.spans.get(cell.span)?))
    }

    /// The frame that `address` is mapped to, if it is in the windows and is so.
    #[inline(always)]
    pub fn frame_of(&self, address: Address, pin: &M::Pin) -> Option<Frame> {
        let leaf = self.tables.leaf(address, Kept::pinned::<M>(pin))?;
        let entry = leaf[index_in_leaf(address)].load(Relaxed);
        (entry & PRESENT != 0).then(|| self.tables.frame_in(entry))
    }

    /// What `address` leads to, if it is in the windows. It can be called in any context.
    pub fn alias(&self, address: Address) -> Option<Alias> {
        if !self.layout().contains(address) {
            return None;
        }
        if (self.cell_at(address)).is_some_and(|(cell, span)| span.closed() & cell.bit() != 0) {
            return Some(Alias::Closed);
        }
        let pin = M::pin();
        let leaf = self.tables.leaf(address, Kept::pinned::<M>(&pin));
        // Its owner may have made it not present.
        match leaf.is_some_and(|leaf| leaf[index_in_leaf(address)].load(Relaxed) & ACCESSED != 0) {
            true => Some(Alias::Live),
            false => Some(Alias::Clean),
        }
    }

    /// Whether `address` led to a slab, and now faults or soon will.
    #[inline]
    pub fn is_closed(&self, address: Address) -> bool {
        self.alias(address) == Some(Alias::Closed)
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
}

#[inline(always)]
pub(crate) fn key_bit(key: Key) -> usize {
    1usize.wrapping_shl(key.0.into())
}
