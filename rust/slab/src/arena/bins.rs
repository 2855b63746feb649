// SPDX-License-Identifier: GPL-2.0

//! An arena's free chunks, sorted by size so that a fit is found in constant time.

use super::chunk::{Chunk, FreeChunk};
use super::ALIGN;
use crate::list::List;
use crate::meta::Meta;
use crate::platform::Unplaced;
use crate::platform::{Cell, Platform};
use core::ptr::NonNull;
use ironheap_base::PAGE_SIZE;

/// The bins that one word of the bitmap covers.
const GROUP: usize = usize::BITS as usize;

/// Below this each size has a bin to itself. From here on four bins share each power of two.
const EXACT_BELOW: usize = GROUP * ALIGN;

/// A chunk this large can serve whatever a new slab or sheaf needs, a level of the table included.
const SPARE_FROM: usize = PAGE_SIZE + EXACT_BELOW;

fn bin_of(size: usize) -> usize {
    if size < EXACT_BELOW {
        return size / ALIGN;
    }
    let power = size.ilog2();
    let quarter = (size >> (power - 2)) % 4;
    (GROUP + (power - EXACT_BELOW.ilog2()) as usize * 4 + quarter).min(2 * GROUP - 1)
}

/// # Invariants
///
/// No two free chunks are neighbours, and `occupied` has a bit set for each bin that is not empty.
pub(super) struct Bins<P: Platform> {
    occupied: [Cell<usize, P>; 2],
    spare_bytes: Cell<usize, P>,
    bins: [List<FreeChunk<P>, P>; 2 * GROUP],
}

impl<P: Platform> Bins<P> {
    pub(super) fn new() -> Self {
        Self {
            occupied: [0, 0].map(Cell::<_, P>::unplaced),
            spare_bytes: Cell::<_, P>::unplaced(0),
            bins: core::array::from_fn(|_| List::new()),
        }
    }

    /// The free bytes, apart from those in chunks that may be too small to be of use.
    pub(super) fn spare_bytes(&self) -> usize {
        self.spare_bytes.get()
    }

    /// Cuts `bytes` from the smallest chunk that is known to have them.
    pub(super) fn cut(&self, bytes: usize) -> Option<NonNull<u8>> {
        let size = Chunk::<P>::size_for(bytes)?;
        let bin = bin_of(size);
        let fit = self.bins[bin].first().filter(|first| first.size() >= size);
        let chunk = self.remove(fit.or_else(|| self.first_above(bin))?);
        if let Some(rest) = chunk.split(size) {
            self.insert(rest);
        }
        Some(chunk.contents())
    }

    /// Joins a chunk that is no longer in use with the free ones beside it.
    pub(super) fn merge_with_neighbours(&self, mut chunk: Meta<Chunk<P>>) -> Meta<Chunk<P>> {
        if let Some(after) = chunk.free_after() {
            self.remove(after);
            chunk.absorb_next();
        }
        if let Some(before) = chunk.free_before() {
            chunk = self.remove(before);
            chunk.absorb_next();
        }
        chunk
    }

    /// Adds a chunk that has no free neighbour.
    pub(super) fn insert(&self, chunk: Meta<Chunk<P>>) {
        let size = chunk.size();
        let bin = bin_of(size);
        self.bins[bin].push_front(chunk.mark_free());
        let group = &self.occupied[bin / GROUP];
        group.set(group.get() | 1 << (bin % GROUP));
        if size >= SPARE_FROM {
            self.spare_bytes.set(self.spare_bytes() + size);
        }
    }

    fn remove(&self, chunk: Meta<FreeChunk<P>>) -> Meta<Chunk<P>> {
        let size = chunk.size();
        let bin = bin_of(size);
        self.bins[bin].remove(chunk);
        if self.bins[bin].is_empty() {
            let group = &self.occupied[bin / GROUP];
            group.set(group.get() & !(1 << (bin % GROUP)));
        }
        if size >= SPARE_FROM {
            self.spare_bytes.set(self.spare_bytes() - size);
        }
        chunk.mark_taken()
    }

    fn first_above(&self, bin: usize) -> Option<Meta<FreeChunk<P>>> {
        let occupied = self.occupied[0].get() as u128 | (self.occupied[1].get() as u128) << GROUP;
        let above = occupied & (!1 << bin);
        self.bins.get(above.trailing_zeros() as usize)?.first()
    }
}
