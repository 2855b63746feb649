// SPDX-License-Identifier: GPL-2.0

//! The races for the end of a slab under [`Reuse::Scanned`]. It must end exactly once.

use crate::machine::{
    dead_and_quarantined, explore, mark, race, rendezvous, rotate, slabs_held, sweep, Host,
};
use crate::{alloc, cache_with, finish, CALLER};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_slab::{Heap, OwnedCache, Policy, Refused, Reuse, Usage};

/// A cache with one slab of `slots`, of which `N` are live and the others free.
fn one_slab<const N: usize>(heap: &Heap<Host>, slots: usize) -> (OwnedCache<Host>, [Address; N]) {
    let policy = Policy {
        reuse: Reuse::Scanned,
        ..Policy::default()
    };
    let cache = cache_with(heap, slots, policy);
    let objects = [(); N].map(|()| alloc(heap, &cache));
    assert!(heap.drain(&cache));
    (cache, objects)
}

pub fn free(heap: &Heap<Host>, object: Address) {
    assert_eq!(heap.free(object, None, CALLER), Ok(()));
}

/// Checks that the one slab has ended, and that nothing is left after it.
pub fn has_ended(heap: &Heap<Host>, cache: OwnedCache<Host>) {
    assert_eq!(dead_and_quarantined(), (0, PAGE_SIZE));
    assert_eq!(cache.usage(), Usage::default());
    assert_eq!((rotate(heap), slabs_held()), (1, 0));
    assert!(heap.destroy_cache(cache).is_ok());
}

/// The same for a slab with no live slot, which may have stayed with `dead` ones of `slots`.
fn ends_by_shrinking(heap: &Heap<Host>, cache: OwnedCache<Host>, dead: usize, slots: usize) {
    if cache.usage().slabs != 0 {
        assert_eq!(dead_and_quarantined(), (dead * PAGE_SIZE / slots, 0));
        assert_eq!(cache.usage().in_use, dead);
    }
    assert_eq!(heap.shrink(&cache), 0);
    has_ended(heap, cache);
}

#[test]
fn the_last_two_frees_meet() {
    explore(1, |heap| {
        let (cache, [first, second]) = one_slab(heap, 2);
        race(|| free(heap, first), || free(heap, second));
        has_ended(heap, cache);
    });
}

#[test]
fn of_two_frees_at_once_exactly_one_makes_the_slot_dead() {
    explore(1, |heap| {
        let (cache, [object]) = one_slab(heap, 1);
        let free = || heap.free(object, None, CALLER);
        let (first, second) = race(free, free);
        assert_ne!(first, second);
        has_ended(heap, cache);
    });
}

#[test]
fn the_last_free_meets_the_free_of_a_candidate() {
    explore(1, |heap| {
        let (cache, [dead, last]) = one_slab(heap, 2);
        free(heap, dead);
        mark(heap);
        race(|| sweep(heap), || free(heap, last));
        ends_by_shrinking(heap, cache, 1, 2);
    });
}

#[test]
fn the_last_free_meets_a_shrink() {
    explore(1, |heap| {
        let (cache, [dead, last]) = one_slab(heap, 4);
        free(heap, dead);
        race(|| heap.shrink(&cache), || free(heap, last));
        ends_by_shrinking(heap, cache, 2, 4);
    });
}

#[test]
fn the_free_of_a_candidate_meets_a_shrink() {
    explore(1, |heap| {
        let (cache, [pointed_at, forgotten]) = one_slab(heap, 4);
        free(heap, pointed_at);
        free(heap, forgotten);
        mark(heap);
        heap.note_pointer(pointed_at);
        race(|| sweep(heap), || heap.shrink(&cache));
        ends_by_shrinking(heap, cache, 1, 4);
    });
}

#[test]
fn a_second_free_meets_the_release_of_its_slab() {
    explore(1, |heap| {
        let (cache, [stale]) = one_slab(heap, 1);
        free(heap, stale);
        let (new, freed) = race(
            || {
                assert_eq!(rotate(heap), 1);
                // It takes the old slab's descriptor.
                let new = alloc(heap, &cache);
                rendezvous();
                new
            },
            || heap.free(stale, None, CALLER),
        );
        assert_eq!(freed, Err(Refused));
        free(heap, new);
        has_ended(heap, cache);
    });
}

#[test]
fn marking_a_candidate_does_not_undo_the_free_of_a_dead_slot() {
    explore(1, |heap| {
        let policy = Policy {
            reuse: Reuse::Delayed,
            ..Policy::default()
        };
        let cache = cache_with(heap, 1, policy);
        let object = alloc(heap, &cache);
        free(heap, object);
        race(|| mark(heap), || _ = heap.free_dead_at(object));
        sweep(heap);
        assert_eq!(dead_and_quarantined(), (0, 0));
        finish(heap, cache, &[]);
    });
}

#[test]
fn two_sweeps_of_one_slab_free_a_candidate_once() {
    explore(1, |heap| {
        let (cache, [pointed_at, forgotten]) = one_slab(heap, 4);
        free(heap, pointed_at);
        free(heap, forgotten);
        assert_eq!(mark(heap), 2);
        heap.note_pointer(pointed_at);
        let (first, second) = race(|| sweep(heap), || sweep(heap));
        assert_eq!(first + second, PAGE_SIZE / 4);
        ends_by_shrinking(heap, cache, 1, 4);
    });
}
