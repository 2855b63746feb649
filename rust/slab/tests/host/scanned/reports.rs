// SPDX-License-Identifier: GPL-2.0

//! Writes after free in guarded caches, and the callers that a report names.

use super::*;
use crate::machine::aliases::{rotate, rotate_keeping_spares, rotate_with};
use crate::machine::debug::{damage, is_blank, reports};
use crate::machine::guard::FAR_CALLER;
use crate::machine::{block_of, Memory};
use ironheap_base::PAGE_SIZE;
use ironheap_slab::{Caller, History, Pages};

const FREER: Address = Address(0xf4ee);

fn callers(history: History) -> [usize; 2] {
    [history.allocated_by, history.freed_by].map(|Caller(caller)| caller as usize)
}

fn callers_of(object: Address) -> [usize; 2] {
    callers(heap().history(object))
}

/// Checks that there has been one report for each write of a 1, at that offset in that object.
#[track_caller]
fn expect_writes(cache: &str, writes: &[(Address, usize)]) {
    let found = reports().into_iter();
    let found = found.map(|(it, history)| (it.address, it.to_string(), callers(history)));
    let expected = writes.iter().map(|&(object, offset)| {
        let text = format!("write after free in cache {cache} at offset {offset}: 01");
        (object, text, [CALLER.0, FREER.0])
    });
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
}

/// A slab whose objects have all been freed. The lowest is first.
fn dead_slab(cache: &OwnedCache<Host>) -> Vec<Address> {
    let objects = fill_slab(cache);
    (objects.iter()).for_each(|&object| free_from(object, FREER));
    objects
}

/// Each makes a kind of cache that checks a slot as it is handed out.
const GUARDED_KINDS: [fn(&mut Policy); 4] = [
    |_| (),
    |it| it.reuse = Reuse::Delayed,
    |it| it.debugging.red_zones = true,
    |it| it.debugging.store_user = true,
];

#[test]
fn a_write_to_a_slot_is_reported_and_undone_as_the_slot_is_handed_out_again() {
    for change in GUARDED_KINDS {
        for (offset, is_revived_first) in [(0, false), (77, true), (SIZE - 1, false)] {
            let cache = boot_guarded(change);
            let object = fill_slab(&cache)[3];
            free_from(object, FREER);
            if is_revived_first {
                scan([]);
            }
            overwrite(object.plus(offset), 1, 1);
            scan([]);
            assert_eq!(
                heap().alloc(&cache, None, ORDINARY, Address(7)),
                Some(object)
            );
            expect_writes("scanned", &[(object, offset)]);
            assert!(is_all(object, SIZE, 0));
            assert_eq!(callers_of(object), [7, 0]);
        }
    }
}

#[test]
fn a_slot_is_checked_when_it_comes_from_a_sheaf_too() {
    for is_bulk in [false, true] {
        let cache = boot_guarded(|_| ());
        let objects = fill_slab(&cache);
        (objects[..2].iter()).for_each(|&object| free_from(object, FREER));
        scan([]);
        let cached = objects[usize::from(alloc(&cache) == objects[0])];
        overwrite(cached.plus(9), 1, 1);
        let mut got = [Address(0)];
        match is_bulk {
            true => _ = heap().alloc_bulk(&cache, &mut got, ORDINARY, CALLER),
            false => got[0] = cache.alloc_cached(None, CALLER).unwrap(),
        }
        assert_eq!(got, [cached]);
        expect_writes("scanned", &[(cached, 9)]);
    }
}

#[test]
fn an_overflow_into_an_unused_slot_is_reported_and_undone_as_the_slot_is_handed_out() {
    for change in GUARDED_KINDS {
        for (offset, is_bulk) in [(0, false), (7, false), (0, true)] {
            let cache = boot_guarded(change);
            let unused = alloc(&cache).plus(cache.geometry().stride());
            assert_eq!(heap().own_address(unused), Some(unused));
            overwrite(unused.plus(offset), 1, 1);
            let mut got = [Address(0)];
            while got != [unused] {
                assert_eq!(damage(), []);
                match is_bulk {
                    true => assert_eq!(heap().alloc_bulk(&cache, &mut got, ORDINARY, CALLER), 1),
                    false => got[0] = alloc(&cache),
                }
            }
            let text = format!("write after free in cache scanned at offset {offset}: 01");
            assert_eq!(damage(), [(unused, text)]);
            assert!(is_all(unused, SIZE, 0));
        }
    }
}

#[test]
fn a_cache_that_is_not_guarded_reports_no_write() {
    let cache = boot_guarded(|policy| policy.is_guarded = false);
    let objects = fill_slab(&cache);
    free_all([objects[0]]);
    scan([]);
    assert_eq!(
        (alloc(&cache), callers_of(objects[0])),
        (objects[0], [0, 0])
    );
    free_all(objects);
    assert_eq!((rotate().len(), damage()), (1, vec![]));
}

#[test]
fn each_write_to_a_spare_is_reported_at_its_old_address_before_it_is_used() {
    let cache = boot_guarded(|_| ());
    let objects = dead_slab(&cache);
    let (early, late) = (objects[0], objects[objects.len() - 1]);
    overwrite(early.plus(5), 1, 1);
    rotate_keeping_spares();
    // As a device would, to which the address means nothing.
    overwrite(Memory::direct(late).plus(SIZE - 1), 1, 1);
    let newer = alloc(&cache);
    assert_eq!(block_of(newer).serial, block_of(early).serial);
    expect_writes("scanned", &[(early, 5), (late, SIZE - 1)]);
    assert!(is_blank(&block_of(newer)));
}

#[test]
fn a_write_to_a_slab_is_reported_and_undone_before_its_pages_are_released() {
    for (was_spare, red_zones) in [(false, false), (true, false), (false, true)] {
        let cache = boot_guarded(|policy| policy.debugging.red_zones = red_zones);
        let object = dead_slab(&cache)[17];
        let block = block_of(object);
        if was_spare {
            rotate_keeping_spares();
        }
        overwrite(Memory::direct(object).plus(300), 1, 1);
        rotate();
        expect_writes("scanned", &[(object, 300)]);
        assert!(object_blocks() == 0 && is_blank(&block));
    }
}

#[test]
fn a_write_to_a_slot_that_was_revived_but_never_used_is_found_at_the_slabs_end() {
    let cache = boot_guarded(|_| ());
    let object = alloc(&cache);
    free_from(object, FREER);
    scan([]);
    overwrite(object, 1, 1);
    assert_eq!((squeeze(&cache), rotate().len()), (0, 1));
    expect_writes("scanned", &[(object, 0)]);
}

#[test]
fn a_write_to_a_large_object_is_reported_before_its_pages_are_released() {
    boot_guarded(|_| ());
    let object = (heap().alloc_large(3 * PAGE_SIZE, None, ORDINARY, CALLER)).unwrap();
    let block = block_of(object);
    free_from(object, FREER);
    overwrite(object.plus(9000), 1, 1);
    rotate_keeping_spares();
    expect_writes("large", &[(object, 9000)]);
    assert!(object_blocks() == 0 && is_blank(&block));
}

#[test]
fn a_report_has_the_stacks_of_the_object_that_was_written_and_not_the_next_ones() {
    let cache = boot_guarded(|policy| policy.debugging.store_user = true);
    let object = fill_slab(&cache)[0];
    free_from(object, FREER);
    let history = heap().history(object);
    assert!(history.allocated.is_some() && history.freed.is_some());
    overwrite(object, 1, 1);
    scan([]);
    assert_eq!(alloc(&cache), object);
    assert!(reports().iter().map(|report| report.1).eq([history]));
}

#[test]
fn each_slot_remembers_its_own_callers_despite_a_second_free() {
    let changes: [fn(&mut Policy); 5] = [
        |_| (),
        |it| it.watch_frees = true,
        |it| it.reuse = Reuse::Delayed,
        |it| it.debugging = ironheap_slab::Debugging::ALL,
        type_safe,
    ];
    for change in changes {
        let cache = boot_guarded(change);
        let numbers = 1..=objects_per_slab(&cache);
        let alloc = |number| heap().alloc(&cache, None, ORDINARY, Address(number));
        let objects = Vec::from_iter(numbers.clone().flat_map(alloc).zip(numbers));
        for &(object, number) in &objects {
            assert_eq!(callers_of(object), [number, 0]);
            free_from(object, Address(1000 + number));
            assert!(heap().free_refused(object, None, FREER).is_err());
        }
        for (object, number) in objects {
            assert_eq!(callers_of(object.plus(SIZE / 2)), [number, 1000 + number]);
        }
    }
}

#[test]
fn bulk_calls_and_callers_that_take_a_lookup_are_recorded() {
    let far = Address(1 << 40);
    for (caller, recorded) in [(CALLER, CALLER.0), (far, FAR_CALLER.0 as usize)] {
        let cache = boot_guarded(|_| ());
        let mut objects = [Address(0); 40];
        assert_eq!(
            heap().alloc_bulk(&cache, &mut objects, ORDINARY, caller),
            40
        );
        heap().free_bulk(&cache, &objects, caller, |object| panic!("{object:x?}"));
        let large = (heap().alloc_large(PAGE_SIZE, None, ORDINARY, caller)).unwrap();
        free_from(large, caller);
        for object in objects.into_iter().chain([large]) {
            assert_eq!(callers_of(object), [recorded; 2]);
        }
    }
}

#[test]
fn an_unused_slot_of_a_spare_has_no_callers() {
    let cache = boot_guarded(|_| ());
    dead_slab(&cache);
    rotate_keeping_spares();
    let object = alloc(&cache);
    let unused = Address(object.0 ^ SIZE);
    assert!(heap().own_address(unused) == Some(unused));
    assert_eq!([object, unused].map(callers_of), [[CALLER.0, 0], [0, 0]]);
}

#[test]
fn a_slab_tells_the_last_life_of_each_slot_as_it_is_closed() {
    for store_user in [false, true] {
        let cache = boot_guarded(|policy| policy.debugging.store_user = store_user);
        let (object, stride) = (alloc(&cache), cache.geometry().stride());
        free_from(object, FREER);
        assert_eq!(squeeze(&cache), 0);
        let [allocated, freed] = match store_user {
            true => [1, 2],
            false => [CALLER.0 as u64, FREER.0 as u64],
        };
        let mut lives = Vec::new();
        rotate_with(Pages::Release, |slab| {
            let shape = (slab.has_stacks(), slab.stride(), slab.slots());
            assert_eq!(shape, (store_user, stride, objects_per_slab(&cache)));
            let life = |index| (slab.block().base.plus(index * stride), slab.life_of(index));
            lives.extend((0..=slab.slots()).map(life).filter(|&(_, life)| life != 0));
        });
        assert_eq!(lives, [(object, allocated | freed << 32)]);
    }
}
