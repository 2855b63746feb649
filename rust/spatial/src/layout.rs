// SPDX-License-Identifier: GPL-2.0

//! Where blocks lie in the windows.
//!
//! The windows are cut into *tracts* as they are needed, each for blocks of one order. A tract is
//! cut into *cells*, in which a block is followed by as many pages that are never mapped.

use core::ops::Range;
use ironheap_base::{Address, PAGE_SIZE};

/// What one page table maps.
pub(crate) const TABLE_BYTES: usize = 512 * PAGE_SIZE;

/// The most of the windows that is ever used. The allocator's table takes 8 bytes for each GiB.
const MOST_WINDOW_BYTES: usize = 16 << 40;

/// The size of the windows for a machine whose RAM ends at `ram_end`. A block takes a little more
/// than twice its size, and an address keeps the order that it first had.
pub fn window_bytes(ram_end: usize) -> usize {
    (ram_end.saturating_mul(32).clamp(1 << 40, MOST_WINDOW_BYTES)).next_power_of_two()
}

/// The first tract for `order` that starts at `from` or later.
#[inline]
pub(crate) fn tract_from(from: Address, order: u8) -> Range<Address> {
    let bytes = TABLE_BYTES.max((2 * PAGE_SIZE).wrapping_shl(order.into()));
    let start = Address(from.0.wrapping_add(bytes - 1) & !(bytes - 1));
    start..start.plus(bytes)
}

/// Where each block of a tract starts.
///
/// Every other run of cells is shifted by a block, or half of a TLB's sets would have no page.
#[inline]
pub(crate) fn cells_in(
    tract: &Range<Address>,
    order: u8,
) -> impl DoubleEndedIterator<Item = Address> {
    const RUN: usize = 16;
    let (start, shift) = (tract.start, PAGE_SIZE.ilog2() + u32::from(order));
    let places = tract.end.offset_from(start).wrapping_shr(shift);
    let is_used = |place: &usize| place % 2 == place / RUN % 2 && place % (2 * RUN) != 2 * RUN - 1;
    ((0..places).filter(is_used)).map(move |place| start.plus(place.wrapping_shl(shift)))
}
