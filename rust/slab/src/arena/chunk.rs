// SPDX-License-Identifier: GPL-2.0

//! The pieces that an arena's blocks are cut into.
//!
//! A *region* is a row of chunks followed by a [`RegionEnd`]. Each chunk begins with its own size
//! and that of the chunk before it, so both neighbours can be found. The arena's lock guards the
//! headers.

use super::ALIGN;
use crate::list::{Linked, Links};
use crate::meta::Meta;
use crate::platform::Unplaced;
use crate::platform::{Cell, Platform};
use core::mem::size_of;
use core::ptr::NonNull;
use ironheap_base::Block;

/// Set in the size of a chunk that is in a bin.
const FREE: u32 = 1;

/// A chunk's header.
///
/// # Invariants
///
/// Another header lies `size` bytes on, unless that is zero, and one lies `size_before` bytes
/// back, unless that is zero. A chunk marked [`FREE`] is a [`FreeChunk`].
#[repr(C, align(8))]
pub(super) struct Chunk<P: Platform> {
    size: Cell<u32, P>,
    size_before: Cell<u32, P>,
}

/// A chunk in a bin.
#[repr(C)]
pub(super) struct FreeChunk<P: Platform> {
    header: Chunk<P>,
    links: Links<Self, P>,
}

impl<P: Platform> Linked<P> for FreeChunk<P> {
    #[inline]
    fn links(&self) -> &Links<Self, P> {
        &self.links
    }
}

/// The header of size zero that ends a region.
#[repr(C)]
struct RegionEnd<P: Platform> {
    header: Chunk<P>,
    /// The block, if the region is all of it.
    block: Option<Block>,
}

impl<P: Platform> Chunk<P> {
    const HEADER: usize = size_of::<Self>();
    const SMALLEST: usize = size_of::<FreeChunk<P>>();

    /// A region this much larger than a request can serve it.
    pub(super) const REGION_OVERHEAD: usize = Self::SMALLEST + ALIGN + size_of::<RegionEnd<P>>();

    /// The size of the chunk that serves a request for `bytes`.
    #[inline]
    pub(super) fn size_for(bytes: usize) -> Option<usize> {
        let size = bytes.checked_add(Self::HEADER + ALIGN - 1)? & !(ALIGN - 1);
        Some(size.max(Self::SMALLEST))
    }

    #[inline]
    fn header(size: usize, size_before: usize) -> Self {
        Self {
            size: Cell::<_, P>::unplaced(size as u32),
            size_before: Cell::<_, P>::unplaced(size_before as u32),
        }
    }

    /// Makes a region of one chunk.
    ///
    /// # Safety
    ///
    /// The `len` bytes at `start` are unused metadata. Both are multiples of [`ALIGN`], and `len`
    /// is at least [`Chunk::REGION_OVERHEAD`].
    pub(super) unsafe fn new_region(
        start: NonNull<u8>,
        len: usize,
        block: Option<Block>,
    ) -> Meta<Self> {
        let size = len - size_of::<RegionEnd<P>>();
        let header = Self::header(0, size);
        // SAFETY: Both lie in the caller's bytes.
        unsafe {
            let chunk = Meta::new::<P>(start, Self::header(size, 0));
            Meta::new::<P>(chunk.offset(size as isize), RegionEnd { header, block });
            chunk
        }
    }

    /// The chunk that `place` is the contents of.
    ///
    /// # Safety
    ///
    /// `place` came from [`Meta::contents`], and has not been freed.
    #[inline]
    pub(super) unsafe fn holding(place: NonNull<u8>) -> Meta<Self> {
        // SAFETY: A header precedes the contents.
        unsafe { Meta::from_raw(NonNull::new_unchecked(place.as_ptr().sub(Self::HEADER))) }
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        (self.size.get() & !FREE) as usize
    }
}

impl<P: Platform> Meta<Chunk<P>> {
    #[inline]
    pub(super) fn contents(self) -> NonNull<u8> {
        // SAFETY: A chunk is larger than its header.
        unsafe { self.offset(Chunk::<P>::HEADER as isize) }
    }

    #[inline]
    fn after(self) -> Self {
        // SAFETY: By the invariants of `Chunk`. A region's end gives itself.
        unsafe { Meta::from_raw(self.offset(self.size() as isize)) }
    }

    #[inline]
    fn if_free(self) -> Option<Meta<FreeChunk<P>>> {
        // SAFETY: By the invariants of `Chunk`.
        (self.size.get() & FREE != 0).then(|| unsafe { Meta::from_raw(self.place()) })
    }

    /// The next chunk, if it is free.
    #[inline]
    pub(super) fn free_after(self) -> Option<Meta<FreeChunk<P>>> {
        self.after().if_free()
    }

    /// The previous chunk, if it is free. This one is not.
    #[inline]
    pub(super) fn free_before(self) -> Option<Meta<FreeChunk<P>>> {
        // SAFETY: By the invariants of `Chunk`. A region's first chunk gives itself.
        unsafe { Self::from_raw(self.offset(-(self.size_before.get() as isize))) }.if_free()
    }

    /// Grows over the next chunk. Neither is in a bin or in use.
    #[inline]
    pub(super) fn absorb_next(self) {
        self.resize(self.size() + self.after().size());
    }

    /// Shrinks to `size` and gives the rest, if that is enough for a chunk. It is not in a bin.
    #[inline]
    pub(super) fn split(self, size: usize) -> Option<Self> {
        let rest_size =
            self.size().checked_sub(size + Chunk::<P>::SMALLEST)? + Chunk::<P>::SMALLEST;
        // SAFETY: The rest lies inside this chunk, which nobody uses.
        let rest = unsafe { Meta::new::<P>(self.offset(size as isize), Chunk::header(0, size)) };
        rest.resize(rest_size);
        self.size.set(size as u32);
        Some(rest)
    }

    #[inline]
    fn resize(self, size: usize) {
        self.size.set(size as u32);
        self.after().size_before.set(size as u32);
    }

    /// Readies the chunk, which nobody uses, for a bin.
    #[inline]
    pub(super) fn mark_free(self) -> Meta<FreeChunk<P>> {
        self.size.set(self.size.get() | FREE);
        // SAFETY: Every chunk has room for the links, which follow the header.
        unsafe {
            Meta::new::<P>(self.contents(), Links::<FreeChunk<P>, P>::new());
            Meta::from_raw(self.place())
        }
    }

    /// The block, if the chunk is all of it. The chunk must then not be used again.
    pub(super) fn take_whole_block(self) -> Option<Block> {
        let after = self.after();
        if self.size_before.get() != 0 || after.size() != 0 {
            return None;
        }
        // SAFETY: Only a region's end has size zero. Its block is moved out once, as the region
        // goes with it.
        unsafe { core::ptr::read(&Meta::<RegionEnd<P>>::from_raw(after.place()).block) }
    }
}

impl<P: Platform> Meta<FreeChunk<P>> {
    #[inline]
    pub(super) fn size(self) -> usize {
        self.header.size()
    }

    /// Undoes [`Meta::mark_free`], once the chunk has left its bin.
    #[inline]
    pub(super) fn mark_taken(self) -> Meta<Chunk<P>> {
        self.header.size.set(self.size() as u32);
        // SAFETY: The header comes first.
        unsafe { Meta::from_raw(self.place()) }
    }
}
