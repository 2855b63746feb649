// SPDX-License-Identifier: GPL-2.0

//! How objects lie in slabs.

use crate::machine::{block_of, boot, Config, Host};
use crate::support::*;
use ironheap_base::{Cpus, MAX_ORDER, PAGE_SIZE};
use ironheap_slab::{CacheSpec, CreateError, Geometry};
use proptest::prelude::*;

const LARGEST: usize = PAGE_SIZE << MAX_ORDER;

#[test]
fn index_is_exact_at_every_offset() {
    for size in [8, 24, 192, 4104, LARGEST - 8] {
        let geometry = Geometry::new(size, 8, MAX_ORDER).unwrap();
        let wrong = (0..LARGEST).find(|&offset| geometry.index_at(offset) != offset / size);
        assert_eq!(wrong, None, "size {size}");
    }
}

/// The index never falls as the offset grows, so being right at both ends of each slot is being
/// right at every offset.
#[test]
fn index_is_exact_for_every_stride() {
    for stride in (8..=LARGEST).step_by(8) {
        let geometry = Geometry::new(stride, 8, MAX_ORDER).unwrap();
        for (index, start) in (0..LARGEST).step_by(stride).enumerate() {
            let last = (start + stride).min(LARGEST) - 1;
            let found = (geometry.index_at(start), geometry.index_at(last));
            assert!(found == (index, index), "stride {stride}, slot {index}");
        }
    }
}

#[test]
fn slabs_are_full_of_aligned_objects_and_no_larger_than_allowed() {
    let size = prop_oneof![1..600usize, 600..40_000usize, 1..=LARGEST];
    for_random(
        5000,
        (size, 0..14u32, 0..=12u8),
        |(size, align_shift, max_order)| {
            let geometry = Geometry::new(size, 1 << align_shift, max_order).unwrap();
            let stride = geometry.stride();
            assert_eq!(stride, size.next_multiple_of(8.max(1 << align_shift)));
            let (smallest, preferred) = (geometry.smallest(), geometry.preferred());
            assert_eq!(
                PAGE_SIZE << smallest.order,
                stride.next_power_of_two().max(PAGE_SIZE)
            );
            let most = max_order.clamp(smallest.order, MAX_ORDER);
            assert!((smallest.order..=most).contains(&preferred.order));
            for shape in [smallest, preferred] {
                assert_eq!(
                    usize::from(shape.objects),
                    (PAGE_SIZE << shape.order) / stride
                );
            }
        },
    );
}

#[test]
fn slabs_of_small_objects_waste_little() {
    for size in (8..=1024).step_by(8) {
        let shape = Geometry::new(size, 8, 3).unwrap().preferred();
        let bytes = PAGE_SIZE << shape.order;
        assert!(
            bytes - usize::from(shape.objects) * size <= bytes / 32,
            "size {size}"
        );
    }
}

#[test]
fn impossible_caches_are_refused() {
    let heap = boot(Config::default());
    let error = |spec| heap.create_cache(spec, ORDINARY).err();
    for (size, align) in [
        (0, 8),
        (LARGEST + 1, 8),
        (usize::MAX, 8),
        (8, 2 * LARGEST),
        (8, usize::MAX),
    ] {
        let spec = CacheSpec {
            align,
            ..spec("bad", size)
        };
        assert_eq!(error(spec), Some(CreateError::BadSize), "{size}, {align}");
    }
    let spec = CacheSpec {
        usercopy_region: 8..61,
        ..spec("bad", 60)
    };
    assert_eq!(error(spec), Some(CreateError::BadUsercopyRegion));
}

#[test]
fn the_largest_objects_fill_the_largest_block() {
    let heap = boot(Config::default());
    let large = heap.alloc_large(LARGEST, None, ORDINARY, CALLER).unwrap();
    for object in [large, alloc(&cache("huge", LARGEST))] {
        assert_eq!(block_of(object).base, object);
        assert_eq!(heap.usable_size(object), Some(LARGEST));
        let pin = Host::pin();
        let last = heap.locate(object.plus(LARGEST - 1), &pin);
        assert_eq!(last.map(|slot| slot.address()), Some(object));
        drop(pin);
        free_all([object]);
    }
    assert_eq!(heap.alloc_large(LARGEST + 1, None, ORDINARY, CALLER), None);
    assert_eq!(heap.alloc_large(usize::MAX, None, ORDINARY, CALLER), None);
}
