// SPDX-License-Identifier: GPL-2.0

//! How large the windows are, and where they lie.

use core::ops::Range;
use ironheap_base::{Address, Frame, PAGE_SHIFT, PAGE_SIZE};

/// The entries of a page table.
pub(crate) const ENTRIES: usize = 512;
pub(crate) const LEAF_BYTES: usize = ENTRIES * PAGE_SIZE;
pub(crate) const MIDDLE_BYTES: usize = ENTRIES * LEAF_BYTES;

/// A region is at least this many windows large, of which alignment may take one.
const FEWEST_WINDOWS: usize = 16;
const MOST_WINDOWS: usize = 4096;

/// The addresses that the windows may take.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// It lies above the direct map.
    pub start: Address,
    /// A power of two, and at least 16 GiB.
    pub bytes: usize,
}

impl Region {
    /// For a region of so many `bytes`. RAM must end there or before.
    pub fn largest_window(bytes: usize) -> usize {
        bytes / FEWEST_WINDOWS
    }

    /// Windows that hold the physical addresses below `ram_end`, or as many of them as one can.
    /// Each starts a multiple of its size from `direct_map`, so that one mask serves both.
    pub fn place_windows(&self, direct_map: Address, ram_end: usize) -> Layout {
        let reach = ram_end.min(Self::largest_window(self.bytes));
        let size = reach.max(MIDDLE_BYTES).next_power_of_two();
        let padding = direct_map.offset_from(self.start) & (size - 1);
        let shift = size.trailing_zeros();
        Layout {
            start: self.start.plus(padding),
            shift,
            count: ((self.bytes - padding) >> shift).min(MOST_WINDOWS),
        }
    }
}

/// Where the windows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Of the first. It is a multiple of 1 GiB.
    pub start: Address,
    /// The base-2 logarithm of the size of each, which is at least 1 GiB and holds all of RAM.
    pub shift: u32,
    /// How many there are: at least 6.
    pub count: usize,
}

impl Layout {
    /// The addresses of them all.
    #[inline]
    pub fn addresses(&self) -> Range<Address> {
        self.start..self.window(self.count).start
    }

    /// Whether `address` is in a window.
    #[inline(always)]
    pub fn contains(&self, address: Address) -> bool {
        address.offset_from(self.start).wrapping_shr(self.shift) < self.count
    }

    #[inline(always)]
    pub(crate) fn window(&self, window: usize) -> Range<Address> {
        let start = self.start.plus(window.wrapping_shl(self.shift));
        start..start.plus(1usize.wrapping_shl(self.shift))
    }

    #[inline(always)]
    pub(crate) fn alias_of(&self, frame: Frame, window: usize) -> Address {
        self.window(window).start.plus(frame.0 << PAGE_SHIFT)
    }

    /// How many windows there are for small blocks, and how many for large ones.
    #[inline(always)]
    pub(crate) fn per_half(&self) -> usize {
        self.count / 2
    }

    /// The number of a page, counted from the start of the first window.
    #[inline(always)]
    pub(crate) fn page_of(&self, address: Address) -> usize {
        address.offset_from(self.start) >> PAGE_SHIFT
    }
}

#[inline(always)]
pub(crate) fn index_in_leaf(address: Address) -> usize {
    address.0 / PAGE_SIZE % ENTRIES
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
