// SPDX-License-Identifier: GPL-2.0

//! Scans and rotations beside the allocations and frees of a guarded cache. Each wipe must come
//! before the check and the next holder's write.

use crate::machine::{dead_and_quarantined, explore, fill, mark, race, rotate, rotate_with};
use crate::machine::{slabs_held, sweep, wait_for_pins, Host, CPUS};
use crate::scanned::{free, has_ended};
use crate::{alloc, cache_with, CALLER};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_slab::{Caller, Heap, OwnedCache, Pages, Policy, Refused, Reuse};

fn alloc_and_fill(heap: &Heap<Host>, cache: &OwnedCache<Host>) -> Address {
    let object = alloc(heap, cache);
    fill(object);
    object
}

/// A cache with one slab of `N` live objects.
fn full_slab<const N: usize>(heap: &Heap<Host>) -> (OwnedCache<Host>, [Address; N]) {
    let policy = Policy {
        reuse: Reuse::Scanned,
        is_guarded: true,
        ..Policy::default()
    };
    let cache = cache_with(heap, N, policy);
    let objects = [(); N].map(|()| alloc_and_fill(heap, &cache));
    (cache, objects)
}

/// Checks that nothing is left once `live` have been freed.
fn finish(heap: &Heap<Host>, cache: OwnedCache<Host>, live: &[Address]) {
    live.iter().for_each(|&object| free(heap, object));
    for cpu in 0..CPUS {
        // SAFETY: CPU 1 has been joined, and this is CPU 0.
        unsafe { heap.drain_stopped_cpu(&cache, cpu) };
    }
    assert_eq!(heap.shrink(&cache), 0);
    rotate(heap);
    assert_eq!((dead_and_quarantined(), slabs_held()), ((0, 0), 0));
    assert_eq!(heap.quarantined_bytes(), 0);
    assert!(heap.destroy_cache(cache).is_ok());
}

#[test]
fn a_slot_that_dies_during_a_scan_is_reused_only_if_marked_and_after_its_wipe() {
    explore(1, |heap| {
        let (cache, [early, late, last, other]) = full_slab(heap);
        free(heap, early);
        let scan_and_reuse = || {
            let marked = mark(heap);
            heap.note_pointer(early);
            wait_for_pins();
            assert_eq!(sweep(heap), (marked - 1) * PAGE_SIZE / 4);
            (marked == 2).then(|| alloc_and_fill(heap, &cache))
        };
        let (new, ()) = race(scan_and_reuse, || free(heap, late));
        assert!(new.map_or(true, |new| new == late));
        let freed_by = Caller(if new.is_some() { 0 } else { CALLER.0 as u32 });
        assert_eq!(heap.history(late).freed_by, freed_by);
        finish(
            heap,
            cache,
            &Vec::from_iter(new.into_iter().chain([last, other])),
        );
    });
}

#[test]
fn a_sweep_meets_an_allocation() {
    explore(1, |heap| {
        let (cache, [dead, live]) = full_slab(heap);
        free(heap, dead);
        assert_eq!(mark(heap), 1);
        let (swept, new) = race(|| sweep(heap), || alloc_and_fill(heap, &cache));
        assert_eq!(swept, PAGE_SIZE / 2);
        assert_eq!(slabs_held(), if new == dead { 1 } else { 2 });
        finish(heap, cache, &[live, new]);
    });
}

#[test]
fn a_slab_that_ends_during_a_rotation_is_checked_after_its_last_wipe() {
    explore(1, |heap| {
        let (cache, [first, second]) = full_slab(heap);
        let free_and_rotate = || {
            free(heap, first);
            rotate(heap)
        };
        match race(free_and_rotate, || free(heap, second)) {
            (0, ()) => has_ended(heap, cache),
            _ => finish(heap, cache, &[]),
        }
    });
}

#[test]
fn a_spare_is_used_or_released_but_not_both() {
    explore(1, |heap| {
        let (cache, [old]) = full_slab(heap);
        free(heap, old);
        assert_eq!(rotate_with(heap, Pages::Keep), 1);
        let (new, _) = race(|| alloc_and_fill(heap, &cache), || rotate(heap));
        assert_eq!((slabs_held(), heap.quarantined_bytes()), (1, 0));
        assert_ne!(new, old);
        finish(heap, cache, &[new]);
    });
}

#[test]
fn a_second_free_cannot_reach_the_slab_that_is_made_of_a_spare() {
    explore(1, |heap| {
        let (cache, [stale]) = full_slab(heap);
        free(heap, stale);
        let reuse = || {
            assert_eq!(rotate_with(heap, Pages::Keep), 1);
            alloc_and_fill(heap, &cache)
        };
        let (new, freed) = race(reuse, || heap.free(stale, None, CALLER));
        assert_eq!((freed, slabs_held()), (Err(Refused), 1));
        finish(heap, cache, &[new]);
    });
}
