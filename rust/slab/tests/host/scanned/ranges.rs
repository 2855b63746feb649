// SPDX-License-Identifier: GPL-2.0

//! What a scan is shown of a slab, and the way from another mapping to a slab's own.

use super::{boot_guarded, guarded_spec, scanned_spec, type_safe};
use crate::machine::aliases::rotate;
use crate::machine::{block_of, boot, heap, Config, Host, Memory};
use crate::support::*;
use ironheap_base::{Address, Cpus, PageSource, PAGE_SIZE};
use ironheap_slab::{Contents, Policy};
use std::ops::Range;

const SIZE: usize = 1024;

/// All of the objects that [`slab_with`] leaves live.
const WHOLE_OBJECTS: [(usize, usize); 2] = [(0, 2048), (3072, 4096)];

/// What is shown of the page at `start`.
fn live_ranges(start: Address) -> Vec<(usize, usize)> {
    let mut ranges = Vec::new();
    let visit = |range: Range<usize>| {
        assert!(range.start < range.end && range.end <= PAGE_SIZE);
        ranges.push((range.start, range.end));
    };
    heap().for_each_live_range(Host::frame_of(start), &Host::pin(), |_| true, visit);
    ranges
}

/// The addresses that are shown of the slab around `object`, a word at a time.
fn live_words(object: Address) -> Vec<Address> {
    let block = block_of(object);
    let start = heap().own_address(block.base).unwrap();
    let words_of = |page: Address| {
        let ranges = live_ranges(page).into_iter();
        ranges.flat_map(move |(from, to)| (from..to).step_by(8).map(move |at| page.plus(at)))
    };
    let pages = (0..block.bytes()).step_by(PAGE_SIZE);
    pages.flat_map(|page| words_of(start.plus(page))).collect()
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
    let shown = live_words(objects[0]);
    let (low, high) = (objects[0].min(objects[1]), objects[0].max(objects[1]));
    assert_eq!(shown, words_in(&[low, high], 0..64));
}

fn words_in(objects: &[Address], part: Range<usize>) -> Vec<Address> {
    let words = |&object: &Address| part.clone().step_by(8).map(move |at| object.plus(at));
    objects.iter().flat_map(words).collect()
}

#[test]
fn an_object_that_crosses_pages_is_shown_once_in_parts() {
    for size in [104, 1000, 5000, 9000] {
        for user_bytes in [0, size - 24] {
            boot(Config::default());
            let mut spec = scanned_spec(size);
            spec.usercopy_region = 0..user_bytes;
            spec.policy.holds_user_data = true;
            let cache = create(spec);
            let mut objects = alloc_many(&cache, objects_per_slab(&cache));
            objects.sort();
            free_all([objects.remove(1)]);
            assert_eq!(live_words(objects[0]), words_in(&objects, user_bytes..size));
        }
    }
}

#[test]
fn nothing_is_shown_of_a_cache_that_is_not_wanted() {
    let frame = Host::frame_of(slab_with(0..0, false));
    let mut asked = None;
    let is_wanted = |owner: Option<&u32>| asked.replace(owner.copied()).is_some();
    heap().for_each_live_range(frame, &Host::pin(), is_wanted, |range| panic!("{range:?}"));
    assert_eq!(asked, Some(Some(0)));
}

#[test]
fn a_page_is_read_whole_only_if_its_dead_slots_are_zero_and_it_has_no_user_data() {
    let contents = |object| heap().contents_of(Host::frame_of(object), &Host::pin());
    let cases: [(fn(&mut Policy), _); 5] = [
        (|_| (), Contents::Whole),
        (|it| it.holds_user_data = true, Contents::Whole),
        (|it| it.is_guarded = false, Contents::LiveObjects),
        (|it| it.debugging.poison = true, Contents::LiveObjects),
        (type_safe, Contents::LiveObjects),
    ];
    for (change, expected) in cases {
        assert_eq!(contents(alloc(&boot_guarded(change))), expected);
    }
    let mut spec = guarded_spec(SIZE);
    (spec.usercopy_region, spec.policy.holds_user_data) = (0..65, true);
    assert_eq!(contents(alloc(&create(spec))), Contents::LiveObjects);

    let large = heap()
        .alloc_large(PAGE_SIZE, None, ORDINARY, CALLER)
        .unwrap();
    assert_eq!(contents(large), Contents::Whole);
    free_all([large]);
    rotate();
    assert_eq!(contents(large), Contents::NoSlab);
}

#[test]
fn a_large_object_is_shown_whole_once_and_only_while_it_lives() {
    let heap = boot(Config {
        scan_large: true,
        ..Config::default()
    });
    let object = heap
        .alloc_large(3 * PAGE_SIZE, None, ORDINARY, CALLER)
        .unwrap();
    assert_eq!(live_words(object), words_in(&[object], 0..4 * PAGE_SIZE));
    free_all([object]);
    assert_eq!(live_words(object), []);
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
    assert!(heap.free(direct[0], None, CALLER).is_err());
    free_all(objects);
    assert_eq!(squeeze(&scanned), 0);
    assert_eq!(heap.own_address(direct[0]), Some(objects[0]));
    rotate();
    assert_eq!(heap.own_address(direct[0]), None);
}
