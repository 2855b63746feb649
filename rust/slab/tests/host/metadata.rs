// SPDX-License-Identifier: GPL-2.0

//! What metadata costs, how it is cut, and what happens when there is none to be had.

use crate::machine::{block_of, boot, end_grace_period, heap, on_cpu, pages, Config, Kind};
use crate::support::*;
use ironheap_base::{Address, Frame, PAGE_SIZE};
use ironheap_slab::CreateError;
use proptest::collection::vec;
use proptest::prelude::*;
use std::iter;
use std::ptr::NonNull;

/// The size of an ordinary block of metadata.
const BLOCK: usize = 128 * 1024;

fn take(bytes: usize) -> Option<NonNull<u8>> {
    heap().alloc_metadata(bytes, ORDINARY)
}

fn give_back(places: impl IntoIterator<Item = NonNull<u8>>) {
    for place in places {
        // SAFETY: The tests pass each place from `take` once, as their last use of it.
        unsafe { heap().free_metadata(place) }
    }
}

/// With more CPUs, the heap's own cache begins a line and leaves a gap.
fn boot_without_gaps() {
    boot(Config {
        cpus: 2,
        ..Config::default()
    });
}

fn refuse_metadata() {
    pages(|pages| pages.refuse(|call| call.kind == Kind::Metadata));
}

/// Takes all the chunks of `bytes` that the heap has without another block.
fn exhaust(bytes: usize) -> Vec<NonNull<u8>> {
    refuse_metadata();
    iter::from_fn(|| take(bytes)).collect()
}

/// The bytes that are free in the common arena, to within a small chunk for each gap.
fn space() -> usize {
    let chunks = exhaust(16);
    let bytes = chunks.len() * (16 + 8);
    give_back(chunks);
    pages(|pages| pages.refuse(|_| false));
    bytes
}

#[test]
fn a_slot_costs_two_bytes_and_a_slab_under_a_hundred_or_two_lines() {
    let sizes = [8, 24, 64, 192].into_iter();
    for (size, cpus, most) in sizes.flat_map(|size| [(size, 2, 100), (size, 4, 140)]) {
        let heap = boot(Config {
            cpus,
            ..Config::default()
        });
        let cache = cache("small", size);
        // The first slab also pays for the sheaf and the frame table.
        alloc_many(&cache, objects_per_slab(&cache));
        let (blocks, before) = (heap.metadata_bytes(), space());
        alloc_many(&cache, 50 * objects_per_slab(&cache));
        assert_eq!(heap.metadata_bytes(), blocks);
        let per_slab = (before - space()) / 50;
        assert!(
            per_slab < 2 * objects_per_slab(&cache) + most,
            "{per_slab} for size {size}"
        );
    }
}

#[test]
fn a_chunk_costs_its_size_and_one_word() {
    for bytes in [16, 17, 100, 520, 1100usize] {
        boot_without_gaps();
        let space = space();
        let expected = space / (bytes.next_multiple_of(8) + 8);
        assert!(exhaust(bytes).len() >= expected, "{bytes} bytes");
    }
}

#[test]
fn chunks_of_mixed_sizes_stay_apart_and_all_come_back() {
    let bytes = prop_oneof![20 => 0..600usize, 6 => 600..9000usize, 1 => 9000..300_000usize];
    let step = prop_oneof![3 => bytes.prop_map(Ok), 2 => (0..1000usize).prop_map(Err)];
    for_random(24, vec(step, 0..400), |steps| {
        let heap = boot(Config::default());
        let mut held = Vec::new();
        let check_and_free = |(place, words, mark)| {
            // SAFETY: The chunk is still held, and has that many words.
            assert!(unsafe { holds(place, words, mark) }, "overwritten");
            give_back([place]);
        };
        for (mark, step) in steps.into_iter().enumerate() {
            match step {
                Ok(bytes) => {
                    let (place, words) = (take(bytes).unwrap(), bytes.div_ceil(8));
                    let start = place.as_ptr() as usize;
                    assert_eq!(start % 8, 0);
                    assert!(start + bytes <= block_of(Address(start)).interior().end);
                    // SAFETY: The chunk is new, and sizes are rounded up to words.
                    unsafe { fill(place, words, mark) };
                    held.push((place, words, mark));
                }
                Err(_) if held.is_empty() => {}
                Err(pick) => check_and_free(held.swap_remove(pick % held.len())),
            }
        }
        held.into_iter().for_each(check_and_free);
        // The first block, the table's, and one that stayed, or never used, as the reserve.
        assert!(
            pages(|pages| pages.held().count()) <= 3,
            "{}",
            heap.metadata_bytes()
        );
    });
}

#[test]
fn free_neighbours_merge_in_any_order() {
    boot_without_gaps();
    let space = space();
    let mut chunks = exhaust(40);
    chunks.sort_by_key(|place| scramble(place.as_ptr() as u64 % BLOCK as u64));
    assert_eq!(take(100), None);
    give_back(chunks);
    assert!(take(space - 8).is_some());
}

#[test]
fn empty_blocks_go_back() {
    let heap = boot(Config::default());
    let at_boot = heap.metadata_bytes();
    let chunks = Vec::from_iter((0..4000).map(|_| take(1000).unwrap()));
    assert!(heap.metadata_bytes() - at_boot > 3_900_000);
    assert!(heap.metadata_bytes() - at_boot < 4_400_000);
    give_back(chunks);
    assert_eq!(heap.metadata_bytes(), at_boot);
}

#[test]
fn the_table_keeps_no_block_of_descriptors_after_a_peak() {
    // Small slabs, so that this many fit the machine.
    let heap = boot(Config {
        max_slab_order: 0,
        ..Config::default()
    });
    let cache = cache("peak", 512);
    let at_boot = heap.metadata_bytes();
    let objects = alloc_many(&cache, 6000 * objects_per_slab(&cache));
    assert!(heap.metadata_bytes() >= at_boot + 3 * BLOCK);
    free_all(objects);
    assert_eq!(squeeze(&cache), 0);
    end_all_grace_periods();
    assert_eq!(heap.metadata_bytes(), at_boot);
}

#[test]
fn a_cache_leaves_nothing_behind() {
    let heap = boot(Config::default());
    let life = || {
        let cache = cache("brief", 256);
        let mut objects = alloc_many(&cache, 100);
        objects.push(heap.alloc_large(10_000, None, ORDINARY, CALLER).unwrap());
        for &object in &objects {
            // SAFETY: The object is live.
            unsafe { heap.extend_slab(object, 1, ORDINARY) }.unwrap();
        }
        on_cpu(1, || free_all(objects));
        assert_eq!(squeeze(&cache), 0);
        assert!(heap.destroy_cache(cache).is_ok());
        end_all_grace_periods();
        (heap.metadata_bytes(), space())
    };
    // The frame table that the first life needs stays for good.
    let first = life();
    (0..3).for_each(|_| assert_eq!(life(), first));
}

#[test]
fn the_reserve_serves_those_who_can_get_only_single_pages() {
    // Wherever in a block the shortage begins.
    for used in (0..2 * BLOCK).step_by(12_000) {
        let heap = boot(Config::default());
        let cache = cache("atomic", 1024);
        (0..used / 1000).for_each(|_| _ = take(1000).unwrap());
        pages(|pages| pages.refuse(|call| call.order > 0));
        let objects = alloc_many(&cache, 200);
        assert!(objects
            .iter()
            .all(|&object| block_of(object).bytes() == PAGE_SIZE));
        assert_eq!(heap.usable_size(objects[199]), Some(1024));
    }
}

#[test]
fn the_reserve_is_made_up_when_memory_returns() {
    let heap = boot(Config::default());
    let cache = cache("atomic", 1024);
    pages(|pages| pages.refuse(|call| call.order > 0));
    let served = || iter::from_fn(|| heap.alloc(&cache, None, ORDINARY, CALLER)).count();
    assert!(served() > 1000);
    pages(|pages| pages.refuse(|_| false));
    alloc(&cache);
    pages(|pages| pages.refuse(|call| call.order > 0));
    assert!(served() > 200);
}

#[test]
fn small_gaps_do_not_pass_for_a_reserve() {
    let heap = boot(Config::default());
    let cache = cache("late", 64);
    let mut chunks = exhaust(600);
    chunks.sort();
    give_back(chunks.into_iter().step_by(2));
    pages(|pages| pages.refuse(|_| false));

    // This fits a gap, and must still add a block.
    take(16).unwrap();
    pages(|pages| pages.refuse(|call| call.order > 0));
    assert!(heap.alloc(&cache, None, ORDINARY, CALLER).is_some());
    alloc(&cache);
    assert!(cache.has_cached_on(0));
}

#[test]
fn without_metadata_nothing_is_made_and_the_pages_go_back() {
    let heap = boot(Config::default());
    let cache = cache("starved", 64);
    exhaust(16);
    assert_eq!(heap.alloc(&cache, None, ORDINARY, CALLER), None);
    assert_eq!(heap.alloc_large(10_000, None, ORDINARY, CALLER), None);
    assert_eq!(object_blocks(), 0);
    let error = heap.create_cache(spec("late", 64), ORDINARY).err();
    assert_eq!(error, Some(CreateError::OutOfMemory));
}

#[test]
fn a_cpu_that_can_get_no_sheaf_still_allocates_and_frees() {
    boot(Config::default());
    let cache = cache("starved", 64);
    let first = alloc(&cache);
    exhaust(16);
    on_cpu(1, || free_all([first, alloc(&cache)]));
    assert!(!cache.has_cached_on(1));
    assert_eq!(squeeze(&cache), 0);
}

#[test]
fn absurd_sizes_are_refused() {
    boot(Config::default());
    for bytes in [4 << 20, 1 << 32, usize::MAX - 8, usize::MAX] {
        assert_eq!(take(bytes), None, "{bytes} bytes");
    }
}

#[test]
fn an_extension_whose_size_overflows_is_refused() {
    let heap = boot(Config::default());
    let object = alloc(&cache("extended", 64));
    // A multiple of 2^64 words, and of 2^64 bytes.
    for words in [1 << 58, 1 << 55] {
        // SAFETY: The object is live.
        assert_eq!(unsafe { heap.extend_slab(object, words, ORDINARY) }, None);
    }
}

#[test]
fn a_block_beyond_the_frame_table_goes_back_unused() {
    let heap = boot(Config {
        frames: 1,
        ..Config::default()
    });
    assert!(heap.frame_limit() > Frame(0));
    assert_eq!(heap.alloc(&cache("high", 64), None, ORDINARY, CALLER), None);
    assert_eq!(heap.alloc_large(10_000, None, ORDINARY, CALLER), None);
    assert_eq!(object_blocks(), 0);
}

/// The most CPUs that Linux takes, and a frame table for 64 TiB.
fn boot_largest_machine() {
    boot(Config {
        cpus: 8192,
        frames: (64 << 40) / PAGE_SIZE,
        ..Config::default()
    });
}

#[test]
fn the_largest_machine_boots_with_blocks_of_a_megabyte() {
    boot_largest_machine();
    let largest = pages(|pages| pages.held().map(|block| block.bytes()).max());
    assert_eq!(largest, Some(1 << 20));
    on_cpu(8191, || {
        free_all(heap().alloc_large(10_000, None, ORDINARY, CALLER))
    });
    assert!(end_grace_period());
}

#[test]
fn the_largest_machine_makes_caches_from_ordinary_blocks() {
    boot_largest_machine();
    let before = space();
    pages(|pages| pages.refuse(|call| PAGE_SIZE << call.order > BLOCK));
    for cache in [(); 20].map(|()| cache("wide", 64)) {
        on_cpu(8191, || {
            free_all([alloc(&cache)]);
            assert!(heap().drain(&cache));
        });
        assert_eq!(heap().shrink(&cache), 0);
        assert!(heap().destroy_cache(cache).is_ok());
    }
    assert_eq!(space(), before);
}

#[test]
fn the_largest_machine_keeps_nothing_of_half_a_cache() {
    const HALF: usize = 70 * 1024;
    boot_largest_machine();
    let room = take(HALF);
    exhaust(16);
    give_back(room);
    let error = heap().create_cache(spec("wide", 64), ORDINARY).err();
    assert_eq!(error, Some(CreateError::OutOfMemory));
    assert!(take(HALF).is_some());
}
