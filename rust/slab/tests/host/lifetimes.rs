// SPDX-License-Identifier: GPL-2.0

//! When slots are used again, and when slabs and caches go.

use crate::machine::{
    block_of, boot, end_grace_period, heap, on_cpu, on_interrupt_point, pages, Config, Host,
};
use crate::support::*;
use ironheap_base::Address;
use ironheap_slab::{CacheSpec, OwnedCache, Part, Policy, Reuse};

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
    assert_eq!(on_cpu(1, || cache.alloc_cached(None, CALLER)), None);
    assert_eq!(cache.alloc_cached(None, CALLER), Some(object));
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
fn each_cpu_waits_for_a_grace_period_that_began_after_its_slab_went() {
    boot(Config::default());
    let cache = deferring_cache();
    let retire_on = |cpu| {
        on_cpu(cpu, || {
            free_all([alloc(&cache)]);
            assert!(heap().drain(&cache));
            assert_eq!(heap().shrink(&cache), 0);
        })
    };
    [1, 0, 2].into_iter().for_each(retire_on);
    assert!(end_grace_period());
    assert_eq!(object_blocks(), 2);
    retire_on(1);
    for waiting in [1, 0] {
        assert!(end_grace_period());
        assert_eq!(object_blocks(), waiting);
    }
    assert!(!end_grace_period());
}

#[test]
fn the_next_grace_period_starts_before_anything_is_freed() {
    boot(Config::default());
    let cache = deferring_cache();
    let retire_on = |cpu| on_cpu(cpu, || retire_one_slab(&cache));
    [0, 0, 0, 1, 2, 2].into_iter().for_each(retire_on);
    assert!(end_grace_period());
    retire_on(3);
    assert_eq!(object_blocks(), 6);
    on_interrupt_point(|| {
        assert!(object_blocks() == 6 || pages(|pages| pages.is_in_grace_period()));
    });
    assert!(end_grace_period());
    assert_eq!(object_blocks(), 1);
}

fn descriptor_of(object: Address) -> Address {
    heap().metadata_of(object, Part::Descriptor).unwrap()
}

#[test]
fn a_waiting_descriptor_serves_only_the_same_block_in_the_same_cache() {
    let heap = boot(Config::default());
    let (first, second) = (cache("first", 512), cache("second", 512));
    let life = |cache: &OwnedCache<Host>| {
        let object = alloc(cache);
        let seen = (block_of(object).interior().start, descriptor_of(object));
        free_all([object]);
        assert_eq!(squeeze(cache), 0);
        assert!(heap.free(object, None, CALLER).is_err());
        seen
    };
    let (block, descriptor) = life(&first);
    assert_eq!(life(&first), (block, descriptor));
    let other = life(&second);
    assert_eq!(other.0, block);
    assert_ne!(other.1, descriptor);
}

#[test]
fn a_large_object_outlives_the_grace_period_of_its_descriptor() {
    let heap = boot(Config::default());
    let large = || heap.alloc_large(10_000, None, ORDINARY, CALLER).unwrap();
    let old = large();
    let descriptor = descriptor_of(old);
    free_all([old]);
    let new = large();
    end_all_grace_periods();
    assert_eq!((new, descriptor_of(new)), (old, descriptor));
    assert_ne!(descriptor_of(large()), descriptor);
    free_all([new]);
    assert!(heap.free(new, None, CALLER).is_err());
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
    assert_eq!(heap.alloc(&cache, None, ORDINARY, CALLER), None);
    assert_eq!(
        heap.free_dead_if(|object| object.address() == objects[3]),
        1
    );
    assert_eq!(heap.alloc(&cache, None, ORDINARY, CALLER), Some(objects[3]));
    assert_eq!(heap.alloc(&cache, None, ORDINARY, CALLER), None);
}
