// SPDX-License-Identifier: GPL-2.0

//! What a debugger must know to read the metadata.

use super::debug::Record;
use super::types::{Cache, Heap, Platform, Slab};
use crate::geometry::Geometry;
use crate::policy::Policy;
use core::ffi::CStr;
use core::mem::{offset_of, size_of};

impl<P: Platform> Heap<P> {
    /// The place of its frame table, and the offsets of the fields that lead from there to a slot.
    pub fn facts(&self) -> [(&'static CStr, usize); 15] {
        let stride = offset_of!(Cache<P>, geometry) + Geometry::STRIDE_OFFSET;
        let is_guarded = offset_of!(Cache<P>, policy) + offset_of!(Policy, is_guarded);
        [
            (c"root", self.table.root_address().0),
            (c"frames", self.table.end().0),
            (c"slab.base", offset_of!(Slab<P>, base)),
            (c"slab.cache", offset_of!(Slab<P>, cache)),
            (c"slab.order", offset_of!(Slab<P>, order)),
            (c"slab.objects", offset_of!(Slab<P>, objects)),
            (c"slab.map", Slab::<P>::entry_offset(0)),
            (c"cache.name", offset_of!(Cache<P>, name)),
            (c"cache.stride", stride),
            (c"cache.is_guarded", is_guarded),
            (c"cache.has_canaries", offset_of!(Cache<P>, canaries)),
            (c"cache.is_debugged", offset_of!(Cache<P>, is_debugged)),
            (c"record.size", size_of::<Record<P::Store>>()),
            (c"record.allocated", offset_of!(Record<P::Store>, allocated)),
            (c"record.freed", offset_of!(Record<P::Store>, freed)),
        ]
    }
}
