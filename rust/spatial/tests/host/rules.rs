// SPDX-License-Identifier: GPL-2.0

//! What each cache gets, and how large the windows are.

use ironheap_slab::Bounds;
use ironheap_spatial::{bounds_for, window_bytes, CacheKind};

const GIB: usize = 1 << 30;
const TIB: usize = 1 << 40;

#[test]
fn every_cache_has_canaries_and_only_kmalloc_has_partitions() {
    let cases = [
        (CacheKind::Named, false, 0),
        (CacheKind::Bucket, true, 0),
        // The cache itself is one of them.
        (CacheKind::Kmalloc { partitions: 31 }, true, 30),
        (CacheKind::Kmalloc { partitions: 1 }, true, 0),
        (CacheKind::Kmalloc { partitions: 0 }, true, 0),
    ];
    for (kind, takes_any_size, partitions) in cases {
        let expected = Bounds {
            has_canaries: true,
            takes_any_size,
            partitions,
        };
        assert_eq!(bounds_for(kind), expected, "{kind:?}");
    }
}

#[test]
fn the_windows_are_32_times_ram_as_far_as_the_address_space_allows() {
    let cases = [
        (0, 1),
        (32 * GIB, 1),
        (32 * GIB + 1, 2),
        (96 * GIB, 4),
        (TIB, 16),
        (usize::MAX, 16),
    ];
    for (ram, tib) in cases {
        assert_eq!(window_bytes(ram), tib * TIB, "{ram}");
    }
}
