// SPDX-License-Identifier: GPL-2.0

//! What a guarded cache leaves of a freed object, and what it puts in a new one.

use super::*;
use crate::machine::aliases::{rotate, rotate_keeping_spares};
use crate::machine::block_of;
use crate::machine::debug::{damage, is_blank};
use crate::machine::guard::{hooks, CONSTRUCTED};
use ironheap_base::PAGE_SIZE;
use ironheap_slab::Debugging;

/// The changes to a policy that send a free down each of the paths that wipe.
const WIPING: [fn(&mut Policy); 5] = [
    |_| (),
    |it| it.watch_frees = true,
    |it| it.reuse = Reuse::Delayed,
    |it| it.debugging.red_zones = true,
    |it| it.debugging.store_user = true,
];

fn wiped() -> usize {
    hooks(|hooks| std::mem::take(&mut hooks.wiped))
}

#[test]
fn a_free_wipes_its_object_and_no_other_if_the_cache_is_guarded() {
    for (is_guarded, left) in [(true, 0), (false, SECRET)] {
        for change in WIPING {
            let cache = boot_guarded(|policy| {
                change(policy);
                policy.is_guarded = is_guarded;
            });
            let objects = fill_slab(&cache);
            free_from(objects[1], CALLER);
            assert!(is_all(objects[1], SIZE, left));
            assert!(is_all(objects[0], SIZE, SECRET) && is_all(objects[2], SIZE, SECRET));
            assert_eq!(heap().validate(&cache, || ()), 0);
            assert_eq!(cache.gives_zeros(), is_guarded);
        }
    }
}

#[test]
fn the_slack_behind_an_object_is_wiped_with_it() {
    boot(Config::default());
    let cache = create(CacheSpec {
        align: 64,
        ..guarded_spec(70)
    });
    let object = fill_slab(&cache)[0];
    assert!(is_all(object, 128, SECRET));
    free_all([object]);
    assert!(is_all(object, 128, 0));
}

#[test]
fn a_bulk_free_wipes_each_object() {
    let cache = boot_guarded(|_| ());
    let objects = fill_slab(&cache);
    heap().free_bulk(&cache, &objects, CALLER, |object| panic!("{object:x?}"));
    assert!(is_blank(&block_of(objects[0])));
}

#[test]
fn a_refused_free_wipes_nothing() {
    let (cache, other) = (boot_guarded(|_| ()), cache("other", SIZE));
    let object = fill_slab(&cache)[0];
    assert!(heap().free(object.plus(8), None, CALLER).is_err());
    assert!(heap().free(object, Some(&other), CALLER).is_err());
    assert!(heap().leak(object) && heap().free(object, None, CALLER).is_err());
    assert!(is_all(object, SIZE, SECRET));
}

#[test]
fn a_large_object_is_wiped_at_its_free_unless_its_pages_have_another_user() {
    for (is_shared, left) in [(false, 0), (true, SECRET)] {
        boot_guarded(|_| ());
        hooks(|hooks| hooks.shares_large_objects = is_shared);
        let object = (heap().alloc_large(3 * PAGE_SIZE, None, ORDINARY, CALLER)).unwrap();
        let block = block_of(object);
        overwrite(object, block.bytes(), SECRET);
        free_all([object]);
        assert!(is_all(object, block.bytes(), left));
        assert_eq!((rotate().len(), damage()), (1, vec![]));
        assert_eq!(is_blank(&block), !is_shared);
    }
}

#[test]
fn an_object_is_zeroed_once_in_each_life() {
    let cache = boot_guarded(|_| ());
    let objects = fill_slab(&cache);
    assert_eq!(wiped(), 0);
    free_all([objects[0]]);
    assert_eq!(wiped(), SIZE);
    scan([]);
    assert_eq!((alloc(&cache), wiped()), (objects[0], 0));

    free_all(objects.iter().copied());
    assert_eq!(wiped(), objects.len() * SIZE);
    rotate_keeping_spares();
    let newer = exhaust(&cache);
    assert_eq!((newer.len(), wiped()), (objects.len(), 0));
    assert!(newer.iter().all(|&object| is_all(object, SIZE, 0)));

    free_all(newer);
    rotate();
    assert_eq!((wiped(), object_blocks()), (objects.len() * SIZE, 0));
}

#[test]
fn a_constructor_runs_on_zeros_each_time_that_an_object_is_handed_out() {
    for change in [WIPING[0], WIPING[3], type_safe] {
        let cache = boot_guarded(|policy| {
            change(policy);
            policy.construct = true;
        });
        let assert_constructed = |objects: &[Address]| {
            assert_eq!(hooks(|it| std::mem::take(&mut it.constructed)), objects);
            for &object in objects {
                assert!(is_all(object, 1, CONSTRUCTED) && is_all(object.plus(1), SIZE - 1, 0));
                overwrite(object, SIZE, SECRET);
            }
        };
        assert_constructed(&[alloc(&cache)]);
        let mut bulk = [Address(0); 20];
        assert_eq!(heap().alloc_bulk(&cache, &mut bulk, ORDINARY, CALLER), 20);
        assert_constructed(&bulk);
        assert_constructed(&exhaust(&cache));

        (bulk.iter()).for_each(|&object| free_from(object, CALLER));
        scan([]);
        assert_constructed(&[]);
        let revived = exhaust(&cache);
        assert_eq!((revived.len(), damage()), (20, vec![]));
        assert_constructed(&revived);
    }
}

#[test]
fn a_type_safe_object_keeps_its_bytes_until_its_slot_is_handed_out() {
    let cache = boot_guarded(type_safe);
    let objects = fill_slab(&cache);
    free_all(objects[..3].iter().copied());
    // A late reader may take the object's lock.
    overwrite(objects[0], 1, 1);
    assert_eq!(scan([]), 3 * SIZE);
    assert!(is_all(objects[1], 2 * SIZE, SECRET));
    let mut revived = [Address(0); 3];
    assert_eq!(heap().alloc_bulk(&cache, &mut revived, ORDINARY, CALLER), 3);
    assert!(is_all(objects[0], 3 * SIZE, 0) && is_all(objects[3], SIZE, SECRET));
    assert_eq!((wiped(), damage()), (3 * SIZE, vec![]));
}

#[test]
fn a_type_safe_slab_keeps_its_bytes_until_its_pages_are_used_again() {
    for is_spare in [true, false] {
        let cache = boot_guarded(type_safe);
        let objects = fill_slab(&cache);
        let block = block_of(objects[0]);
        free_all(objects.iter().copied());
        assert!(is_all(objects[0], objects.len() * SIZE, SECRET));
        if is_spare {
            rotate_keeping_spares();
            assert_eq!(block_of(alloc(&cache)).serial, block.serial);
        } else {
            rotate();
        }
        assert!(is_blank(&block));
        assert_eq!(damage(), []);
    }
}

#[test]
fn poison_takes_the_place_of_zeros_until_the_pages_are_released() {
    let cache = boot_guarded(|policy| policy.debugging = Debugging::ALL);
    assert!(!cache.gives_zeros());
    let objects = fill_slab(&cache);
    let block = block_of(objects[0]);
    free_from(objects[0], CALLER);
    assert!(is_all(objects[0], SIZE - 1, 0x6b));
    scan([]);
    assert_eq!(alloc(&cache), objects[0]);
    (objects.iter()).for_each(|&object| free_from(object, CALLER));
    rotate();
    assert!(is_blank(&block));
    assert_eq!(damage(), []);
}

#[test]
fn correct_use_is_never_reported_at_any_size_or_with_any_checks() {
    for size in [1, 8, 17, 33, 100, 4096, 5000] {
        for checks in 0..16 {
            boot(Config::default());
            let mut spec = guarded_spec(size);
            spec.policy.debugging = Debugging {
                free_list: checks & 1 != 0,
                red_zones: checks & 2 != 0,
                poison: checks & 4 != 0,
                store_user: checks & 8 != 0,
            };
            let cache = create(spec);
            let objects = fill_slab(&cache);
            let free_each = |objects: &[Address]| {
                (objects.iter()).for_each(|&object| free_from(object, CALLER))
            };
            free_each(&objects[1..]);
            scan([]);
            let revived = exhaust(&cache);
            assert_eq!(revived.len(), objects.len() - 1);
            let is_zeroed = |&object: &Address| is_all(object, cache.usable_size(), 0);
            assert_eq!(revived.iter().all(is_zeroed), cache.gives_zeros());
            free_each(&revived);
            free_each(&objects[..1]);
            assert!(heap().destroy_cache(cache).is_ok());
            assert_eq!(damage(), []);
        }
    }
}
