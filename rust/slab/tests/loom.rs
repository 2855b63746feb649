// SPDX-License-Identifier: GPL-2.0

//! The paths on which two CPUs meet, under loom:
//!
//! ```sh
//! RUSTFLAGS="--cfg loom" cargo test --release -p ironheap-slab --test loom
//! ```
//!
//! `LOOM_MAX_PREEMPTIONS` deepens the search.

#![cfg(loom)]

#[path = "loom/guarded.rs"]
mod guarded;
#[path = "loom/machine.rs"]
mod machine;
#[path = "loom/scanned.rs"]
mod scanned;

use ironheap_base::{Address, Name, Node, PageSource, PAGE_SIZE};
use ironheap_slab::{Cache, CacheSpec, Heap, OwnedCache, Policy, Refused, Reuse};
use loom::cell::UnsafeCell;
use machine::{
    end_all_grace_periods, explore, race, rendezvous, reuse_last_frame, slabs_held, Host, CPUS,
};
use std::collections::BTreeSet;

const CALLER: Address = Address(0xca11);

fn cache_with(heap: &Heap<Host>, objects_per_slab: usize, policy: Policy) -> OwnedCache<Host> {
    let spec = CacheSpec {
        name: Name::new(b"raced"),
        size: PAGE_SIZE / objects_per_slab,
        align: 8,
        usercopy_region: 0..0,
        policy,
        owner: (),
    };
    heap.create_cache(spec, ()).unwrap()
}

fn cache(heap: &Heap<Host>, objects_per_slab: usize) -> OwnedCache<Host> {
    cache_with(heap, objects_per_slab, Policy::default())
}

fn alloc(heap: &Heap<Host>, cache: &Cache<Host>) -> Address {
    heap.alloc(cache, None, (), CALLER).unwrap()
}

/// Checks that `live` are distinct and are all that the cache has handed out, and that it ends
/// cleanly once they are freed.
fn finish(heap: &Heap<Host>, cache: OwnedCache<Host>, live: &[Address]) {
    assert_eq!(
        BTreeSet::from_iter(live).len(),
        live.len(),
        "handed out twice"
    );
    assert_eq!(cache.usage().in_use, live.len());
    for &object in live {
        assert_eq!(heap.free(object, Some(&cache), CALLER), Ok(()));
    }
    for cpu in 0..CPUS {
        // SAFETY: CPU 1 has been joined, and this is CPU 0.
        unsafe { heap.drain_stopped_cpu(&cache, cpu) };
    }
    assert_eq!(heap.shrink(&cache), 0);
    assert!(heap.destroy_cache(cache).is_ok());
    assert_eq!(slabs_held(), 0);
}

#[test]
fn of_two_frees_at_once_exactly_one_wins() {
    explore(1, |heap| {
        let cache = cache(heap, 1);
        let object = alloc(heap, &cache);
        let free = || heap.free(object, None, CALLER);
        let (first, second) = race(free, free);
        assert_ne!(first, second);
        let cached = || cache.alloc_cached(None, CALLER);
        let (first, second) = race(cached, cached);
        assert_eq!(first.xor(second), Some(object));
        finish(heap, cache, &[object]);
    });
}

/// CPU 1 frees the only object and returns it to its slab while CPU 0 allocates.
fn free_elsewhere_against_allocation(heap: &Heap<Host>) {
    let cache = cache(heap, 1);
    let old = alloc(heap, &cache);
    // loom fails if the next holder's write is not ordered after the last one's.
    let contents = UnsafeCell::new(());
    let (new, ()) = race(
        || {
            let new = alloc(heap, &cache);
            if new == old {
                contents.with_mut(|_| ());
            }
            new
        },
        || {
            contents.with_mut(|_| ());
            assert_eq!(heap.free(old, None, CALLER), Ok(()));
            assert!(heap.drain(&cache));
        },
    );
    finish(heap, cache, &[new]);
}

#[test]
fn a_free_on_another_cpu_meets_an_allocation() {
    explore(1, free_elsewhere_against_allocation);
}

#[test]
fn a_free_on_another_node_meets_an_allocation() {
    explore(2, free_elsewhere_against_allocation);
}

#[test]
fn a_slot_goes_back_to_a_slab_that_is_moving_to_another_shard() {
    explore(2, |heap| {
        let cache = cache(heap, 2);
        // The slab is in the shard of CPU 1's node, from which CPU 1 takes it.
        let old = heap.alloc(&cache, Some(Node(1)), (), CALLER).unwrap();
        let ((), new) = race(
            || {
                assert_eq!(heap.free(old, None, CALLER), Ok(()));
                assert!(heap.drain(&cache));
            },
            || alloc(heap, &cache),
        );
        assert_eq!(cache.usage().slabs, 1);
        finish(heap, cache, &[new]);
    });
}

#[test]
fn two_cpus_grow_at_once_and_share_one_table() {
    // On two nodes they take no lock in common, so only the table orders them.
    for nodes in [1, 2] {
        explore(nodes, |heap| {
            let cache = cache(heap, 2);
            let (first, second) = race(|| alloc(heap, &cache), || alloc(heap, &cache));
            finish(heap, cache, &[first, second]);
        });
    }
}

#[test]
fn a_stray_free_sees_a_new_slab_whole_or_not_at_all() {
    explore(1, |heap| {
        let cache = cache(heap, 2);
        // The first slab is in frame 1.
        let stray = Address(PAGE_SIZE);
        let (object, freed) = race(|| alloc(heap, &cache), || heap.free(stray, None, CALLER));
        assert_eq!(Host::frame_of(object), Host::frame_of(stray));
        assert!(freed.is_err() || object == stray);
        finish(heap, cache, freed.err().map(|_| object).as_slice());
    });
}

#[test]
fn a_stale_free_cannot_reach_the_slab_that_reuses_the_descriptor() {
    explore(1, |heap| {
        let cache = cache(heap, 1);
        let stale = alloc(heap, &cache);
        assert_eq!(heap.free(stale, None, CALLER), Ok(()));
        assert!(heap.drain(&cache));
        let (new, freed) = race(
            || {
                assert_eq!(heap.shrink(&cache), 0);
                // A slab made before the grace period ends must get another descriptor.
                let early = alloc(heap, &cache);
                rendezvous();
                Host::wait_for_grace_period();
                let late = alloc(heap, &cache);
                rendezvous();
                [early, late]
            },
            || heap.free(stale, None, CALLER),
        );
        assert_eq!(freed, Err(Refused));
        finish(heap, cache, &new);
    });
}

#[test]
fn a_stale_free_meets_the_large_object_that_reuses_block_and_descriptor() {
    explore(1, |heap| {
        let large = || heap.alloc_large(PAGE_SIZE, None, (), CALLER).unwrap();
        let stale = large();
        let (new, freed) = race(
            || {
                let first = heap.free(stale, None, CALLER);
                first.is_ok().then(|| {
                    reuse_last_frame();
                    large()
                })
            },
            || heap.free(stale, None, CALLER),
        );
        // Each of the objects at that address is freed exactly once.
        let is_live = new.is_some() && freed.is_err();
        assert!(new.is_some() || freed.is_ok());
        assert_eq!(heap.free(stale, None, CALLER).is_ok(), is_live);
        assert_eq!(slabs_held(), 0);
        end_all_grace_periods();
        assert_eq!(heap.free(stale, None, CALLER), Err(Refused));
    });
}

#[test]
fn a_slab_that_is_retired_as_a_grace_period_ends_gets_another() {
    explore(1, |heap| {
        let policy = Policy {
            defer_release: true,
            ..Policy::default()
        };
        let cache = cache_with(heap, 1, policy);
        let objects = [alloc(heap, &cache), alloc(heap, &cache)];
        let retire = |object| {
            assert_eq!(heap.free(object, None, CALLER), Ok(()));
            assert!(heap.drain(&cache));
            heap.shrink(&cache);
        };
        retire(objects[0]);
        race(Host::wait_for_grace_period, || retire(objects[1]));
        assert_eq!(slabs_held(), 1);
        end_all_grace_periods();
        assert_eq!(slabs_held(), 0);
        finish(heap, cache, &[]);
    });
}

#[test]
fn two_cpus_that_extend_a_slab_get_one_extension() {
    explore(1, |heap| {
        let cache = cache(heap, 2);
        let objects = [alloc(heap, &cache), alloc(heap, &cache)];
        // SAFETY: Both objects stay live.
        let extend = |object| unsafe { heap.extend_slab(object, 1, ()) }.unwrap();
        let (first, second) = race(|| extend(objects[0]), || extend(objects[1]));
        assert_eq!(first, second);
        finish(heap, cache, &objects);
    });
}

#[test]
fn of_two_frees_of_a_dead_slot_at_once_exactly_one_wins() {
    explore(1, |heap| {
        let policy = Policy {
            reuse: Reuse::Delayed,
            ..Policy::default()
        };
        let cache = cache_with(heap, 1, policy);
        assert_eq!(heap.free(alloc(heap, &cache), None, CALLER), Ok(()));
        let free_dead = || heap.free_dead_if(|_| true);
        let (first, second) = race(free_dead, free_dead);
        assert_eq!(first + second, 1);
        finish(heap, cache, &[]);
    });
}
