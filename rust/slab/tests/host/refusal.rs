// SPDX-License-Identifier: GPL-2.0

//! The frees that the fast path refuses: which are valid after all, and how the rest is explained.

use crate::machine::aliases::rotate;
use crate::machine::{boot, heap, Config, Host, Memory};
use crate::support::*;
use ironheap_base::{Address, Cpus, Mistake};
use ironheap_slab::{Cache, Debugging, OwnedCache, Refused, Reuse, SlotState};

fn boot_with_cache(reuse: Reuse, debugging: Debugging) -> OwnedCache<Host> {
    boot(Config::default());
    let mut spec = spec("victim", 512);
    spec.policy.reuse = reuse;
    spec.policy.debugging = debugging;
    create(spec)
}

/// Makes a free that the fast path must refuse, and goes on as the platform does.
#[track_caller]
fn free_slowly(address: Address, expected: Option<&Cache<Host>>) -> Result<(), Mistake> {
    assert_eq!(heap().free(address, expected, CALLER), Err(Refused));
    (heap().free_refused(address, expected, CALLER)).map_err(|violation| violation.mistake)
}

fn state(object: Address) -> SlotState {
    heap().locate(object, &Host::pin()).unwrap().state()
}

#[test]
fn an_aliased_object_is_freed_once_by_its_direct_address() {
    for debugging in [NO_CHECKS, Debugging::ALL] {
        let cache = boot_with_cache(Reuse::Scanned, debugging);
        for expected in [None, Some(&*cache)] {
            let object = alloc(&cache);
            let direct = Memory::direct(object);
            assert_ne!(direct, object);
            assert_eq!(free_slowly(direct, expected), Ok(()));
            assert_eq!(state(object), SlotState::Dead);
            for address in [direct, object] {
                assert_eq!(free_slowly(address, expected), Err(Mistake::DoubleFree));
            }
        }
    }
}

#[test]
fn a_mistake_with_the_direct_address_is_reported_at_the_alias() {
    let victim = boot_with_cache(Reuse::Scanned, NO_CHECKS);
    let (object, other) = (alloc(&victim), cache("other", 512));
    let direct = Memory::direct(object);

    let interior = heap()
        .free_refused(direct.plus(8), None, CALLER)
        .unwrap_err();
    assert_eq!(interior.mistake, Mistake::InteriorFree { offset: 8 });
    assert_eq!(interior.address, object.plus(8));
    let actual = victim.name();
    let wrong_cache = Mistake::WrongCacheFree { actual };
    assert_eq!(free_slowly(direct, Some(&other)), Err(wrong_cache));
    assert_eq!(state(object), SlotState::Live);
}

#[test]
fn a_stale_alias_never_frees_the_object_that_reuses_its_frame() {
    for debugging in [NO_CHECKS, Debugging::ALL] {
        let cache = boot_with_cache(Reuse::Scanned, debugging);
        let stale = alloc_many(&cache, objects_per_slab(&cache));
        for &object in &stale {
            let freed = heap().free(object, None, CALLER);
            assert!(freed.is_ok() || heap().free_refused(object, None, CALLER).is_ok());
        }
        assert_eq!(rotate().len(), 1);

        let newer = alloc_many(&cache, stale.len());
        for &address in &stale {
            let successor = heap().own_address(address).expect("the frame is unused");
            assert!(successor != address && newer.contains(&successor));
            assert_eq!(heap().resolve_alias(address), address);
            for expected in [None, Some(&*cache)] {
                assert_eq!(free_slowly(address, expected), Err(Mistake::ForeignFree));
            }
            assert_eq!(state(successor), SlotState::Live);
        }
    }
}

#[test]
fn a_debugged_object_is_freed_once_and_only_to_its_own_cache() {
    let victim = boot_with_cache(Reuse::Immediate, Debugging::ALL);
    let (object, other) = (alloc(&victim), cache("other", 512));
    let actual = victim.name();
    let wrong_cache = Mistake::WrongCacheFree { actual };
    assert_eq!(free_slowly(object, Some(&other)), Err(wrong_cache));
    assert_eq!(free_slowly(object, Some(&victim)), Ok(()));
    assert_eq!(state(object), SlotState::Free);
    assert_eq!(free_slowly(object, None), Err(Mistake::DoubleFree));
}

#[test]
fn the_free_of_a_leaked_object_does_nothing_and_is_no_mistake() {
    for reuse in [Reuse::Immediate, Reuse::Scanned] {
        for debugging in [NO_CHECKS, Debugging::ALL] {
            let cache = boot_with_cache(reuse, debugging);
            let object = alloc(&cache);
            assert!(heap().leak(object));
            for address in [object, object, Memory::direct(object)] {
                assert_eq!(free_slowly(address, None), Ok(()));
            }
            let interior = Mistake::InteriorFree { offset: 8 };
            assert_eq!(free_slowly(object.plus(8), None), Err(interior));
            assert_eq!(state(object), SlotState::Live);
        }
    }
}

#[test]
fn a_refusal_stands_even_if_the_slot_has_been_handed_out_since() {
    let cache = boot_with_cache(Reuse::Immediate, NO_CHECKS);
    let object = alloc(&cache);
    free_all([object]);
    assert_eq!(heap().free(object, None, CALLER), Err(Refused));
    assert_eq!(alloc(&cache), object);
    let violation = heap().free_refused(object, None, CALLER).unwrap_err();
    assert_eq!(violation.mistake, Mistake::DoubleFree);
    assert_eq!(state(object), SlotState::Live);
}
