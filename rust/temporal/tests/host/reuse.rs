// SPDX-License-Identifier: GPL-2.0

//! The promise, from allocation through free, rotation and scan. The driver decides when to work.

use crate::machine::METHODS;
use crate::system::{read, write, Fault, System};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_temporal::{Method, PageKind, Statistic};

const SIZE: usize = 512;
const PER_SLAB: usize = PAGE_SIZE / SIZE;
const USER_DATA: usize = 256;

/// Where a dangling pointer is left.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Holder {
    KernelPage,
    LiveObject,
    ExtraRange,
    BesideUserData,
    Nowhere,
    UserData,
    DeadObject,
}

const SCANNED: [Holder; 4] = [
    Holder::KernelPage,
    Holder::LiveObject,
    Holder::ExtraRange,
    Holder::BesideUserData,
];

/// What becomes of the freed object's slab.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Slab {
    Ends,
    Survives,
}

const SLABS: [Slab; 2] = [Slab::Ends, Slab::Survives];

/// Leaves `pointer` there, and says at which address.
fn leave(system: &System, holder: Holder, pointer: Address) -> Option<Address> {
    let place = match holder {
        Holder::Nowhere => return None,
        Holder::KernelPage => system.page(PageKind::Kernel).plus(PAGE_SIZE - 8),
        Holder::ExtraRange => system.extra_range(),
        Holder::LiveObject | Holder::DeadObject => system.alloc(&system.cache(64, 0)),
        Holder::UserData => system
            .alloc(&system.cache(SIZE, USER_DATA))
            .plus(USER_DATA - 8),
        Holder::BesideUserData => system.alloc(&system.cache(SIZE, USER_DATA)).plus(USER_DATA),
    };
    write(place, pointer);
    if holder == Holder::DeadObject {
        system.free(place);
    }
    Some(place)
}

/// Whether a freed object's address is handed out again, with a pointer left to it and then once
/// that has been cleared.
fn comes_back(method: Method, slab: Slab, holder: Holder, fault: Option<Fault>) -> [bool; 2] {
    let system = System::boot(method);
    let cache = system.cache(SIZE, 0);
    let objects = [(); PER_SLAB].map(|()| system.alloc(&cache));
    let victim = objects[1];
    let place = leave(&system, holder, victim.plus(SIZE - 1));
    let survivors = usize::from(slab == Slab::Survives);
    (objects[survivors..].iter()).for_each(|&object| system.free(object));
    system.fault.set(fault);

    // Long enough for every window to be used several times.
    let churn = || {
        let end = system.statistic(Statistic::Rotations) + 40;
        let scans = system.statistic(Statistic::Scans);
        while system.statistic(Statistic::Rotations) < end {
            let object = system.alloc(&cache);
            if object == victim {
                return true;
            }
            system.free(object);
            system.serve_queue();
        }
        assert!(system.statistic(Statistic::Scans) >= scans + 3);
        false
    };
    let with_pointer = churn();
    if let Some(place) = place.filter(|_| !with_pointer) {
        assert_eq!(read(place), victim.plus(SIZE - 1));
        write(place, Address(0));
    }
    [with_pointer, with_pointer || churn()]
}

#[test]
fn an_address_comes_back_only_when_its_last_pointer_has_gone() {
    for (slab, holder) in SLABS
        .into_iter()
        .flat_map(|slab| SCANNED.map(|it| (slab, it)))
    {
        let outcome = comes_back(Method::Unmap, slab, holder, None);
        assert_eq!(outcome, [false, true], "{slab:?} {holder:?}");
    }
}

#[test]
fn that_holds_under_each_method() {
    for method in METHODS {
        let outcome = comes_back(method, Slab::Ends, Holder::KernelPage, None);
        assert_eq!(outcome, [false, true], "{method:?}");
    }
}

#[test]
fn user_data_and_dead_objects_keep_nothing() {
    for slab in SLABS {
        for holder in [Holder::Nowhere, Holder::UserData, Holder::DeadObject] {
            let [is_reused, _] = comes_back(Method::Unmap, slab, holder, None);
            assert!(is_reused, "{slab:?} {holder:?}");
        }
    }
}

#[test]
fn a_scan_that_skips_its_roots_is_caught() {
    for slab in SLABS {
        for (fault, holder) in [
            (Fault::SkipsKernelPages, Holder::KernelPage),
            (Fault::SkipsSlabs, Holder::LiveObject),
            (Fault::SkipsExtraRanges, Holder::ExtraRange),
        ] {
            let [is_reused, _] = comes_back(Method::Unmap, slab, holder, Some(fault));
            assert!(is_reused, "{slab:?} {fault:?}");
        }
    }
}

#[test]
fn a_scan_that_cannot_stop_the_machine_frees_nothing() {
    let system = System::boot(Method::Unmap);
    let cache = system.cache(SIZE, 0);
    let [_survivor, dead] = [(); 2].map(|()| system.alloc(&cache));
    system.free(dead);
    for (fault, left) in [(Some(Fault::CannotStop), SIZE), (None, 0)] {
        system.fault.set(fault);
        system.scan();
        assert_eq!(system.statistic(Statistic::DeadBytes), left);
    }
}

#[test]
fn each_pointer_into_one_surviving_slab_keeps_its_own_slot() {
    let system = System::boot(Method::Unmap);
    let (cache, page) = (system.cache(SIZE, 0), system.page(PageKind::Kernel));
    let objects = [(); PER_SLAB].map(|()| system.alloc(&cache));
    objects[1..].iter().for_each(|&object| system.free(object));
    (0..4).for_each(|index| write(page.plus(8 * index), objects[index]));
    system.scan();
    assert_eq!(system.statistic(Statistic::DeadBytes), 3 * SIZE);
}
