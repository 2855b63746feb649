// SPDX-License-Identifier: GPL-2.0

//! Debugged caches. Each mistake is also made in a cache with every check but the one for it.

use crate::machine::aliases::{close_sealed, rotate};
use crate::machine::debug::{contents, damage, read};
use crate::machine::{boot, heap, on_cpu, write_word, Config, Host};
use crate::support::*;
use ironheap_base::{Address, Cpus, PageSource, MAX_ORDER, PAGE_SIZE};
use ironheap_slab::{CacheSpec, Debugging, OwnedCache, Part, Policy, Refused, Reuse};
use proptest::prelude::*;
use std::ops::Range;
use std::ptr::NonNull;

const SIZE: usize = 100;
const ALL: Debugging = Debugging::ALL;

fn with_policy(size: usize, policy: Policy) -> OwnedCache<Host> {
    create(CacheSpec {
        policy,
        ..spec("victim", size)
    })
}

fn checking(debugging: Debugging) -> Policy {
    Policy {
        debugging,
        ..Policy::default()
    }
}

fn victim(debugging: Debugging) -> OwnedCache<Host> {
    boot(Config::default());
    with_policy(SIZE, checking(debugging))
}

fn free(object: Address) {
    assert_eq!(heap().free_debugged(object, None, CALLER), Ok(()));
}

fn write(object: Address, offset: isize) {
    // SAFETY: The machine checks that the byte is in a block.
    unsafe { contents(object.plus(offset as usize)).write(1) }
}

#[track_caller]
fn expect_damage(is_checked: bool, object: Address, text: &str) {
    let expected = Vec::from_iter(is_checked.then(|| (object, text.to_owned())));
    assert_eq!(damage(), expected);
}

fn red_zone_at(offset: isize) -> String {
    format!("overwritten red zone in cache victim at offset {offset}: 01")
}

#[test]
fn a_write_next_to_an_object_is_found_once_at_its_free() {
    for red_zones in [true, false] {
        for offset in [-8, -1, 100, 107] {
            let cache = victim(Debugging {
                red_zones,
                poison: red_zones,
                ..ALL
            });
            let mut objects = alloc_many(&cache, objects_per_slab(&cache));
            objects.sort();
            write(objects[1], offset);
            free(objects[1]);
            expect_damage(red_zones, objects[1], &red_zone_at(offset));
            assert_eq!(heap().validate(&cache, || ()), 0);
        }
    }
}

#[test]
fn a_write_after_free_is_found_at_reuse_validation_or_the_slabs_end() {
    let checks: [fn(&OwnedCache<Host>) -> usize; 3] = [
        |cache| alloc(cache).0,
        |cache| heap().validate(cache, || ()),
        |cache| squeeze(cache),
    ];
    for poison in [true, false] {
        for (check, offset) in checks.into_iter().zip([0, 50, 99]) {
            let cache = victim(Debugging { poison, ..ALL });
            let object = alloc(&cache);
            free(object);
            write(object, offset);
            check(&cache);
            let text = format!("overwritten poison in cache victim at offset {offset}: 01");
            expect_damage(poison, object, &text);
        }
    }
}

#[test]
fn a_dead_slot_is_poisoned_too() {
    for reuse in [Reuse::Delayed, Reuse::Scanned] {
        boot(Config::default());
        let cache = with_policy(
            SIZE,
            Policy {
                reuse,
                ..checking(ALL)
            },
        );
        let object = alloc(&cache);
        free(object);
        assert_eq!(read(object, SIZE)[SIZE - 2..], [0x6b, 0xa5]);
        write(object, 3);
        assert_eq!(heap().validate(&cache, || ()), 1);
        assert_ne!(alloc(&cache), object);
    }
}

#[test]
fn a_write_to_a_slab_in_the_quarantine_is_found_as_it_leaves() {
    boot(Config::default());
    let policy = Policy {
        reuse: Reuse::Scanned,
        ..checking(ALL)
    };
    let cache = with_policy(SIZE, policy);
    let object = alloc(&cache);
    free(object);
    heap().shrink(&cache);
    write(object, 3);
    rotate();
    let text = "overwritten poison in cache victim at offset 3: 01";
    expect_damage(true, object, text);
}

#[test]
fn validation_does_not_touch_a_slab_whose_address_is_being_closed() {
    for ends_empty in [false, true] {
        boot(Config::default());
        let policy = Policy {
            reuse: Reuse::Scanned,
            ..checking(ALL)
        };
        let cache = with_policy(SIZE, policy);
        free(alloc(&cache));
        if ends_empty {
            crate::scanned::scan([]);
        }
        assert_eq!(heap().shrink(&cache), 0);
        assert!(heap().seal_quarantine(0));
        let mut found = None;
        close_sealed(0, |_| found = Some(heap().validate(&cache, || ())));
        assert_eq!(found, Some(0));
    }
}

#[test]
fn a_scan_sees_the_live_objects() {
    let cache = victim(ALL);
    let object = alloc(&cache);
    let (frame, pin) = (Host::frame_of(object), Host::pin());
    let mut seen = false;
    let see = |range: Range<usize>| seen |= range.contains(&(object.0 % PAGE_SIZE));
    heap().for_each_live_range(frame, &pin, |_| true, see);
    assert!(seen);
}

#[test]
fn a_changed_map_is_found() {
    for free_list in [true, false] {
        let cache = victim(Debugging { free_list, ..ALL });
        let (live, freed) = (alloc(&cache), alloc(&cache));
        free(freed);
        let entry = heap().metadata_of(freed, Part::Map).unwrap().0;
        let word = NonNull::new((entry & !7) as *mut u8).unwrap();
        // SAFETY: The word is in the slab's map. Only the state of `freed` is cleared.
        unsafe {
            let changed = word.cast::<usize>().as_ptr().read() & !(0x3000 << (entry % 8 * 8));
            write_word(word, 0, changed);
        }
        free(live);
        expect_damage(free_list, live, "corrupt free list in cache victim");
    }
}

#[test]
fn a_second_free_is_refused_and_the_first_is_remembered() {
    for store_user in [true, false] {
        let cache = victim(Debugging { store_user, ..ALL });
        let stacks = |object: Address| {
            let history = heap().history(object.plus(SIZE / 2));
            [history.allocated, history.freed].map(|it| it.map(|it| (it.stack.get(), it.cpu)))
        };
        let object = alloc(&cache);
        on_cpu(2, || free(object));
        assert_eq!(heap().free(object, None, CALLER), Err(Refused));
        assert_eq!(heap().free_debugged(object, None, CALLER), Err(Refused));
        let report = heap().explain_refusal(object, None);
        assert_eq!(report.to_string(), "double free in cache victim");
        assert_eq!(
            stacks(object),
            [store_user.then_some((1, 0)), store_user.then_some((2, 2))]
        );
        assert_eq!(alloc(&cache), object);
        assert_eq!(stacks(object), [store_user.then_some((3, 0)), None]);
    }
}

#[test]
fn a_walk_shows_who_allocated_each_object_and_who_last_freed_its_slot() {
    let cache = victim(ALL);
    let first = alloc(&cache);
    on_cpu(2, || free(first));
    let [again, fresh] = [(); 2].map(|()| alloc(&cache));
    // SAFETY: It is new.
    unsafe { heap().narrow(fresh, 70) };

    let mut seen = Vec::new();
    heap().for_each_object_of(
        &cache,
        || (),
        |object| {
            let allocation = object.allocation().unwrap().stack.get();
            let last_free = object.last_free().map(|it| (it.stack.get(), it.cpu));
            seen.push((allocation, object.address(), last_free, object.waste()));
        },
    );
    seen.sort_by_key(|it| it.0);
    let expected = [(3, again, Some((2, 2)), 0), (4, fresh, None, SIZE - 70)];
    assert_eq!(seen, expected);
}

#[test]
fn each_way_to_free_takes_only_its_own_objects() {
    let (debugged, plain) = (victim(ALL), cache("plain", SIZE));
    let (object, other) = (alloc(&debugged), alloc(&plain));
    assert_eq!(heap().free(object, None, CALLER), Err(Refused));
    assert_eq!(heap().free_debugged(other, None, CALLER), Err(Refused));
    assert_eq!(
        heap().free_debugged(object.plus(8), None, CALLER),
        Err(Refused)
    );
    assert_eq!(
        heap().free_debugged(object, Some(&plain), CALLER),
        Err(Refused)
    );
    assert_eq!(heap().history(other), Default::default());
    assert_eq!(
        heap().free_debugged(object, Some(&debugged), CALLER),
        Ok(())
    );
}

#[test]
fn bytes_that_were_not_asked_for_are_red_until_the_size_is_asked() {
    let cache = victim(ALL);
    let narrowed = || {
        let object = alloc(&cache);
        // SAFETY: It is new.
        unsafe { heap().narrow(object, 70) };
        object
    };
    let object = narrowed();
    write(object, 69);
    write(object, 70);
    free(object);
    expect_damage(true, object, &red_zone_at(70));

    let object = narrowed();
    write(object, 99);
    assert_eq!(heap().usable_size(object), Some(SIZE));
    expect_damage(true, object, &red_zone_at(99));
    assert_eq!(read(object, SIZE)[70..], [0; 30]);
    write(object, 80);
    free(object);
    assert_eq!(damage(), []);
    assert_eq!(heap().usable_size(object), None);
}

#[test]
fn a_cache_does_without_the_checks_that_cannot_go_with_it() {
    boot(Config::default());
    let unpoisoned = Debugging {
        poison: false,
        ..ALL
    };
    let constructed = Policy {
        construct: true,
        ..checking(ALL)
    };
    let typesafe = Policy {
        defer_release: true,
        ..checking(ALL)
    };
    assert_eq!(with_policy(SIZE, constructed).debugging(), unpoisoned);
    assert_eq!(with_policy(SIZE, typesafe).debugging(), unpoisoned);
    let largest = with_policy(PAGE_SIZE << MAX_ORDER, checking(ALL));
    assert_eq!(
        largest.debugging(),
        Debugging {
            red_zones: false,
            ..ALL
        }
    );
}

#[test]
fn one_dead_slot_can_be_freed() {
    boot(Config::default());
    let cache = with_policy(
        SIZE,
        Policy {
            reuse: Reuse::Delayed,
            ..Policy::default()
        },
    );
    let (chosen, left) = (alloc(&cache), alloc(&cache));
    assert_eq!(heap().free_dead_at(chosen), Err(Refused));
    free_all([chosen, left]);
    assert_eq!(heap().free_dead_at(chosen), Ok(()));
    assert_eq!(heap().free_dead_at(chosen), Err(Refused));
    assert_eq!(cache.usage().in_use, 1);
}

#[test]
fn correct_use_is_never_reported() {
    let steps = prop::collection::vec(any::<(bool, u8)>(), 1..300);
    for_random(
        40,
        (1..3000usize, 0..8u32, 1..16u8, steps),
        |(size, shift, bits, steps)| {
            boot(Config::default());
            let [free_list, red_zones, poison, store_user] =
                [1, 2, 4, 8].map(|bit| bits & bit != 0);
            let policy = checking(Debugging {
                free_list,
                red_zones,
                poison,
                store_user,
            });
            let cache = create(CacheSpec {
                policy,
                align: 1 << shift,
                ..spec("victim", size)
            });
            let mut live = Vec::new();
            for (frees, pick) in steps {
                if frees && !live.is_empty() {
                    free(live.swap_remove(usize::from(pick) % live.len()));
                    continue;
                }
                let mut objects = [Address(0); 2];
                assert_eq!(heap().alloc_bulk(&cache, &mut objects, ORDINARY, CALLER), 2);
                for object in objects {
                    assert_eq!(object.0 % (1 << shift), 0);
                    assert_eq!(heap().usable_size(object), Some(size));
                    // SAFETY: They are the object's bytes.
                    unsafe { contents(object).write_bytes(pick, size) };
                }
                live.extend(objects);
            }
            assert_eq!(heap().validate(&cache, || ()), 0);
            assert_eq!(
                (cache.usage().cached, cache.usage().in_use),
                (0, live.len())
            );
            live.into_iter().for_each(free);
            assert_eq!(squeeze(&cache), 0);
            end_all_grace_periods();
            assert_eq!((damage(), object_blocks()), (Vec::new(), 0));
        },
    );
}
