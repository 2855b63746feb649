// SPDX-License-Identifier: GPL-2.0

//! The promise, from allocation through free, rotation and scan.

use crate::machine::{mmu, Config, System, METHODS, MIB, SMALL};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_slab::{Pages, Policy};
use ironheap_temporal::{Method, PageKind, Statistic};

const SIZE: usize = 512;
const PER_SLAB: usize = PAGE_SIZE / SIZE;
const USER_DATA: usize = 256;

/// Where a dangling pointer is left.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Holder {
    KernelPage,
    LiveObject,
    LargeObject,
    ExtraRange,
    BesideUserData,
    UserData,
    DeadObject,
    BesideExtraRange,
}

/// What becomes of the freed object's slab.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Slab {
    Ends,
    Survives,
}

const SLABS: [Slab; 2] = [Slab::Ends, Slab::Survives];

/// Leaves `pointer` there, and says at which address.
fn leave(system: &System, holder: Holder, pointer: Address) -> Address {
    let with_user_data = system.special_cache("user", SIZE, USER_DATA, Policy::default());
    let place = match holder {
        Holder::KernelPage => system.pages(0, PageKind::Kernel).plus(PAGE_SIZE - 8),
        Holder::LiveObject | Holder::DeadObject => system.alloc(&system.cache(64)),
        Holder::LargeObject => system.alloc_large(2).plus(4 * PAGE_SIZE - 8),
        Holder::ExtraRange => system.extra_range(),
        Holder::BesideExtraRange => system.extra_range().plus(PAGE_SIZE / 2),
        Holder::UserData => system.alloc(&with_user_data).plus(USER_DATA - 8),
        Holder::BesideUserData => system.alloc(&with_user_data).plus(USER_DATA),
    };
    mmu::write(0, place, pointer.0);
    if holder == Holder::DeadObject {
        system.free(place);
    }
    place
}

/// Whether a freed object's address is handed out again, with a pointer left to it and then once
/// that has been cleared.
fn comes_back(method: Method, slab: Slab, holder: Holder) -> [bool; 2] {
    let system = System::boot(Config { method, ..SMALL });
    let cache = system.cache(SIZE);
    let objects = [(); PER_SLAB].map(|()| system.alloc(&cache));
    let victim = objects[1];
    let place = leave(&system, holder, victim.plus(SIZE - 1));
    let survivors = usize::from(slab == Slab::Survives);
    (objects[survivors..].iter()).for_each(|&object| system.free(object));

    let churn = || {
        (0..3).any(|_| {
            let is_back = (0..2 * MIB / SIZE).any(|_| {
                let object = system.alloc(&cache);
                system.free(object);
                system.serve_threads();
                object == victim
            });
            system.scan(Pages::Release);
            is_back
        })
    };
    let with_pointer = churn();
    mmu::write(0, place, 0);
    [with_pointer, with_pointer || churn()]
}

#[test]
fn an_address_comes_back_only_when_its_last_pointer_has_gone() {
    use Holder::{BesideUserData, ExtraRange, KernelPage, LargeObject, LiveObject};
    for slab in SLABS {
        for holder in [
            KernelPage,
            LiveObject,
            LargeObject,
            ExtraRange,
            BesideUserData,
        ] {
            let outcome = comes_back(Method::Unmap, slab, holder);
            assert_eq!(outcome, [false, true], "{slab:?} {holder:?}");
        }
    }
}

#[test]
fn that_holds_under_each_method() {
    for method in METHODS {
        let outcome = comes_back(method, Slab::Ends, Holder::KernelPage);
        assert_eq!(outcome, [false, true], "{method:?}");
    }
}

#[test]
fn user_data_dead_objects_and_metadata_keep_nothing() {
    for slab in SLABS {
        for holder in [
            Holder::UserData,
            Holder::DeadObject,
            Holder::BesideExtraRange,
        ] {
            let [is_reused, _] = comes_back(Method::Unmap, slab, holder);
            assert!(is_reused, "{slab:?} {holder:?}");
        }
    }
}

#[test]
fn each_pointer_into_one_surviving_slab_keeps_its_own_slot() {
    // The smallest slots share their bits among the targets.
    for size in [8, 24, SIZE] {
        let system = System::small();
        let (cache, page) = (system.cache(size), system.pages(0, PageKind::Kernel));
        let objects = [(); PER_SLAB].map(|()| system.alloc(&cache));
        objects[1..].iter().for_each(|&object| system.free(object));
        (0..4).for_each(|index| mmu::write(0, page.plus(8 * index), objects[index].0));
        system.scan(Pages::Keep);
        assert_eq!(system.statistic(Statistic::DeadBytes), 3 * size);
    }
}

#[test]
fn an_outsider_waits_for_its_last_pointer_too() {
    const START: Address = Address(0xffff_c9ff_3fff_0000);
    let system = System::small();
    system.free_outsider(START..START.plus(5 * MIB));
    system.free_outsider(START.plus(5 * MIB)..START.plus(6 * MIB));
    for (offset, left) in [
        (0, 5 * MIB),
        (3 * MIB, 5 * MIB),
        (5 * MIB - 1, 5 * MIB),
        (5 * MIB, 0),
    ] {
        mmu::write(0, system.stack(1), START.0 + offset);
        system.scan(Pages::Keep);
        assert_eq!(system.outsider_bytes(), left);
    }
}
