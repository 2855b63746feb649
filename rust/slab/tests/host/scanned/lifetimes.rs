// SPDX-License-Identifier: GPL-2.0

//! When a dead slot comes back, and when slabs and caches go.

use super::{
    all_frames, exhaust, fill_slab, free_from, guarded_spec, mark, note_pointers, scan,
    scanned_spec, sweep, SIZE,
};
use crate::machine::aliases::{self, dead_bytes, quarantined_bytes, rotate};
use crate::machine::{block_of, boot, heap, is_pinned, pages, Config, Host, Kind, Memory};
use crate::support::*;
use ironheap_base::{Address, Frame, Mistake, PageSource, PAGE_SIZE};
use ironheap_slab::{OwnedCache, Refused, Reuse};
use std::ops::Range;

/// A cache with one slab, all of whose objects are live.
fn one_full_slab() -> (OwnedCache<Host>, Vec<Address>) {
    boot(Config::default());
    let cache = create(scanned_spec(SIZE));
    let objects = alloc_many(&cache, objects_per_slab(&cache));
    (cache, objects)
}

fn assert_double_free(object: Address) {
    assert_eq!(heap().free(object, None, CALLER), Err(Refused));
    let violation = heap().explain_refusal(object, None);
    assert_eq!(violation.mistake, Mistake::DoubleFree);
}

#[test]
fn a_dead_slot_comes_back_only_when_nothing_points_into_it() {
    let (cache, objects) = one_full_slab();
    free_all(objects[..3].iter().copied());
    assert_eq!((exhaust(&cache), dead_bytes()), (vec![], 3 * SIZE));
    assert_eq!(scan([objects[0], objects[1].plus(SIZE - 1)]), SIZE);
    assert_eq!(
        (exhaust(&cache), dead_bytes()),
        (vec![objects[2]], 2 * SIZE)
    );
    scan([objects[0]]);
    assert_eq!((exhaust(&cache), dead_bytes()), (vec![objects[1]], SIZE));
}

#[test]
fn a_slot_that_dies_after_the_candidates_are_marked_waits_for_the_next_scan() {
    let (cache, objects) = one_full_slab();
    free_all([objects[0]]);
    mark();
    assert_double_free(objects[0]);
    note_pointers([]);
    free_all([objects[1]]);
    sweep();
    assert_eq!(exhaust(&cache), [objects[0]]);
}

#[test]
fn a_candidate_of_a_scan_that_never_paused_stays_dead_if_pointed_at() {
    let (cache, objects) = one_full_slab();
    free_all([objects[0]]);
    mark();
    scan([objects[0]]);
    assert_eq!(exhaust(&cache), []);
}

#[test]
fn a_pointer_by_an_older_alias_is_left_to_the_platform() {
    let (cache, objects) = one_full_slab();
    free_all([objects[0]]);
    mark();
    note_pointers([objects[0].0 - Memory::BYTES, objects[0].0 + Memory::BYTES].map(Address));
    note_pointers([objects[1]]);
    sweep();
    assert_eq!(exhaust(&cache), [objects[0]]);
}

#[test]
fn a_dead_slab_keeps_its_pages_until_a_rotation_and_no_scan_frees_its_slots() {
    let (cache, objects) = one_full_slab();
    let bytes = block_of(objects[0]).bytes();
    free_all(objects.iter().copied());
    scan([]);
    assert_eq!((dead_bytes(), quarantined_bytes()), (0, bytes));
    assert_eq!((cache.usage().slabs, object_blocks()), (0, 1));
    assert_double_free(objects[0]);
    let base = *objects.iter().min().unwrap();
    assert_eq!(rotate(), [(base..base.plus(bytes), cache.name())]);
    assert_eq!((quarantined_bytes(), object_blocks()), (0, 0));

    let newer = alloc_many(&cache, objects.len());
    assert_eq!(block_of(newer[0]).base, Memory::direct(base));
    for stale in objects {
        assert_eq!(heap().free(stale, None, CALLER), Err(Refused));
    }
    free_all(newer);
}

#[test]
fn a_large_object_is_quarantined_only_if_the_heap_was_asked_to() {
    for scan_large in [false, true] {
        let heap = boot(Config {
            scan_large,
            ..Config::default()
        });
        let object = heap
            .alloc_large(5 * PAGE_SIZE, None, ORDINARY, CALLER)
            .unwrap();
        free_all([object]);
        assert_eq!(heap.free(object, None, CALLER), Err(Refused));
        let waiting = usize::from(scan_large);
        assert_eq!(quarantined_bytes(), waiting * 8 * PAGE_SIZE);
        assert_eq!((dead_bytes(), object_blocks()), (0, waiting));
        assert_eq!((rotate().len(), object_blocks()), (waiting, 0));
    }
}

#[test]
fn a_block_that_gets_no_descriptor_gives_its_alias_back() {
    let heap = boot(Config {
        scan_large: true,
        ..Config::default()
    });
    pages(|pages| pages.refuse(|call| call.kind == Kind::Metadata));
    let objects =
        std::iter::from_fn(|| heap.alloc_large(PAGE_SIZE, None, ORDINARY, CALLER)).count();
    assert!(
        objects < Memory::BYTES / PAGE_SIZE / 8,
        "pages ran out first"
    );
    assert_eq!((aliases::count(), object_blocks()), (objects, objects));
    assert_eq!(quarantined_bytes(), 0);
}

#[test]
fn a_cache_is_destroyed_despite_dead_slots_and_quarantined_slabs() {
    let (cache, objects) = one_full_slab();
    let (dead, last) = (alloc(&cache), alloc(&cache));
    free_all(objects.into_iter().chain([dead]));
    assert_eq!(squeeze(&cache), 1);
    let cache = heap().destroy_cache(cache).unwrap_err();
    free_all([last]);
    assert_eq!((dead_bytes(), squeeze(&cache)), (2 * SIZE, 0));
    assert_eq!((dead_bytes(), object_blocks()), (0, 2));
    assert!(heap().destroy_cache(cache).is_ok());
    assert_eq!((quarantined_bytes(), object_blocks()), (0, 0));
}

/// The most bytes of slabs beyond the live objects, with a scan at each `dead_limit`.
fn waste_keeping_one_in_64(dead_limit: usize) -> usize {
    const SMALL: usize = 64;
    boot(Config::default());
    let cache = create(scanned_spec(SMALL));
    let mut most = 0;
    for live in 1..=400 {
        free_all(alloc_many(&cache, 64).split_off(1));
        most = most.max((cache.usage().slots - live) * SMALL + quarantined_bytes());
        if dead_bytes() >= dead_limit {
            rotate();
            scan([]);
        }
    }
    most
}

#[test]
fn keeping_one_object_in_64_wastes_no_more_than_a_scan_is_allowed_to_wait_for() {
    const LIMIT: usize = 16 * PAGE_SIZE;
    assert!(waste_keeping_one_in_64(usize::MAX) > 20 * LIMIT);
    let waste = waste_keeping_one_in_64(LIMIT);
    assert!(waste <= LIMIT + 3 * PAGE_SIZE, "{waste} bytes");
}

#[test]
fn a_slab_without_an_alias_stays_while_a_dead_slot_is_pointed_at() {
    boot(Config::default());
    let mut spec = scanned_spec(SIZE);
    spec.policy.reuse = Reuse::Delayed;
    let cache = create(spec);
    let objects = alloc_many(&cache, objects_per_slab(&cache));
    free_all(objects.iter().copied());
    assert_eq!(dead_bytes(), objects.len() * SIZE);

    scan([objects[0].plus(SIZE - 1)]);
    assert_eq!((squeeze(&cache), dead_bytes()), (1, SIZE));
    assert_double_free(objects[0]);
    scan([]);
    assert_eq!((squeeze(&cache), dead_bytes()), (0, 0));
}

#[test]
fn marking_shows_each_dead_slot_even_if_it_is_a_candidate_already() {
    let (_cache, mut objects) = one_full_slab();
    objects.sort();
    let dead = [objects[1], objects[2], objects[40]];
    free_all(dead);
    for _ in 0..2 {
        assert_eq!(mark().0, dead.map(|object| object..object.plus(SIZE)));
    }
}

#[test]
fn each_slab_belongs_to_the_share_of_frames_in_which_it_starts() {
    let (cache, objects) = one_full_slab();
    let first = Host::frame_of(block_of(objects[0]).base);
    let (second, Range { start, end }) = (Frame(first.0 + 1), all_frames());
    let last = *objects.iter().max().unwrap();
    assert!(Host::frame_of(last) > second);
    free_all([last]);
    let marked = |frames| {
        let mut count = 0;
        heap().mark_candidates(frames, || (), |_| count += 1);
        count
    };
    let shares = [start..first, second..end, first..second];
    assert_eq!(shares.clone().map(marked), [0, 0, 1]);
    let swept = shares.map(|frames| heap().free_candidates(frames, || ()));
    assert_eq!((swept, exhaust(&cache)), ([0, 0, SIZE], vec![last]));
}

#[test]
fn holes_are_the_used_and_free_slots_of_a_guarded_slab_that_has_not_ended() {
    for (spec, hole) in [(guarded_spec(SIZE), SIZE), (scanned_spec(SIZE), 0)] {
        boot(Config::default());
        let cache = create(spec);
        let objects = alloc_many(&cache, 4);
        free_all(objects[..3].iter().copied());
        assert_eq!((squeeze(&cache), mark().1), (1, 0));
        scan([objects[0]]);
        assert_eq!(mark().1, 2 * hole);
        scan([]);
        assert_eq!(mark().1, 3 * hole);
        free_all([objects[3]]);
        assert_eq!((squeeze(&cache), mark()), (0, (vec![], 0)));
    }
}

#[test]
fn a_candidate_without_an_alias_can_be_freed_by_hand_and_then_is_not_swept() {
    boot(Config::default());
    let mut spec = scanned_spec(SIZE);
    spec.policy.reuse = Reuse::Delayed;
    let cache = create(spec);
    let objects = alloc_many(&cache, objects_per_slab(&cache));
    free_all(objects[..2].iter().copied());
    assert_eq!(mark().0.len(), 2);
    assert_eq!(heap().free_dead_at(objects[0]), Ok(()));
    assert_eq!(heap().free_dead_if(|_| true), 1);
    let newer = exhaust(&cache);
    free_all(newer);
    assert_eq!((sweep(), dead_bytes()), (0, 2 * SIZE));
}

#[test]
fn a_shrink_finds_every_dead_slab_of_a_long_list_and_yields_on_the_way() {
    const SLABS: usize = 600;
    boot(Config::default());
    let cache = create(scanned_spec(64));
    let slabs: Vec<_> = (0..SLABS).map(|_| fill_slab(&cache)).collect();
    slabs.iter().for_each(|slab| free_from(slab[0], CALLER));
    scan([]);
    for slab in slabs.iter().step_by(2) {
        slab[1..].iter().for_each(|&it| free_from(it, CALLER));
    }
    assert!(heap().drain(&cache));

    let mut yields = 0;
    let left = heap().shrink_yielding(&cache, || {
        assert!(!is_pinned());
        yields += 1;
    });
    assert_eq!(left, SLABS / 2);
    assert!(yields >= SLABS / 256, "{yields}");
}
