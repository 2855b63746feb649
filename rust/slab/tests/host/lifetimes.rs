// SPDX-License-Identifier: GPL-2.0

//! When slots are used again, and when slabs and caches go.

use crate::machine::{block_of, boot, end_grace_period, on_cpu, pages, Config, Host};
use crate::support::*;
use ironheap_slab::{CacheSpec, OwnedCache, Policy, Reuse};

fn cache_with(policy: Policy) -> OwnedCache<Host> {
    create(CacheSpec {
        policy,
        ..spec("special", 512)
    })
}

fn deferring_cache() -> OwnedCache<Host> {
    cache_with(Policy {
        defer_release: true,
        ..Policy::default()
    })
}

fn retire_one_slab(cache: &OwnedCache<Host>) {
    free_all([alloc(cache)]);
    assert_eq!(squeeze(cache), 0);
}

#[test]
fn a_freed_object_is_the_next_one_on_the_fast_path() {
    boot(Config::default());
    let cache = cache("hot", 64);
    let object = alloc(&cache);
    free_all([object]);
    assert_eq!(on_cpu(1, || cache.alloc_cached(None)), None);
    assert_eq!(cache.alloc_cached(None), Some(object));
}

#[test]
fn most_slabs_go_back_after_a_burst_without_a_shrink() {
    boot(Config::default());
    let cache = cache("burst", 256);
    let objects = alloc_many(&cache, 500 * objects_per_slab(&cache));
    assert_eq!(object_blocks(), 500);
    free_all(objects);
    assert!(object_blocks() <= 25, "{:?}", cache.usage());
}

#[test]
fn deferred_pages_wait_for_a_grace_period_that_began_after_their_slab_went() {
    boot(Config::default());
    let cache = deferring_cache();
    retire_one_slab(&cache);
    retire_one_slab(&cache);
    for waiting in [2, 1] {
        assert_eq!(object_blocks(), waiting);
        assert!(end_grace_period());
    }
    assert_eq!(object_blocks(), 0);
    assert!(!end_grace_period());
}

#[test]
fn destroying_waits_for_deferred_pages() {
    let heap = boot(Config::default());
    let cache = deferring_cache();
    retire_one_slab(&cache);
    retire_one_slab(&cache);
    assert!(heap.destroy_cache(cache).is_ok());
    assert_eq!(object_blocks(), 0);
}

#[test]
fn a_cache_with_a_live_object_outlives_its_destruction() {
    let heap = boot(Config::default());
    let cache = cache("leaky", 64);
    let object = alloc(&cache);
    assert_eq!(squeeze(&cache), 1);
    let cache = heap.destroy_cache(cache).unwrap_err();
    assert_eq!(cache.usage().in_use, 1);
    free_all([alloc(&cache), object]);
    assert_eq!(squeeze(&cache), 0);
    assert!(heap.destroy_cache(cache).is_ok());
}

#[test]
fn a_stopped_cpu_gives_up_its_local_and_remote_slots() {
    let heap = boot(Config {
        nodes: 2,
        ..Config::default()
    });
    let cache = cache("stranded", 64);
    let remote = alloc(&cache);
    assert!(heap.drain(&cache));
    on_cpu(1, || free_all([remote, alloc(&cache)]));
    assert_eq!(heap.shrink(&cache), 2);
    // SAFETY: CPU 1 is not running.
    unsafe { heap.drain_stopped_cpu(&cache, 1) };
    assert_eq!(heap.shrink(&cache), 0);
}

#[test]
fn objects_are_constructed_with_their_slab_and_not_when_reused() {
    boot(Config::default());
    let cache = cache_with(Policy {
        construct: true,
        ..Policy::default()
    });
    let slab = block_of(alloc(&cache));
    assert_eq!(slab.constructed, objects_per_slab(&cache));
    (0..100).for_each(|_| free_all([alloc(&cache)]));
    let constructed: usize = pages(|pages| pages.held().map(|block| block.constructed).sum());
    assert_eq!(constructed, slab.constructed);
}

#[test]
fn a_dead_slot_is_used_again_only_once_the_platform_frees_it() {
    let heap = boot(Config::default());
    let cache = cache_with(Policy {
        reuse: Reuse::Delayed,
        ..Policy::default()
    });
    let objects = alloc_many(&cache, objects_per_slab(&cache));
    free_all(objects.iter().copied());
    assert_eq!(squeeze(&cache), 1);
    pages(|pages| pages.refuse(|_| true));
    assert_eq!(heap.alloc(&cache, None, ORDINARY), None);
    assert_eq!(
        heap.free_dead_if(|object| object.address() == objects[3]),
        1
    );
    assert_eq!(heap.alloc(&cache, None, ORDINARY), Some(objects[3]));
    assert_eq!(heap.alloc(&cache, None, ORDINARY), None);
}
