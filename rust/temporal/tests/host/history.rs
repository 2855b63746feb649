// SPDX-License-Identifier: GPL-2.0

//! What is known of the objects of a closed slab, and for how long.

use crate::machine::{mmu, Cache, Config, Request, System, MIB, SMALL};
use ironheap_base::{Address, Name, PAGE_SIZE};
use ironheap_slab::{Caller, Debugging, History, Pages, Policy};
use ironheap_temporal::{Alias, Epitaph, PageKind, Statistic};

/// Fills a slab and frees it. Each slot's number says who does that.
fn live_and_die(
    system: &System,
    cache: &Cache,
    callers: impl Fn(usize) -> [u32; 2],
) -> Vec<Address> {
    let caller = |slot, which: usize| Address(callers(slot)[which] as usize);
    let alloc = |slot| (system.heap).alloc(cache, None, Request::Ordinary, caller(slot, 0));
    let objects = Vec::from_iter((0..PAGE_SIZE / cache.usable_size()).map(|it| alloc(it).unwrap()));
    for (slot, &object) in objects.iter().enumerate() {
        system.heap.free(object, None, caller(slot, 1)).unwrap();
    }
    objects
}

fn epitaph(cache: &str, [allocated, freed]: [u32; 2]) -> Option<Epitaph> {
    Some(Epitaph {
        cache: Some(Name::new(cache.as_bytes())),
        history: History {
            allocated_by: Caller(allocated),
            freed_by: Caller(freed),
            ..History::default()
        },
    })
}

fn history_bytes(system: &System) -> usize {
    system.statistic(Statistic::HistoryBytes)
}

#[test]
fn each_object_keeps_its_own_callers_however_many_there_are() {
    let system = System::small();
    // The smallest objects take several records for a slab.
    for size in [8, 24, 32, 1024, PAGE_SIZE] {
        for lives in [1, 2, 3, 4, 5, 16, 17, 128, 512] {
            let callers = |slot| [1, 0x8100_0000].map(|first| first + (slot % lives) as u32 * 7);
            let objects = live_and_die(&system, &system.cache(size), callers);
            system.rotate(Pages::Release);
            for (slot, object) in objects.into_iter().enumerate() {
                for address in [object, object.plus(size - 1)] {
                    let expected = epitaph("tested", callers(slot));
                    assert_eq!(system.layer.epitaph(address), expected, "{size} {lives}");
                }
            }
        }
    }
}

#[test]
fn a_large_object_has_them_too_and_its_guard_pages_only_the_cache() {
    let system = System::small();
    let object = (system.heap).alloc_large(5 * PAGE_SIZE, None, Request::Ordinary, Address(3));
    let object = object.unwrap();
    system.heap.free(object, None, Address(4)).unwrap();
    system.rotate(Pages::Release);
    let at_page = |page| system.layer.epitaph(object.plus(page * PAGE_SIZE));
    assert_eq!(at_page(7), epitaph("large", [3, 4]));
    assert_eq!(at_page(8), epitaph("large", [0, 0]));
}

#[test]
fn a_cache_that_records_stacks_keeps_those() {
    let system = System::small();
    let debugging = Debugging {
        store_user: true,
        ..Debugging::default()
    };
    let policy = Policy {
        debugging,
        ..Policy::default()
    };
    let cache = system.special_cache("debugged", PAGE_SIZE, 0, policy);
    system.kernel(|kernel| kernel.stack = 11);
    let object = system.alloc(&cache);
    system.kernel(|kernel| kernel.stack = 12);
    (system.heap.free_debugged(object, None, Address(0))).unwrap();
    system.rotate(Pages::Release);
    let history = system.layer.epitaph(object).unwrap().history;
    let stacks = [history.allocated, history.freed].map(|it| it.unwrap().stack.get());
    assert_eq!(stacks, [11, 12]);
}

#[test]
fn a_slab_with_few_callers_takes_a_few_words() {
    let system = System::small();
    let cache = system.cache(32);
    for _ in 0..1000 {
        live_and_die(&system, &cache, |slot| [1, 2 + slot as u32 % 2]);
    }
    system.rotate(Pages::Release);
    assert!((1..=1000 * 64).contains(&history_bytes(&system)));
}

#[test]
fn a_record_lasts_as_long_as_its_cell_is_closed() {
    let system = System::small();
    let cache = system.cache(PAGE_SIZE);
    let object = live_and_die(&system, &cache, |_| [1, 2])[0];
    mmu::write(0, system.stack(0), object.0);
    for _ in 0..3 {
        system.scan(Pages::Release);
        assert_eq!(system.layer.epitaph(object), epitaph("tested", [1, 2]));
    }
    mmu::write(0, system.stack(0), 0);
    system.scan(Pages::Release);
    assert_eq!(
        (system.layer.epitaph(object), history_bytes(&system)),
        (None, 0)
    );

    assert_eq!(live_and_die(&system, &cache, |_| [3, 4]), [object]);
    system.rotate(Pages::Release);
    assert_eq!(system.layer.epitaph(object), epitaph("tested", [3, 4]));
}

#[test]
fn pointers_cannot_hold_more_than_half_of_the_budget_in_records() {
    const SLABS: usize = 512;
    let system = System::boot(Config {
        ram: 64 * MIB,
        ..SMALL
    });
    let (cache, page) = (system.cache(32), system.pages(0, PageKind::Kernel));
    for slab in 0..SLABS {
        let objects = live_and_die(&system, &cache, |slot| [1, slot as u32]);
        mmu::write(0, page.plus(8 * slab), objects[0].0);
    }
    system.rotate(Pages::Release);
    let budget = system.pacer.budget().histories;
    assert!(history_bytes(&system) > budget);
    system.scan(Pages::Release);
    // No record lies in two pages, so those are not full.
    assert!((budget / 2..budget * 2 / 3).contains(&history_bytes(&system)));
    let pointers = (0..SLABS).map(|slab| Address(mmu::read(0, page.plus(8 * slab))));
    assert!(pointers
        .into_iter()
        .all(|it| system.alias(it) == Alias::Closed));
}

#[test]
fn a_lack_of_memory_loses_the_record_and_nothing_else() {
    let system = System::small();
    let object = live_and_die(&system, &system.cache(PAGE_SIZE), |_| [1, 2])[0];
    system.kernel(|kernel| kernel.is_memory_short = true);
    system.rotate(Pages::Release);
    assert_eq!(system.layer.epitaph(object), Some(Epitaph::default()));
}

#[test]
fn too_many_caches_lose_their_names_but_not_their_callers() {
    const CACHES: u32 = 1200;
    let system = System::small();
    let name = |number| format!("module-{number}");
    let objects = Vec::from_iter((0..CACHES).map(|number| {
        let cache = system.special_cache(&name(number), PAGE_SIZE, 0, Policy::default());
        live_and_die(&system, &cache, |_| [1, number])[0]
    }));
    system.rotate(Pages::Release);
    let mut nameless = 0;
    for (number, object) in (0..).zip(objects) {
        let found = system.layer.epitaph(object).unwrap();
        let expected = epitaph(&name(number), [1, number]).unwrap();
        assert!(found == expected || (found.cache, found.history) == (None, expected.history));
        nameless += u32::from(found.cache.is_none());
    }
    assert!((CACHES - 1023..CACHES / 4).contains(&nameless));
}
