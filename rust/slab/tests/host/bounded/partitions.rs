// SPDX-License-Identifier: GPL-2.0

//! Partitions are apart for allocation, and one cache for everything else.

use super::*;
use crate::machine::debug::{damage, overwrite};
use crate::machine::{block_of, next_tick, on_cpu, on_interrupt_point, pages};
use ironheap_base::Cpus;
use ironheap_slab::SlotState;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ptr;
use std::rc::Rc;

/// More calls than a partition of the default machine stays quiet for.
const BUSY: usize = 600;

#[test]
fn a_partition_is_made_when_it_is_first_asked_for() {
    let whole = Plain.boot(64);
    assert!((1..=PARTITIONS).all(|number| whole.existing_partition(number).is_none()));
    let last = partition(&whole, PARTITIONS);
    assert!(!ptr::eq(last, &*whole) && last.name() == whole.name());
    assert!(ptr::eq(last, partition(&whole, PARTITIONS)));
    assert!(ptr::eq(last, whole.existing_partition(PARTITIONS).unwrap()));
    assert!(whole.existing_partition(1).is_none());
    for number in [0, PARTITIONS + 1, usize::MAX] {
        assert!(ptr::eq(partition(&whole, number), &*whole));
    }
}

#[test]
fn an_interrupt_that_makes_the_same_partition_first_has_its_way() {
    let whole = Rc::new(Plain.boot(64));
    let (shared, first) = (whole.clone(), Rc::new(Cell::new(ptr::null())));
    let made = first.clone();
    on_interrupt_point(move || made.set(ptr::from_ref(partition(&shared, 1))));
    assert!(ptr::eq(partition(&whole, 1), first.get()));
}

#[test]
fn partitions_share_no_slab() {
    for variant in VARIANTS {
        let whole = variant.boot(64);
        let mut users = BTreeMap::new();
        for step in 0..3 * BUSY {
            let number = step % 3;
            let object = alloc_sized(partition(&whole, number), 40);
            assert_eq!(
                *users.entry(block_of(object).serial).or_insert(number),
                number
            );
            let pin = Host::pin();
            let found = heap().locate(object, &pin).unwrap();
            assert!(found.is_in(&whole) && found.partition() == Some(number as u8));
            drop(pin);
            // A freed slot must go back to its own partition.
            if step % 2 == 0 {
                assert_eq!(free(object), Ok(()));
            }
        }
    }
}

#[test]
fn a_partition_has_the_canaries_and_the_usercopy_region_of_its_cache() {
    boot(Config::default());
    let whole = create(CacheSpec {
        usercopy_region: 8..16,
        ..Plain.spec(64)
    });
    let object = alloc_sized(partition(&whole, 1), 21);
    assert!(heap().allows_user_copy(object.plus(8), 8) && !heap().allows_user_copy(object, 8));
    overwrite(object, 22, 0);
    let text = "overwritten canary in cache bounded at offset 21: 00";
    assert_eq!(free_to(Some(&whole), object).unwrap_err(), text);
}

#[test]
fn partitions_are_counted_drained_and_shrunk_with_their_cache() {
    let whole = Plain.boot(64);
    let objects = [1, 2].map(|it| on_cpu(it, || alloc_many(partition(&whole, it), BUSY)));
    let usage = whole.usage();
    assert_eq!((usage.in_use, usage.slabs), (2 * BUSY, object_blocks()));
    assert_eq!(whole.usage_on(Node(0)).slabs, usage.slabs);
    let (mut live, mut cached) = (0, 0);
    heap().for_each_slot_of(&whole, SlotState::Live, |_| live += 1);
    heap().for_each_slot_of(&whole, SlotState::Cached, |_| cached += 1);
    assert_eq!((live, cached), (usage.in_use, usage.cached));

    for (cpu, objects) in [1, 2].into_iter().zip(objects) {
        on_cpu(cpu, || free_all(objects));
        assert!(whole.has_cached_on(cpu));
    }
    assert!(on_cpu(1, || heap().drain(&whole)));
    // SAFETY: One CPU runs at a time, and that one is outside the allocator.
    unsafe { heap().drain_stopped_cpu(&whole, 2) };
    assert_eq!(whole.usage().cached, 0);
    assert_eq!((heap().shrink(&whole), object_blocks()), (0, 0));
}

#[test]
fn partitions_are_validated_with_their_cache() {
    let whole = Debugged.boot(64);
    let [object, _keeps_the_slab] = [(); 2].map(|()| alloc(partition(&whole, 3)));
    assert_eq!(free(object), Ok(()));
    assert_eq!(heap().validate(&whole, || ()), 0);
    overwrite(object, 1, 1);
    assert_eq!(heap().validate(&whole, || ()), 1);
    let text = "overwritten poison in cache bounded at offset 0: 01";
    assert_eq!(damage(), [(object, text.to_owned())]);
}

#[test]
fn an_object_of_a_partition_is_freed_once_and_only_to_its_own_cache() {
    for variant in VARIANTS {
        let whole = variant.boot(64);
        let other = create(CacheSpec {
            name: spec("other", 64).name,
            ..variant.spec(64)
        });
        // The number alone must not make it a part of the other.
        partition(&other, 1);
        let [object, _keeps_the_slab] = [(); 2].map(|()| alloc(partition(&whole, 1)));
        let mistake = |cache, address| free_to(Some(cache), address).unwrap_err();
        let wrong = "wrong-cache free in cache other of an object from bounded";
        assert_eq!(mistake(&other, object), wrong);
        let interior = "interior free in cache bounded at offset 8";
        assert_eq!(mistake(&whole, object.plus(8)), interior);
        assert_eq!(free_to(Some(&whole), object), Ok(()), "{variant:?}");
        assert_eq!(mistake(&whole, object), "double free in cache bounded");
    }
}

#[test]
fn without_memory_there_is_no_partition_until_there_is_some() {
    let whole = Plain.boot(64);
    pages(|pages| pages.refuse(|_| true));
    for bytes in [4096, 128] {
        while heap().alloc_metadata(bytes, ORDINARY).is_some() {}
    }
    // Least of all the cache itself, whose slabs are for others.
    assert!(heap().partition(&whole, 1, ORDINARY).is_none());
    pages(|pages| pages.refuse(|_| false));
    assert_eq!(free(alloc(partition(&whole, 1))), Ok(()));
}

#[test]
fn a_cache_that_has_had_a_partition_is_never_destroyed() {
    let whole = Plain.boot(64);
    assert!(heap().destroy_cache(create(Plain.spec(64))).is_ok());
    partition(&whole, 1);
    let whole = heap().destroy_cache(whole).expect_err("it was destroyed");
    assert_eq!(free(alloc(partition(&whole, 1))), Ok(()));
}

#[test]
fn a_partition_has_no_sheaves_for_its_first_128_calls_for_each_cpu() {
    let whole = Plain.boot(64);
    let part = partition(&whole, 1);
    let pairs = (1..BUSY).find(|_| {
        free_all([alloc(part)]);
        whole.has_cached_on(0)
    });
    assert_eq!(pairs, Some(4 * 128 / 2 + 1));
}

#[test]
fn a_partition_that_is_used_slowly_never_gets_sheaves() {
    let whole = Plain.boot(64);
    let use_once = || assert_eq!(free(alloc(partition(&whole, 1))), Ok(()));
    for _ in 0..4 * BUSY {
        use_once();
        (0..100).for_each(|_| next_tick());
    }
    assert!(!whole.has_cached_on(0));
    (0..BUSY).for_each(|_| use_once());
    assert!(whole.has_cached_on(0));
}
