// SPDX-License-Identifier: GPL-2.0

//! The bounds that each cache gets.

use ironheap_slab::Bounds;

/// Who uses a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheKind {
    /// One type.
    Named,
    /// One caller, for objects of many sizes.
    Bucket,
    /// Every caller of `kmalloc()`, each of which names one of so many partitions.
    Kmalloc {
        /// The cache itself is the first.
        partitions: u8,
    },
}

/// The bounds of a new cache.
#[inline]
pub fn bounds_for(kind: CacheKind) -> Bounds {
    Bounds {
        has_canaries: true,
        takes_any_size: kind != CacheKind::Named,
        partitions: match kind {
            CacheKind::Kmalloc { partitions } => partitions.saturating_sub(1),
            CacheKind::Named | CacheKind::Bucket => 0,
        },
    }
}
