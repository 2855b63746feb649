// SPDX-License-Identifier: GPL-2.0

//! The page tables of the windows, and Linux's locks around the cells.

use crate::glue::{self, gfp_t};
use core::mem::size_of;
use core::ptr;
use core::sync::atomic::{AtomicU64, Ordering};
use ironheap_base::{Address, Frame, PAGE_SHIFT, PAGE_SIZE};
use ironheap_linux::glue::{ironheap_top_tables, IRONHEAP_TOP_TABLES};
use ironheap_linux::machine::machine;
use ironheap_spatial::{Local, Machine, Shared};

const ENTRIES: usize = PAGE_SIZE / size_of::<u64>();

type Table = [AtomicU64; ENTRIES];

const _: () = assert!(size_of::<Local>() == size_of::<glue::spatial_local>());
const _: () = assert!(size_of::<Shared>() == size_of::<glue::spatial_shared>());

/// The windows.
///
/// # Invariants
///
/// The addresses are the windows, or there are none. This layer has claimed them.
#[derive(Clone, Copy)]
pub(crate) struct Windows {
    start: Address,
    bytes: usize,
    page_bits: u64,
    frame_mask: u64,
}

impl Windows {
    pub(crate) const NONE: Self = Self {
        start: Address(0),
        bytes: 0,
        page_bits: 0,
        frame_mask: 0,
    };

    /// # Safety
    ///
    /// `plan` is from a claim of the windows that has succeeded, or else has a size of zero.
    pub(crate) unsafe fn new(plan: &ironheap_linux::glue::ironheap_window_plan) -> Self {
        Self {
            start: Address(plan.start as usize),
            bytes: plan.size as usize,
            page_bits: plan.page_bits,
            frame_mask: plan.frame_mask,
        }
    }

    pub(crate) fn addresses(&self) -> core::ops::Range<Address> {
        self.start..self.start.plus(self.bytes)
    }

    #[inline(always)]
    pub(crate) fn page_number(&self, address: Address) -> Option<usize> {
        let offset = address.offset_from(self.start);
        (offset < self.bytes).then_some(offset / PAGE_SIZE)
    }

    #[inline(always)]
    fn contains(&self, address: Address) -> bool {
        self.page_number(address).is_some()
    }

    /// `link` is in a top or a middle table of the windows.
    #[inline(always)]
    fn follow(&self, link: &AtomicU64) -> Option<&'static Table> {
        let link = link.load(Ordering::Acquire);
        let table = machine().direct_address(Frame((link & self.frame_mask) as usize / PAGE_SIZE));
        // SAFETY: `spatial_make_table()` has put a page table there, which is never freed.
        (link != 0).then(|| unsafe { &*(table.0 as *const Table) })
    }
}

/// The entry for `address` in a table of that `level`, where the lowest is 0.
#[inline(always)]
fn index(address: Address, level: u32) -> usize {
    (address.0 >> (PAGE_SHIFT + level * ENTRIES.ilog2())) % ENTRIES
}

impl Machine for Windows {
    type Request = gfp_t;

    #[inline(always)]
    fn entry(&self, address: Address) -> Option<&AtomicU64> {
        let number = address.0 / (PAGE_SIZE * ENTRIES.pow(3)) % IRONHEAP_TOP_TABLES as usize;
        // SAFETY: The array has a table for each address in the windows, and no longer changes.
        let top: &Table = (self.contains(address))
            .then(|| unsafe { &*(*ptr::addr_of!(ironheap_top_tables))[number].cast() })?;
        let middle = self.follow(&top[index(address, 2)])?;
        Some(&self.follow(&middle[index(address, 1)])?[index(address, 0)])
    }

    #[inline(always)]
    fn mapping(&self, frame: Frame) -> u64 {
        (frame.0 as u64) << PAGE_SHIFT | self.page_bits
    }

    fn make_table(&self, address: Address, gfp: gfp_t) -> Option<()> {
        // SAFETY: The address is in the windows, which are this layer's.
        (self.contains(address) && unsafe { glue::spatial_make_table(address.0 as _, gfp) })
            .then_some(())
    }

    #[inline(always)]
    fn with_local<R>(&self, work: impl FnOnce(&mut Local) -> R) -> R {
        let mut flags = 0;
        // SAFETY: It gives this CPU's state, which is all words and began as zeros, with interrupts
        // off. No NMI allocates, and no `work` calls this again.
        unsafe {
            let result = work(&mut *glue::spatial_lock_local(&mut flags).cast());
            glue::spatial_unlock_local(flags);
            result
        }
    }

    #[inline(always)]
    fn with_shared<R>(&self, work: impl FnOnce(&mut Shared) -> R) -> R {
        let mut flags = 0;
        // SAFETY: It gives the shared state, which is all words and began as zeros, under its lock.
        unsafe {
            let result = work(&mut *glue::spatial_lock_shared(&mut flags).cast());
            glue::spatial_unlock_shared(flags);
            result
        }
    }

    fn ask_for_flush(&self) {
        // SAFETY: It can be called in any context.
        unsafe { glue::spatial_ask_for_flush() }
    }

    fn flush_everywhere(&self) {
        // SAFETY: Only `Cells::flush` calls it, whose caller may sleep.
        unsafe { glue::spatial_flush_tlbs() }
    }
}
