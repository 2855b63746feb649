// SPDX-License-Identifier: GPL-2.0

//! What a scan is shown of a slab, and the way from another mapping to a slab's own.

use super::scanned_spec;
use crate::machine::aliases::rotate;
use crate::machine::{block_of, boot, heap, Config, Host, Memory};
use crate::support::*;
use ironheap_base::{Address, Cpus, PageSource, PAGE_SIZE};
use std::ops::Range;

const SIZE: usize = 1024;

/// All of the objects that [`slab_with`] leaves live.
const WHOLE_OBJECTS: [(usize, usize); 2] = [(0, 2048), (3072, 4096)];

/// What is shown for the frame of `start`, as offsets from there.
fn live_ranges(start: Address) -> Vec<(usize, usize)> {
    let mut ranges = Vec::new();
    let visit = |range: Range<Address>| {
        assert!(range.start <= range.end);
        if !range.is_empty() {
            ranges.push((range.start.offset_from(start), range.end.offset_from(start)));
        }
    };
    let frame = Host::frame_of(start);
    heap().for_each_live_range(frame, &Host::pin(), visit);
    ranges
}

/// The start of a slab in which only the slots 0, 1 and 3 are live.
fn slab_with(usercopy_region: Range<usize>, holds_user_data: bool) -> Address {
    boot(Config::default());
    let mut spec = scanned_spec(SIZE);
    spec.usercopy_region = usercopy_region;
    spec.policy.holds_user_data = holds_user_data;
    let cache = create(spec);
    let mut objects = alloc_many(&cache, objects_per_slab(&cache));
    objects.sort();
    free_all(objects.drain(4..));
    free_all([objects[2]]);
    objects[0]
}

#[test]
fn neighbours_are_one_range_and_dead_slots_are_left_out() {
    for holds_user_data in [false, true] {
        let ranges = live_ranges(slab_with(0..0, holds_user_data));
        assert_eq!(ranges, WHOLE_OBJECTS);
    }
}

#[test]
fn a_usercopy_region_is_shown_unless_the_cache_holds_user_data() {
    for region in [8..73, 0..1000, 0..SIZE] {
        assert_eq!(live_ranges(slab_with(region, false)), WHOLE_OBJECTS);
    }
}

#[test]
fn up_to_64_bytes_of_user_data_are_shown() {
    assert_eq!(live_ranges(slab_with(8..72, true)), WHOLE_OBJECTS);
}

#[test]
fn more_user_data_is_left_out() {
    let ranges = |region| live_ranges(slab_with(region, true));
    let around = [(0, 8), (73, 1032), (1097, 2048), (3072, 3080), (3145, 4096)];
    assert_eq!(ranges(8..73), around);
    assert_eq!(ranges(0..1000), [(1000, 1024), (2024, 2048), (4072, 4096)]);
    assert_eq!(ranges(24..SIZE), [(0, 24), (1024, 1048), (3072, 3096)]);
    assert_eq!(ranges(0..SIZE), []);
}

#[test]
fn free_and_cached_slots_are_left_out() {
    boot(Config::default());
    let cache = create(scanned_spec(64));
    let objects = alloc_many(&cache, 2);
    assert_ne!(cache.usage().cached, 0);
    let start = heap().own_address(block_of(objects[0]).base).unwrap();
    let slots = live_ranges(start).into_iter();
    let shown = slots.flat_map(|(from, to)| (from..to).step_by(64).map(|at| start.plus(at)));
    let (low, high) = (objects[0].min(objects[1]), objects[0].max(objects[1]));
    assert_eq!(Vec::from_iter(shown), [low, high]);
}

#[test]
fn a_large_object_is_shown_whole_once_and_only_while_it_lives() {
    let heap = boot(Config {
        scan_large: true,
        ..Config::default()
    });
    let object = heap.alloc_large(3 * PAGE_SIZE, None, ORDINARY).unwrap();
    assert_eq!(live_ranges(object), [(0, 4 * PAGE_SIZE)]);
    assert_eq!(live_ranges(object.plus(PAGE_SIZE)), []);
    free_all([object]);
    assert_eq!(live_ranges(object), []);
}

#[test]
fn any_mapping_of_a_byte_leads_to_its_own_address_until_its_slab_is_released() {
    let heap = boot(Config::default());
    let (scanned, plain) = (create(scanned_spec(5000)), cache("plain", 5000));
    let objects = [alloc(&scanned), alloc(&plain)];
    let direct = objects.map(Memory::direct);
    assert!(direct[0] != objects[0] && direct[1] == objects[1]);
    for object in objects {
        for own in [0, 1, PAGE_SIZE, 4999].map(|offset| object.plus(offset)) {
            for other in [own, Memory::direct(own), own.plus(Memory::BYTES)] {
                assert_eq!(heap.own_address(other), Some(own));
            }
        }
    }
    assert!(heap.free(direct[0], None).is_err());
    free_all(objects);
    assert_eq!(squeeze(&scanned), 0);
    assert_eq!(heap.own_address(direct[0]), Some(objects[0]));
    rotate();
    assert_eq!(heap.own_address(direct[0]), None);
}
