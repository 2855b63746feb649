// SPDX-License-Identifier: GPL-2.0

//! The two lowest levels of the windows' page tables. A *leaf* covers 2 MiB, and goes when it is
//! empty. A *middle* table covers 1 GiB, and stays.

use super::machine::{Machine, Rotating, Table};
use crate::entry::{EntryBits, PRESENT};
use crate::layout::{index_in_leaf, parts, Layout, ENTRIES, LEAF_BYTES, MIDDLE_BYTES};
use crate::method::Method;
use core::marker::PhantomData;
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

    pub(crate) fn into_parts(self) -> (Tables<M>, Method) {
        let tables = Tables {
            layout: self.layout,
            bits: EntryBits {
                page: self.bits.page | PRESENT,
                link: self.bits.link | PRESENT,
                ..self.bits
            },
            count: Cell::new(0),
            unlinked: Cell::new(0),
        };
        (tables, self.method)
    }
}

/// Proof that no table that is linked now is freed during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Kept<'a>(PhantomData<&'a ()>);

impl<'a> Kept<'a> {
    /// A grace period comes before a table is freed.
    #[inline(always)]
    pub(crate) fn pinned<M: Machine>(_: &'a M::Pin) -> Self {
        Self(PhantomData)
    }

    /// Only the next rotation frees what is unlinked during this one.
    #[inline(always)]
    pub(crate) fn rotating(_: &'a Rotating) -> Self {
        Self(PhantomData)
    }
}

/// # Invariants
///
/// For an address in the windows, each entry of the top and middle tables is zero, or has the frame
/// of a page from [`Machine::new_pages`] under `bits.frame_mask`. `unlinked` leads to a chain of
/// such pages, as in [`Unlinked`].
pub(crate) struct Tables<M: Machine> {
    layout: Layout,
    bits: EntryBits,
    count: Cell<usize, M::Store>,
    unlinked: Cell<usize, M::Store>,
}

impl<M: Machine> Tables<M> {
    #[inline(always)]
    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline(always)]
    pub(crate) fn bits(&self) -> &EntryBits {
        &self.bits
    }

    pub(crate) fn bytes(&self) -> usize {
        self.count.get() * PAGE_SIZE
    }

    /// The leaf for `address`, which may be anywhere.
    #[inline(always)]
    pub(crate) fn leaf<'a>(&self, address: Address, proof: Kept<'a>) -> Option<&'a Table> {
        self.follow(self.leaf_link(address)?, proof)
    }

    /// Shows the entries of a block, as far as it has leaves.
    #[inline(always)]
    pub(crate) fn for_each_entry(
        &self,
        address: Address,
        order: u8,
        proof: Kept<'_>,
        mut visit: impl FnMut(&AtomicU64),
    ) {
        for (start, pages) in parts(address, order) {
            if let Some(leaf) = self.leaf(start, proof) {
                let entries = leaf[index_in_leaf(start)..].iter();
                entries.take(pages).for_each(&mut visit);
            }
        }
    }

    /// Sees to it that `address` has a leaf, unless there is no memory. The task is not pinned.
    #[inline(always)]
    pub(crate) fn make_leaf(&self, address: Address, request: M::Request) -> Option<()> {
        self.fill(self.top_link(address)?, request)?;
        self.fill(self.leaf_link(address)?, request)
    }

    /// Removes the leaf for `address`, if there is one. A rotation will free it.
    pub(crate) fn unlink_leaf(&self, address: Address) {
        let link = (self.leaf_link(address)).map_or(0, |link| link.swap(0, Ordering::AcqRel));
        if link == 0 {
            return;
        }
        let frame = self.frame_in(link);
        // SAFETY: The link had a table, which the swap has made this task's to chain.
        let table = unsafe { table_at::<M>(frame) };
        self.unlinked.update(|next| {
            table[0].store((next as u64) << PAGE_SHIFT, Ordering::Relaxed);
            frame.0 + 1
        });
    }

    /// Takes the leaves that have been unlinked so far. It borrows the right to rotate exclusively,
    /// so that no [`Kept`] from that is older, and no leaf is unlinked meanwhile.
    pub(crate) fn take_unlinked(&self, _: &mut Rotating) -> Unlinked<'_, M> {
        match M::is_being_dumped() {
            true => Unlinked(self, 0),
            false => Unlinked(self, self.unlinked.replace_with(|_| 0)),
        }
    }

    #[inline(always)]
    fn fill(&self, link: &AtomicU64, request: M::Request) -> Option<()> {
        match link.load(Ordering::Acquire) {
            0 => self.link_new_table(link, request),
            _ => Some(()),
        }
    }

    #[cold]
    fn link_new_table(&self, link: &AtomicU64, request: M::Request) -> Option<()> {
        let frame = M::new_pages(0, request)?;
        let new = (frame.0 as u64) << PAGE_SHIFT | self.bits.link;
        match link.compare_exchange(0, new, Ordering::AcqRel, Ordering::Acquire) {
            Ok(_) => self.count.update(|count| count + 1),
            // SAFETY: Another CPU was first, so no link leads to this page.
            Err(_) => unsafe { M::free_page(frame) },
        }
        Some(())
    }

    #[inline(always)]
    pub(crate) fn frame_in(&self, entry: u64) -> Frame {
        Frame(((entry & self.bits.frame_mask) >> PAGE_SHIFT) as usize)
    }

    /// `link` is in a top or a middle table, for an address in the windows.
    #[inline(always)]
    fn follow<'a>(&self, link: &AtomicU64, _: Kept<'a>) -> Option<&'a Table> {
        let link = link.load(Ordering::Acquire);
        // SAFETY: Such a link has a frame from `new_pages`, which is not freed during `'a`.
        (link != 0).then(|| unsafe { table_at::<M>(self.frame_in(link)) })
    }

    #[inline(always)]
    fn leaf_link(&self, address: Address) -> Option<&'static AtomicU64> {
        // No middle table is ever freed.
        let middle = self.follow(self.top_link(address)?, Kept(PhantomData))?;
        Some(&middle[address.0 / LEAF_BYTES % ENTRIES])
    }

    #[inline(always)]
    fn top_link(&self, address: Address) -> Option<&'static AtomicU64> {
        // SAFETY: The address is in the windows.
        let top = (self.layout.contains(address)).then(|| unsafe { M::top(address) })?;
        Some(&top[address.0 / MIDDLE_BYTES % ENTRIES])
    }
}

/// # Safety
///
/// `frame` holds a page table, and outlives the use of the result.
#[inline(always)]
pub(super) unsafe fn table_at<'a, M: Machine>(frame: Frame) -> &'a Table {
    // SAFETY: A table is RAM, and is all atomics.
    unsafe { &*(M::address_of(frame).0 as *const Table) }
}

/// Leaves that have been unlinked, though a CPU may still be walking them.
///
/// # Invariants
///
/// The number is zero, or one more than the frame of the first. The first entry of each has that
/// number for the next in place of a frame, and is not present.
#[must_use]
pub(crate) struct Unlinked<'a, M: Machine>(&'a Tables<M>, usize);

impl<M: Machine> Unlinked<'_, M> {
    /// # Safety
    ///
    /// Since they were taken, a grace period has passed and every CPU has flushed its TLB.
    pub(super) unsafe fn free(mut self) {
        let mut freed = 0;
        while let Some(frame) = self.1.checked_sub(1).map(Frame) {
            // SAFETY: No table leads to this one, and neither does any task or any CPU's cache.
            unsafe {
                self.1 = (table_at::<M>(frame)[0].load(Ordering::Relaxed) >> PAGE_SHIFT) as usize;
                M::free_page(frame);
            }
            freed += 1;
            M::cond_resched();
        }
        self.0.count.update(|count| count - freed);
    }
}
