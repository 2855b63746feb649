// SPDX-License-Identifier: GPL-2.0

//! The two lowest levels of page tables. A *leaf* covers 2 MiB, and a *middle* table 1 GiB.

use crate::entry::PRESENT;
use crate::machine::{Machine, Table};
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering};
use ironheap_base::{Address, Cell, Frame, PAGE_SHIFT, PAGE_SIZE};

pub(crate) const ENTRIES: usize = 512;
pub(crate) const LEAF_BYTES: usize = ENTRIES * PAGE_SIZE;
const MIDDLE_BYTES: usize = ENTRIES * LEAF_BYTES;

/// # Invariants
///
/// For an address in a window, each entry of the top and middle tables is zero, or has the frame
/// of a table from [`Machine::new_table`] under `frame_mask`. Only [`Tables::prune`] removes one.
pub(crate) struct Tables<M: Machine> {
    frame_mask: u64,
    link_bits: u64,
    count: Cell<usize, M::Store>,
}

/// Tables that are no longer linked, though a CPU may have cached a link. They are chained through
/// their first entries, which are not present.
pub(crate) struct Pruned(Option<Frame>);

/// What is in the way of a leaf.
pub(crate) enum Missing<'a> {
    Middle(&'a AtomicU64),
    Leaf(&'a AtomicU64),
}

#[inline(always)]
pub(crate) fn index_in_leaf(address: Address) -> usize {
    address.0 / PAGE_SIZE % ENTRIES
}

impl<M: Machine> Tables<M> {
    pub(crate) fn new(frame_mask: u64, link_bits: u64) -> Self {
        Self {
            frame_mask,
            link_bits: link_bits | PRESENT,
            count: Cell::new(0),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.count.get() * PAGE_SIZE
    }

    /// The leaf for `address`, which is in a window. It stays while the task is pinned, or is the
    /// collector.
    #[inline(always)]
    pub(crate) fn leaf(&self, address: Address) -> Result<&Table, Missing<'_>> {
        let link = top_link::<M>(address);
        let middle = self.follow(link).ok_or(Missing::Middle(link))?;
        let link = &middle[address.0 / LEAF_BYTES % ENTRIES];
        self.follow(link).ok_or(Missing::Leaf(link))
    }

    /// Links a table where one was [`Missing`], unless another CPU was first.
    ///
    /// # Safety
    ///
    /// `table` is from [`Machine::new_table`], and holds what belongs at that place. If this
    /// succeeds it is given up.
    pub(crate) unsafe fn link(&self, link: &AtomicU64, table: Frame) -> bool {
        let entry = (table.0 as u64) << PAGE_SHIFT | self.link_bits;
        let linked = link.compare_exchange(0, entry, Ordering::Release, Ordering::Relaxed);
        (self.count).update(|count| count + usize::from(linked.is_ok()));
        linked.is_ok()
    }

    /// Shows each leaf in `range`, whose ends are multiples of 1 GiB.
    pub(crate) fn for_each_leaf(&self, range: Range<Address>, mut visit: impl FnMut(&Table)) {
        for (_, link) in top_links::<M>(range) {
            let links = self.follow(link).into_iter().flatten();
            links
                .filter_map(|link| self.follow(link))
                .for_each(&mut visit);
        }
    }

    /// Unlinks each leaf in `range` that `keep` does not want, and middle tables that are left
    /// empty.
    ///
    /// # Safety
    ///
    /// Nobody else is using the tables, and `keep` wants each leaf that has a present entry.
    pub(crate) unsafe fn prune(
        &self,
        range: Range<Address>,
        mut keep: impl FnMut(Address, &Table) -> bool,
    ) -> Pruned {
        let mut pruned = Pruned(None);
        for (start, top_link) in top_links::<M>(range) {
            let Some(middle) = self.follow(top_link) else {
                continue;
            };
            let mut is_needed = false;
            for (index, link) in middle.iter().enumerate() {
                match self.follow(link) {
                    Some(leaf) if keep(start.plus(index * LEAF_BYTES), leaf) => is_needed = true,
                    Some(leaf) => self.unlink(link, leaf, &mut pruned),
                    None => (),
                }
            }
            if !is_needed {
                self.unlink(top_link, middle, &mut pruned);
            }
        }
        pruned
    }

    fn unlink(&self, link: &AtomicU64, table: &Table, pruned: &mut Pruned) {
        let frame = self.frame_in(link.swap(0, Ordering::Relaxed));
        let next = pruned.0.replace(frame).map_or(0, |next| next.0 + 1);
        table[0].store((next as u64) << 1, Ordering::Relaxed);
        self.count.set(self.count.get() - 1);
    }

    #[inline(always)]
    fn frame_in(&self, link: u64) -> Frame {
        Frame(((link & self.frame_mask) >> PAGE_SHIFT) as usize)
    }

    #[inline(always)]
    fn follow(&self, link: &AtomicU64) -> Option<&Table> {
        let link = link.load(Ordering::Acquire);
        // SAFETY: By the type's invariants. A pin, or being the collector, keeps `prune` away.
        (link != 0).then(|| unsafe { M::table_at(self.frame_in(link)) })
    }
}

impl Pruned {
    /// # Safety
    ///
    /// Every CPU has flushed its TLB since the tables were unlinked.
    pub(crate) unsafe fn free<M: Machine>(mut self) {
        while let Some(frame) = self.0 {
            // SAFETY: The table is ours alone by now.
            unsafe {
                let next = M::table_at(frame)[0].load(Ordering::Relaxed) >> 1;
                self.0 = (next as usize).checked_sub(1).map(Frame);
                M::free_table(frame);
            }
        }
    }
}

#[inline(always)]
fn top_link<M: Machine>(address: Address) -> &'static AtomicU64 {
    &M::top(address)[address.0 / MIDDLE_BYTES % ENTRIES]
}

fn top_links<M: Machine>(
    range: Range<Address>,
) -> impl Iterator<Item = (Address, &'static AtomicU64)> {
    let starts = (range.start.0..range.end.0).step_by(MIDDLE_BYTES);
    starts.map(|start| (Address(start), top_link::<M>(Address(start))))
}
