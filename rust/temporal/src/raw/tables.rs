// SPDX-License-Identifier: GPL-2.0

//! The two lowest levels of page tables. A *leaf* covers 2 MiB, and a *middle* table 1 GiB.

use super::machine::{Alone, Machine, Stopped, Table};
use crate::entry::{Entry, EntryBits, PRESENT};
use crate::layout::{index_in_leaf, parts, Layout, ENTRIES, LEAF_BYTES, MIDDLE_BYTES};
use crate::method::Method;
use core::marker::PhantomData;
use core::mem;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering};
use ironheap_base::{Address, Cell, Frame, PAGE_SHIFT, PAGE_SIZE};

/// The addresses that a machine has set aside for its windows.
///
/// # Invariants
///
/// The conditions of [`Reservation::new`] hold.
pub struct Reservation<M> {
    layout: Layout,
    bits: EntryBits,
    method: Method,
    machine: PhantomData<fn() -> M>,
}

impl<M: Machine> Reservation<M> {
    /// # Safety
    ///
    /// It is the machine's only one. `layout` and `bits` are as their fields say. Nothing else uses
    /// those addresses, which have top tables and no others. Every CPU that enforces the method's
    /// keys has [`Method::first_rights`].
    pub unsafe fn new(layout: Layout, bits: EntryBits, method: Method) -> Self {
        Self {
            layout,
            bits,
            method,
            machine: PhantomData,
        }
    }

    pub(crate) fn method(&self) -> Method {
        self.method
    }

    pub(crate) fn into_tables(self) -> (Tables<M>, Pruner<M>) {
        let tables = Tables {
            layout: self.layout,
            bits: EntryBits {
                page: self.bits.page | PRESENT,
                link: self.bits.link | PRESENT,
                ..self.bits
            },
            count: Cell::new(0),
        };
        (tables, Pruner(PhantomData))
    }
}

/// The right to remove tables. A machine has one.
pub(crate) struct Pruner<M>(PhantomData<fn() -> M>);

/// Proof that no table is removed during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct NoPruning<'a>(PhantomData<&'a ()>);

impl<'a> NoPruning<'a> {
    /// The machine cannot stop while a task is pinned.
    #[inline(always)]
    pub(crate) fn pinned<M: Machine>(_: &'a M::Pin) -> Self {
        Self(PhantomData)
    }

    /// Pruning borrows the [`Alone`] exclusively.
    #[inline(always)]
    pub(crate) fn stopped(_: &'a Stopped) -> Self {
        Self(PhantomData)
    }

    /// Pruning borrows the [`Pruner`] exclusively.
    #[inline(always)]
    pub(crate) fn as_pruner<M>(_: &'a Pruner<M>) -> Self {
        Self(PhantomData)
    }
}

/// A table that is not linked.
///
/// # Invariants
///
/// The frame is from [`Machine::new_table`], and this is the only way to it.
pub(crate) struct NewTable<M: Machine>(Frame, PhantomData<fn() -> M>);

impl<M: Machine> NewTable<M> {
    /// It is zeroed. The task is not pinned.
    #[inline]
    pub(crate) fn get(request: M::Request) -> Option<Self> {
        M::new_table(request).map(|frame| Self(frame, PhantomData))
    }
}

impl<M: Machine> Drop for NewTable<M> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: It came from `new_table`, and no link leads to it.
        unsafe { M::free_table(self.0) }
    }
}

/// The empty link that is in the way of a leaf.
pub(crate) struct Missing<'a> {
    link: &'a AtomicU64,
    is_leaf: bool,
}

/// # Invariants
///
/// For an address in a window, each entry of the top and middle tables is zero, or has the frame of
/// a table from [`Machine::new_table`] under `bits.frame_mask`. Only [`Tables::prune`] removes one.
pub(crate) struct Tables<M: Machine> {
    layout: Layout,
    bits: EntryBits,
    count: Cell<usize, M::Store>,
}

impl<M: Machine> Tables<M> {
    #[inline(always)]
    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline(always)]
    pub(crate) fn page_bits(&self) -> u64 {
        self.bits.page
    }

    pub(crate) fn bytes(&self) -> usize {
        self.count.get() * PAGE_SIZE
    }

    /// The leaf for `address`, which is in a window.
    #[inline(always)]
    pub(crate) fn leaf<'a>(
        &self,
        address: Address,
        proof: NoPruning<'a>,
    ) -> Result<&'a Table, Missing<'a>> {
        let missing = |link, is_leaf| Missing { link, is_leaf };
        let link = self.top_link(address);
        let middle = self.follow(link, proof).ok_or(missing(link, false))?;
        let link = &middle[address.0 / LEAF_BYTES % ENTRIES];
        self.follow(link, proof).ok_or(missing(link, true))
    }

    /// Shows the entries of a block, as far as it has leaves.
    #[inline(always)]
    pub(crate) fn for_each_entry(
        &self,
        address: Address,
        order: u8,
        proof: NoPruning<'_>,
        mut visit: impl FnMut(&AtomicU64),
    ) {
        for (start, pages) in parts(address, order) {
            if let Ok(leaf) = self.leaf(start, proof) {
                entries(leaf, start, pages).iter().for_each(&mut visit);
            }
        }
    }

    /// Links `table` where one is missing, after `fill_leaf` has seen it if it is to be a leaf. If
    /// another CPU was first, it comes back zeroed.
    #[inline]
    pub(crate) fn link(
        &self,
        missing: Missing<'_>,
        table: NewTable<M>,
        fill_leaf: impl FnOnce(&Table),
    ) -> Option<NewTable<M>> {
        // SAFETY: `table` owns the frame. Once linked, it stays for as long as `missing` may.
        let entries = unsafe { M::table_at(table.0) };
        if missing.is_leaf {
            fill_leaf(entries);
        }
        let link = (table.0 .0 as u64) << PAGE_SHIFT | self.bits.link;
        let linked = (missing.link).compare_exchange(0, link, Ordering::Release, Ordering::Relaxed);
        if linked.is_err() {
            entries.iter().for_each(|place| Entry::CLEAN.write(place));
            return Some(table);
        }
        mem::forget(table);
        self.count.update(|count| count + 1);
        None
    }

    /// Shows each leaf in `range`, whose ends are multiples of 1 GiB.
    pub(crate) fn for_each_leaf(
        &self,
        range: Range<Address>,
        proof: NoPruning<'_>,
        mut visit: impl FnMut(&Table),
    ) {
        for (_, link) in self.top_links(range) {
            let links = self.follow(link, proof).into_iter().flatten();
            links
                .filter_map(|link| self.follow(link, proof))
                .for_each(&mut visit);
        }
    }

    /// Unlinks each leaf that `is_needed` rejects, and middle tables that are left empty.
    pub(crate) fn prune(
        &self,
        _: &mut Pruner<M>,
        _: &mut Alone,
        mut is_needed: impl FnMut(Address, &Table) -> bool,
    ) -> Pruned<M> {
        // A table that is unlinked here is not freed before the result is.
        let proof = NoPruning(PhantomData);
        let mut pruned = Pruned(None, PhantomData);
        for (start, top_link) in self.top_links(self.layout.addresses()) {
            let Some(middle) = self.follow(top_link, proof) else {
                continue;
            };
            let mut has_leaf = false;
            for (index, link) in middle.iter().enumerate() {
                match self.follow(link, proof) {
                    Some(leaf) if is_needed(start.plus(index * LEAF_BYTES), leaf) => {
                        has_leaf = true
                    }
                    Some(leaf) => self.unlink(link, leaf, &mut pruned),
                    None => (),
                }
            }
            if !has_leaf {
                self.unlink(top_link, middle, &mut pruned);
            }
        }
        pruned
    }

    fn unlink(&self, link: &AtomicU64, table: &Table, pruned: &mut Pruned<M>) {
        let frame = self.frame_in(link.swap(0, Ordering::Relaxed));
        let next = pruned.0.replace(frame).map_or(0, |next| next.0 + 1);
        table[0].store((next as u64) << 1, Ordering::Relaxed);
        self.count.set(self.count.get() - 1);
    }

    #[inline(always)]
    fn frame_in(&self, link: u64) -> Frame {
        Frame(((link & self.bits.frame_mask) >> PAGE_SHIFT) as usize)
    }

    /// `link` is in a top or a middle table, for an address in a window.
    #[inline(always)]
    fn follow<'a>(&self, link: &AtomicU64, _: NoPruning<'a>) -> Option<&'a Table> {
        let link = link.load(Ordering::Acquire);
        // SAFETY: Such a link has a frame from `new_table`, which is not pruned during `'a`.
        (link != 0).then(|| unsafe { M::table_at(self.frame_in(link)) })
    }

    #[inline(always)]
    fn top_link(&self, address: Address) -> &'static AtomicU64 {
        assert!(self.layout.contains(address));
        // SAFETY: The address is in a window.
        let top = unsafe { M::top(address) };
        &top[address.0 / MIDDLE_BYTES % ENTRIES]
    }

    /// The part of `range` that is in the windows. It is checked once, as most links are empty.
    #[inline(always)]
    fn top_links(
        &self,
        range: Range<Address>,
    ) -> impl Iterator<Item = (Address, &'static AtomicU64)> {
        let all = self.layout.addresses();
        let starts = (range.start.max(all.start).0..range.end.min(all.end).0).step_by(MIDDLE_BYTES);
        starts.map(|start| {
            // SAFETY: The range has been cut down to the windows.
            let top = unsafe { M::top(Address(start)) };
            (Address(start), &top[start / MIDDLE_BYTES % ENTRIES])
        })
    }
}

/// The entries of the `pages` from `start` that are in `leaf`.
#[inline(always)]
pub(crate) fn entries(leaf: &Table, start: Address, pages: usize) -> &[AtomicU64] {
    let rest = &leaf[index_in_leaf(start)..];
    &rest[..pages.min(rest.len())]
}

/// Tables that have been unlinked, though a CPU may have cached a link.
///
/// # Invariants
///
/// They are from [`Machine::new_table`], and are chained through their first entries, which are
/// not present.
#[must_use]
pub struct Pruned<M>(Option<Frame>, PhantomData<fn() -> M>);

impl<M: Machine> Pruned<M> {
    /// Frees them.
    ///
    /// # Safety
    ///
    /// Every CPU has flushed its TLB since they were unlinked.
    pub unsafe fn free(mut self) {
        while let Some(frame) = self.0 {
            // SAFETY: No table leads to this one, and since the flush no CPU's cache does.
            unsafe {
                let next = M::table_at(frame)[0].load(Ordering::Relaxed) >> 1;
                self.0 = (next as usize).checked_sub(1).map(Frame);
                M::free_table(frame);
            }
        }
    }
}
