// SPDX-License-Identifier: GPL-2.0

//! The slack of an object: what it holds, and who finds a write there.

use super::*;
use crate::machine::debug::{damage, overwrite, read};
use crate::scanned::scan;
use ironheap_base::PAGE_SIZE;
use ironheap_slab::{Caller, Platform, Refused};
use std::iter;

const SLOT: usize = 64;
const FILLING: u8 = 0x41;

/// What the `bytes` after an object should hold.
fn slack_of(object: Address, bytes: usize) -> Vec<u8> {
    let canary = Host::canary(object).to_le_bytes();
    canary
        .into_iter()
        .chain(iter::repeat(0))
        .take(bytes)
        .collect()
}

/// Changes one bit, and returns the report that this should cause.
fn spoil(cache: &str, object: Address, offset: usize) -> Result<(), String> {
    let wrong = read(object.plus(offset), 1)[0] ^ 1 << (offset % 8);
    overwrite(object.plus(offset), 1, wrong);
    Err(format!(
        "overwritten canary in cache {cache} at offset {offset}: {wrong:02x}"
    ))
}

fn widen(object: Address) -> Result<(), String> {
    // SAFETY: Nothing else runs, so the object is not freed meanwhile.
    unsafe { heap().widen(object) }.map_err(|violation| violation.to_string())
}

fn resize(object: Address, size: usize) {
    // SAFETY: The test holds the object, and only the simulated machine has its bytes.
    unsafe { heap().resize(object, size) }
}

fn alloc_large(bytes: usize) -> Address {
    heap().alloc_large(bytes, None, ORDINARY, CALLER).unwrap()
}

/// Leaves the cache with free slots that have been full of data, in a slab that stays.
fn soil(cache: &Cache<Host>, slot: usize) {
    for object in alloc_many(cache, 64).into_iter().skip(1) {
        overwrite(object, slot, FILLING);
        assert_eq!(free(object), Ok(()));
    }
    scan([]);
}

#[test]
fn an_object_of_any_size_can_be_filled_and_is_followed_by_its_canary_and_zeros() {
    for variant in VARIANTS {
        let cache = variant.boot(256);
        soil(&cache, 256);
        for size in 1..256 {
            let object = alloc_sized(&cache, size);
            let slack = read(object.plus(size), 256 - size);
            assert_eq!(slack, slack_of(object, 256 - size), "{variant:?} {size}");
            overwrite(object, size, FILLING);
            assert_eq!(free(object), Ok(()), "{variant:?} {size}");
        }
        // An old canary must not pass for a write after free.
        scan([]);
        alloc_many(&cache, 256);
        assert_eq!(damage(), [], "{variant:?}");
    }
}

fn spoil_each_byte(variant: Variant, slot: usize, sizes: impl Iterator<Item = usize>) {
    let cache = variant.boot(slot);
    for (size, offset) in sizes.flat_map(|size| (size..slot).map(move |at| (size, at))) {
        let object = alloc_sized(&cache, size);
        let report = spoil("bounded", object, offset);
        assert_eq!(free(object), report, "{variant:?} {size}");
    }
}

#[test]
fn a_write_to_any_byte_of_the_slack_is_found_for_any_size() {
    for variant in VARIANTS {
        spoil_each_byte(variant, 32, 0..32);
    }
}

#[test]
fn so_it_is_in_a_slack_that_is_long_enough_for_the_platform_to_check() {
    // Each alignment, and the first size that is checked by words again.
    spoil_each_byte(Plain, 160, 16..=25);
}

#[test]
fn a_short_canary_stays_in_its_slot() {
    let cache = Plain.boot(8);
    let objects = Vec::from_iter((0..1024).map(|index| {
        let size = index % 8 + 1;
        let object = alloc_sized(&cache, size);
        overwrite(object, size, FILLING);
        (object, size)
    }));
    for (object, size) in objects {
        let expected = [vec![FILLING; size], slack_of(object, 8 - size)].concat();
        assert_eq!(read(object, 8), expected);
        assert_eq!(free(object), Ok(()));
    }
}

#[test]
fn a_named_cache_has_a_canary_in_its_padding() {
    for variant in VARIANTS {
        boot(variant.config());
        let mut spec = variant.spec(44);
        spec.align = SLOT;
        spec.policy.bounds.as_mut().unwrap().takes_any_size = false;
        let cache = create(spec.clone());
        let mut objects = [alloc(&cache); 20];
        assert_eq!(
            heap().alloc_bulk(&cache, &mut objects[1..], ORDINARY, CALLER),
            19
        );
        for (object, offset) in objects.into_iter().zip(44..) {
            let report = spoil("bounded", object, offset);
            assert_eq!(free(object), report, "{variant:?}");
        }
        // Objects that fill their slots need no record of their size.
        spec.size = SLOT;
        assert!(!create(spec).has_canaries());
    }
}

#[test]
fn an_overflow_is_reported_once_with_its_history_and_the_object_is_leaked() {
    for variant in VARIANTS {
        let cache = variant.boot(SLOT);
        let asked = Asked {
            caller: Address(0xa110c),
            ..asking(21)
        };
        let object = try_alloc(&cache, None, asked).unwrap();
        overwrite(object, 24, FILLING);
        // Trying again must not get it past the check.
        for _ in 0..2 {
            assert_eq!(heap().free(object, None, CALLER), Err(Refused));
        }
        let violation = heap().free_refused(object, None, CALLER).unwrap_err();
        let text = "overwritten canary in cache bounded at offset 21: 41 41 41";
        assert_eq!((violation.address, &*violation.to_string()), (object, text));

        // The size shares a word with whoever freed it, and must not show as a caller.
        let history = heap().history(object);
        let callers = (history.allocated_by, history.freed_by);
        assert_eq!(callers, (Caller(0xa110c), Caller(0)), "{variant:?}");

        assert!(heap().is_leaked(object));
        assert_eq!(free(object), Ok(()));
        scan([]);
        assert_eq!((squeeze(&cache), cache.usage().in_use), (1, 1));
        assert!(!alloc_many(&cache, 200).contains(&object));
        assert_eq!(read(object, 24), [FILLING; 24], "the evidence is gone");
    }
}

#[test]
fn a_second_free_is_a_double_free_whatever_became_of_the_canary() {
    for variant in VARIANTS {
        let cache = variant.boot(SLOT);
        let [object, _keeps_the_slab] = [(); 2].map(|()| alloc_sized(&cache, 21));
        assert_eq!(free(object), Ok(()));
        overwrite(object, SLOT, FILLING);
        assert_eq!(free(object).unwrap_err(), "double free in cache bounded");
    }
}

#[test]
fn a_bulk_free_refuses_only_the_objects_that_have_overflowed() {
    for variant in [Plain, Gated, Scanned] {
        let cache = variant.boot(SLOT);
        let objects = [(); 12].map(|()| alloc_sized(&cache, 30));
        let spoilt = [3, 8].map(|index| objects[index]);
        let reports = spoilt.map(|object| spoil("bounded", object, 30));
        let mut refused = Vec::new();
        heap().free_bulk(&cache, &objects, CALLER, |object| refused.push(object));
        assert_eq!(refused, spoilt, "{variant:?}");
        assert_eq!(spoilt.map(|object| free_to(Some(&cache), object)), reports);
        scan([]);
        assert_eq!(cache.usage().in_use, 2);
    }
}

#[test]
fn a_large_object_has_the_first_4_kib_of_its_slack_checked() {
    for variant in [Plain, Gated, Scanned] {
        boot(variant.config());
        let block = 8 * PAGE_SIZE;
        for size in [20_000, 20_003, block - 100, block - 1] {
            let end = block.min((size + PAGE_SIZE) / 8 * 8);
            for offset in [size, (size + end) / 2, end - 1] {
                let object = alloc_large(size);
                assert_eq!(
                    read(object.plus(size), end - size),
                    slack_of(object, end - size)
                );
                let report = spoil("large", object, offset);
                assert_eq!(free(object), report, "{variant:?} {size}");
                assert_eq!(heap().history(object).allocated_by, Caller(CALLER.0 as u32));
            }
            // This also leaves data in the pages for the next size.
            let object = alloc_large(size);
            overwrite(object, size, FILLING);
            if end < block {
                overwrite(object.plus(end), block - end, FILLING);
            }
            assert_eq!(free(object), Ok(()), "{variant:?} {size}");
        }
    }
}

#[test]
fn red_zones_take_the_place_of_canaries() {
    boot(Config::default());
    let mut spec = Plain.spec(SLOT);
    spec.policy.debugging = Debugging::ALL;
    let cache = create(spec);
    assert!(!cache.has_canaries());
    let zeroed = Asked {
        wants_zeros: true,
        ..asking(21)
    };
    let object = try_alloc(&cache, None, zeroed).unwrap();
    assert_eq!(read(object, SLOT), [0; SLOT]);
    // SAFETY: It has just been handed out.
    unsafe { heap().narrow(object, 21) };
    overwrite(object, 22, FILLING);
    assert_eq!(free(object), Ok(()));
    // The only report, so the zeros have spared the red zones.
    let text = "overwritten red zone in cache bounded at offset 21: 41";
    assert_eq!(damage(), [(object, text.to_owned())]);
}

#[test]
fn a_widened_object_has_its_whole_slot_and_no_trace_of_the_canary() {
    for variant in VARIANTS {
        let cache = variant.boot(SLOT);
        for size in [1, 21, 56, 57, 63, SLOT] {
            let object = alloc_sized(&cache, size);
            overwrite(object, size, FILLING);
            assert_eq!(widen(object), Ok(()));
            let expected = [vec![FILLING; size], vec![0; SLOT - size]].concat();
            assert_eq!(read(object, SLOT), expected, "{variant:?} {size}");
            // A second `ksize()` must leave alone what has been stored since.
            overwrite(object, SLOT, 0x80);
            assert_eq!(widen(object), Ok(()));
            assert_eq!(read(object, SLOT), [0x80; SLOT]);
            assert_eq!(heap().history(object).allocated_by, Caller(CALLER.0 as u32));
            assert_eq!(free(object), Ok(()));
        }
    }
}

#[test]
fn widening_reports_an_overflow_once() {
    for variant in VARIANTS {
        let cache = variant.boot(SLOT);
        let object = alloc_sized(&cache, 21);
        let report = spoil("bounded", object, 40);
        assert_eq!([widen(object), widen(object)], [report, Ok(())]);
        assert_eq!(free(object), Ok(()));
    }
}

#[test]
fn a_resized_object_has_its_canary_after_the_new_size() {
    for variant in VARIANTS {
        let cache = variant.boot(SLOT);
        for (size, is_spoilt) in [(5, false), (5, true), (60, false), (60, true)] {
            let object = alloc_sized(&cache, 21);
            assert_eq!(widen(object), Ok(()));
            overwrite(object, SLOT, FILLING);
            resize(object, size);
            let expected = [vec![FILLING; size], slack_of(object, SLOT - size)].concat();
            assert_eq!(read(object, SLOT), expected, "{variant:?} {size}");
            let report = is_spoilt.then(|| spoil("bounded", object, size));
            assert_eq!(free(object), report.unwrap_or(Ok(())));
        }
        let large = alloc_large(20_000);
        assert_eq!(widen(large), Ok(()));
        overwrite(large, 30_000, FILLING);
        resize(large, 25_000);
        let report = spoil("large", large, 26_000);
        assert_eq!(free(large), report);
    }
}

#[test]
fn neither_call_touches_a_slot_that_has_been_freed() {
    for variant in VARIANTS {
        let cache = variant.boot(SLOT);
        let objects = [21, SLOT, 1].map(|size| alloc_sized(&cache, size));
        for &object in &objects[..2] {
            assert_eq!(free(object), Ok(()));
            let before = read(object, SLOT);
            assert_eq!(widen(object), Ok(()));
            resize(object, 5);
            assert_eq!(read(object, SLOT), before, "{variant:?}");
        }
    }
}

#[test]
fn an_object_that_wants_zeros_gets_them_and_its_canary() {
    for variant in VARIANTS {
        let cache = variant.boot(SLOT);
        soil(&cache, SLOT);
        for size in 1..=SLOT {
            let asked = Asked {
                wants_zeros: true,
                ..asking(size)
            };
            let object = try_alloc(&cache, None, asked).unwrap();
            let expected = [vec![0; size], slack_of(object, SLOT - size)].concat();
            assert_eq!(read(object, SLOT), expected, "{variant:?} {size}");
        }
        assert_eq!(damage(), []);
    }
}

#[test]
fn a_user_copy_must_stay_within_the_size_that_was_asked_for() {
    for variant in VARIANTS {
        let cache = variant.boot(SLOT);
        let small = (alloc_sized(&cache, 21), 21, SLOT);
        for (object, size, slot) in [small, (alloc_large(20_000), 20_000, 8 * PAGE_SIZE)] {
            let allows = |offset, length| heap().allows_user_copy(object.plus(offset), length);
            assert!(allows(0, size) && allows(size - 1, 1), "{variant:?}");
            assert!(!allows(0, size + 1) && !allows(size, 1) && !allows(1, usize::MAX));
            assert_eq!(widen(object), Ok(()));
            assert!(allows(0, slot) && !allows(0, slot + 1));
            resize(object, 10);
            assert!(allows(0, 10) && !allows(0, 11));
        }
    }
}
