// SPDX-License-Identifier: GPL-2.0

//! How large the windows are, and where a block lies in them.
//!
//! The lower half is for blocks of up to 32 KiB. Each larger order has a sixteenth, so that no
//! number of pointers into its cells can leave the others without an address. A cell is twice as
//! large as its largest block, so unmapped pages follow each block.

use core::ops::Range;
use ironheap_base::{Address, MAX_ORDER, PAGE_SHIFT, PAGE_SIZE};

/// The entries of a page table.
pub(crate) const ENTRIES: usize = 512;
pub(crate) const LEAF_BYTES: usize = ENTRIES * PAGE_SIZE;
pub(crate) const MIDDLE_BYTES: usize = ENTRIES * LEAF_BYTES;

const SMALL_ORDER: u8 = 3;
pub(crate) const CLASSES: usize = (MAX_ORDER - SMALL_ORDER) as usize + 1;

/// The cells in a *span*, which is what a CPU takes for itself at a time.
pub(crate) const CELLS: usize = u32::BITS as usize;

/// The least and the most. Under four-level paging, they come out of vmalloc's 32 TiB.
const BYTES_UNDER_FOUR_LEVELS: (usize, usize) = (1 << 40, 16 << 40);
const BYTES_UNDER_FIVE_LEVELS: (usize, usize) = (16 << 40, 256 << 40);

/// The blocks that share one size of cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class(u8);

impl Class {
    #[inline(always)]
    pub(crate) fn of(order: u8) -> Self {
        Self(order.saturating_sub(SMALL_ORDER))
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..CLASSES as u8).map(Self)
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0) % CLASSES
    }

    /// The pages of its largest block.
    #[inline(always)]
    pub(crate) fn pages(self) -> usize {
        1 << (usize::from(SMALL_ORDER) + self.index())
    }

    #[inline(always)]
    fn cell_shift(self) -> u32 {
        PAGE_SHIFT + u32::from(SMALL_ORDER) + 1 + self.index() as u32
    }

    #[inline(always)]
    fn span_shift(self) -> u32 {
        self.cell_shift() + CELLS.ilog2()
    }
}

/// Names a span.
#[derive(Clone, Copy)]
pub(crate) struct SpanId {
    pub(crate) class: Class,
    pub(crate) number: usize,
}

impl SpanId {
    /// Every other span of small blocks has them in the upper halves of its cells, or they would
    /// use only half of the sets of a TLB.
    #[inline(always)]
    fn uses_upper_halves(self) -> bool {
        self.class.index() == 0 && self.number % 2 == 1
    }

    /// The cells that can have a block. No block may end where the next span's first begins.
    #[inline(always)]
    pub(crate) fn usable_cells(self) -> u32 {
        u32::MAX >> u32::from(self.uses_upper_halves())
    }

    #[inline(always)]
    pub(crate) fn cell(self, index: u32) -> CellId {
        CellId { span: self, index }
    }
}

/// Names a cell.
#[derive(Clone, Copy)]
pub(crate) struct CellId {
    pub(crate) span: SpanId,
    index: u32,
}

impl CellId {
    #[inline(always)]
    pub(crate) fn bit(self) -> u32 {
        1u32.wrapping_shl(self.index)
    }

    /// The cells that share its page table, itself included.
    #[inline(always)]
    pub(crate) fn sharing_leaf(self) -> u32 {
        let count = (CELLS as u32 >> self.span.class.index()).max(1);
        (u32::MAX >> (u32::BITS - count)).wrapping_shl(self.index & !(count - 1))
    }
}

/// Where the windows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// A multiple of 1 GiB.
    pub start: Address,
    /// A power of two, from 4 GiB to 256 TiB.
    pub bytes: usize,
}

impl Layout {
    /// The size for a machine whose RAM ends at `ram_end`. A slab of one page takes 32 times its
    /// size. Memory that is added later can lie anywhere.
    pub fn bytes_for(ram_end: usize, has_five_levels: bool) -> usize {
        let (least, most) = match has_five_levels {
            true => BYTES_UNDER_FIVE_LEVELS,
            false => BYTES_UNDER_FOUR_LEVELS,
        };
        (ram_end.saturating_mul(64).clamp(least, most)).next_power_of_two()
    }

    /// Whether `address` is in the windows.
    #[inline(always)]
    pub fn contains(&self, address: Address) -> bool {
        address.offset_from(self.start) < self.bytes
    }

    /// The offsets of a class's cells.
    #[inline(always)]
    fn zone(&self, class: Class) -> Range<usize> {
        let sixteenth = self.bytes / 16;
        match class.index() {
            0 => 0..self.bytes / 2,
            index => (7 + index).wrapping_mul(sixteenth)..(8 + index).wrapping_mul(sixteenth),
        }
    }

    /// How many spans a class can have.
    #[inline]
    pub(crate) fn spans(&self, class: Class) -> usize {
        self.zone(class).len() >> class.span_shift()
    }

    /// Differs for any two spans, and is below `2^27`.
    #[inline(always)]
    pub(crate) fn serial(&self, span: SpanId) -> usize {
        (self.zone(span.class).start / LEAF_BYTES).wrapping_add(span.number)
    }

    #[inline]
    pub(crate) fn cell_at(&self, address: Address) -> Option<CellId> {
        let offset = address.offset_from(self.start);
        let sixteenth = offset.wrapping_shr((self.bytes / 16).trailing_zeros());
        let index = sixteenth.saturating_sub(7);
        let class = (index < CLASSES).then_some(Class(index as u8))?;
        let in_zone = offset.wrapping_sub(self.zone(class).start);
        let number = in_zone >> class.span_shift();
        Some(SpanId { class, number }.cell(((in_zone >> class.cell_shift()) % CELLS) as u32))
    }

    #[inline(always)]
    pub(crate) fn addresses_of(&self, cell: CellId) -> Range<Address> {
        let class = cell.span.class;
        let number = cell.span.number.wrapping_mul(CELLS) | cell.index as usize;
        let start = (self.start.plus(self.zone(class).start)).plus(number << class.cell_shift());
        start..start.plus(1 << class.cell_shift())
    }

    /// Where a block of `order` lies in `cell`. It is aligned to its size.
    #[inline(always)]
    pub(crate) fn place(&self, cell: CellId, order: u8) -> Address {
        let half = 1usize << SMALL_ORDER;
        let in_half = (cell.index as usize).wrapping_shl(order.into()) % half;
        let page = in_half + half * usize::from(cell.span.uses_upper_halves());
        self.addresses_of(cell).start.plus(page * PAGE_SIZE)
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
