// SPDX-License-Identifier: GPL-2.0

//! The sizes of an arena's chunks, and the bin that each size is sorted into.

use ironheap_base::PAGE_SIZE;

/// The alignment of everything that an arena hands out.
pub(crate) const ALIGN: usize = 8;

/// The size of a cache line.
pub(crate) const LINE: usize = 64;

/// The bins that one word of a bitmap covers.
pub(crate) const GROUP: usize = usize::BITS as usize;

pub(crate) const BINS: usize = 2 * GROUP;

/// Below this each size has a bin to itself. From here on four bins share each power of two.
const EXACT_BELOW: usize = GROUP * ALIGN;

/// A chunk this large can serve whatever a new slab or sheaf needs, a level of the table included.
pub(crate) const SPARE_FROM: usize = PAGE_SIZE + 3 * EXACT_BELOW;

/// A larger size never has a lower bin.
pub(crate) fn bin_of(size: usize) -> usize {
    if size < EXACT_BELOW {
        return size / ALIGN;
    }
    let power = size.ilog2();
    let quarter = (size >> (power - 2)) % 4;
    (GROUP + (power - EXACT_BELOW.ilog2()) as usize * 4 + quarter).min(BINS - 1)
}
