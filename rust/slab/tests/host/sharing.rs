// SPDX-License-Identifier: GPL-2.0

//! What CPUs share, and how much memory they keep from each other.

use crate::machine::lines::{count_moves, LINE};
use crate::machine::{
    block_of, boot, heap, next_tick, on_cpu, on_interrupt_point, pages, Config, Host, Request,
};
use crate::support::*;
use ironheap_base::{Address, Cpus, Effort, Node};
use ironheap_slab::{Cache, Part};
use std::cell::Cell;
use std::mem::replace;
use std::rc::Rc;

fn boot_cpus(cpus: usize) {
    boot(Config {
        cpus,
        ..Config::default()
    });
}

/// Has `cpus` take `steps` turns each.
fn in_turns(cpus: usize, steps: usize, mut step: impl FnMut(usize)) {
    for turn in 0..steps * cpus {
        on_cpu(turn % cpus, || step(turn % cpus));
    }
}

fn free_slots(cache: &Cache<Host>) -> usize {
    cache.usage().slots - cache.usage().in_use
}

#[test]
fn cpus_with_objects_of_their_own_write_to_lines_of_their_own() {
    const CPUS: usize = 16;
    const STEPS: usize = 4000;
    boot_cpus(CPUS);
    let caches = [16, 64, 192, 1024].map(|size| cache("private", size));
    let mut random = (0..).map(|number| scramble(number) as usize);
    let mut pick = |among: usize| random.next().unwrap() % among;
    let mut live = vec![Vec::new(); CPUS];
    in_turns(CPUS, 1000, |cpu| live[cpu].push(alloc(&caches[pick(4)])));
    let mut churn = || {
        in_turns(CPUS, STEPS, |cpu| {
            free_all([replace(&mut live[cpu][pick(1000)], alloc(&caches[pick(4)]))])
        })
    };
    churn();
    let moves = count_moves(churn);
    assert!(moves < CPUS * STEPS / 100, "{moves} lines moved");
}

#[test]
fn bursts_that_fit_a_shard_share_no_line() {
    const CPUS: usize = 16;
    boot_cpus(CPUS);
    let cache = cache("bursts", 64);
    let mut live = vec![Vec::new(); CPUS];
    let mut burst = || {
        in_turns(CPUS, 250, |cpu| live[cpu].push(alloc(&cache)));
        in_turns(CPUS, 250, |cpu| free_all(live[cpu].pop()));
    };
    burst();
    assert_eq!(count_moves(|| (0..3).for_each(|_| burst())), 0);
}

#[test]
fn large_objects_share_no_line() {
    const CPUS: usize = 16;
    boot_cpus(CPUS);
    // Each fills a line of the frame table.
    let large = || {
        heap()
            .alloc_large(32 * 1024, None, ORDINARY, CALLER)
            .unwrap()
    };
    let mut live = Vec::new();
    in_turns(CPUS, 1, |_| live.push(large()));
    let mut renew = |cpu: usize| {
        free_all([live[cpu]]);
        live[cpu] = large();
    };
    in_turns(CPUS, 1, &mut renew);
    let moves = count_moves(|| in_turns(CPUS, 100, &mut renew));
    assert_eq!(moves, 0);
}

#[test]
fn a_descriptor_a_map_and_a_shard_each_begin_a_line() {
    boot_cpus(4);
    for size in [8, 24, 192, 5000] {
        let cache = cache("aligned", size);
        for object in alloc_many(&cache, 3 * objects_per_slab(&cache)) {
            let place = |part| heap().metadata_of(object, part).unwrap().0;
            assert_eq!(place(Part::Descriptor) % LINE, 0);
            assert_eq!(place(Part::Node) % LINE, 0);
            assert!(place(Part::Map) >= place(Part::Descriptor) + LINE);
        }
    }
}

#[test]
fn two_cpus_share_slabs_until_the_cache_is_busy() {
    boot_cpus(2);
    let cache = cache("quiet", 8);
    let slabs_of_both = || [0, 1].map(|cpu| on_cpu(cpu, || block_of(alloc(&cache)).serial));
    let [first, second] = slabs_of_both();
    assert_eq!(first, second);

    alloc_many(&cache, 40_000);
    in_turns(2, 600, |_| _ = alloc(&cache));
    assert_eq!(count_moves(|| in_turns(2, 100, |_| _ = alloc(&cache))), 0);
}

/// What SLUB lets a CPU keep: its slab, and `cpu_partial_slabs` more.
fn kept_by_slub(size: usize, per_slab: usize) -> usize {
    let objects: usize = match size {
        4096.. => 6,
        1024.. => 24,
        256.. => 52,
        _ => 120,
    };
    per_slab * (1 + (2 * objects).div_ceil(per_slab))
}

#[test]
fn idle_cpus_keep_no_more_than_under_slub() {
    const CPUS: usize = 128;
    for size in [8, 64, 192, 256, 1024, 4096] {
        boot_cpus(CPUS);
        let cache = cache("idle", size);
        let bound = kept_by_slub(size, objects_per_slab(&cache));
        in_turns(CPUS, 1, |_| free_all(alloc_many(&cache, 2 * bound)));
        assert!(free_slots(&cache) <= CPUS * bound, "{:?}", cache.usage());
        assert_eq!(squeeze(&cache), 0);
    }
}

#[test]
fn the_gaps_in_other_cpus_slabs_are_filled_before_the_cache_grows() {
    const CPUS: usize = 128;
    boot_cpus(CPUS);
    let cache = cache("gaps", 64);
    let mut objects = Vec::new();
    in_turns(CPUS, 1, |_| objects.extend(alloc_many(&cache, 1024)));
    // One object stays in each slab.
    objects.retain(|&object| object.0 % 4096 != 0);
    free_all(objects);
    let slabs = cache.usage().slabs;
    while cache.usage().slabs == slabs {
        alloc_many(&cache, 64);
    }
    let bound = CPUS * kept_by_slub(64, 64);
    assert!(free_slots(&cache) <= bound, "{:?}", cache.usage());
}

#[test]
fn an_interrupt_may_empty_a_slab_that_is_moving_to_another_shard() {
    let arrives = |&gap: &usize| {
        boot(Config {
            nodes: 2,
            ..Config::default()
        });
        let cache = cache("moving", 4096);
        // The slab is in the shard of CPU 1's node, from which CPU 1 takes it.
        let old = heap()
            .alloc(&cache, Some(Node(1)), ORDINARY, CALLER)
            .unwrap();
        let points = Rc::new(Cell::new(0));
        let passed = points.clone();
        on_interrupt_point(move || {
            if passed.replace(passed.get() + 1) == gap {
                free_all([old]);
            }
        });
        let new = on_cpu(1, || alloc(&cache));
        on_interrupt_point(|| ());
        let has_arrived = points.get() > gap;
        assert_eq!(cache.usage().in_use, if has_arrived { 1 } else { 2 });
        assert_eq!(cache.usage().slabs, 1);
        free_all([new].into_iter().chain((!has_arrived).then_some(old)));
        assert_eq!(squeeze(&cache), 0);
        has_arrived
    };
    assert!((0..).take_while(arrives).count() > 10);
}

#[test]
fn without_pages_a_cpu_gets_the_slots_that_others_keep() {
    boot_cpus(4);
    let cache = cache("scarce", 64);
    let first = alloc(&cache);
    pages(|pages| pages.refuse(|_| true));
    let take = || heap().alloc(&cache, None, ORDINARY, CALLER);
    let others: Vec<Address> = on_cpu(1, || std::iter::from_fn(take).collect());
    assert_eq!(others.len(), objects_per_slab(&cache) - 1);
    assert!(!others.contains(&first));
}

#[test]
fn kept_slots_fill_the_sheaf_before_anything_is_reclaimed() {
    boot_cpus(4);
    let cache = cache("scarce", 64);
    alloc(&cache);
    pages(|pages| pages.refuse(|call| call.effort != Effort::Full));
    let calls = pages(|pages| pages.calls);
    on_cpu(1, || alloc_many(&cache, objects_per_slab(&cache) / 2));
    assert_eq!(cache.usage().slabs, 1);
    assert_eq!(pages(|pages| pages.calls), calls + 1);

    on_cpu(1, || alloc_many(&cache, objects_per_slab(&cache) / 2));
    assert_eq!(cache.usage().slabs, 2);
}

#[test]
fn kept_slots_of_another_node_serve_those_who_may_fall_back() {
    boot(Config {
        nodes: 2,
        ..Config::default()
    });
    let cache = cache("scarce", 64);
    // The first gives the node's arena a block, and the second gives the CPU a shard.
    on_cpu(1, || alloc_many(&cache, 2));
    pages(|pages| pages.refuse(|_| true));
    let insistent = Request {
        this_node: true,
        ..ORDINARY
    };
    assert_eq!(heap().alloc(&cache, Some(Node(0)), insistent, CALLER), None);
    assert_eq!(block_of(alloc(&cache)).node, Node(1));
}

#[test]
fn kept_slots_stay_while_one_call_for_pages_makes_a_slab() {
    for nodes in [1, 2] {
        boot(Config {
            nodes,
            ..Config::default()
        });
        let cache = cache("plenty", 64);
        alloc(&cache);
        let calls = pages(|pages| pages.calls);
        on_cpu(2, || alloc(&cache));
        assert_eq!(cache.usage().slabs, 2);
        assert_eq!(pages(|pages| pages.calls), calls + 1);
    }
}

fn stop_cpu_1(cache: &Cache<Host>) {
    // SAFETY: CPU 1 is not running.
    unsafe { heap().drain_stopped_cpu(cache, 1) };
}

#[test]
fn a_stopped_shard_keeps_no_empty_slab() {
    boot_cpus(4);
    let cache = cache("offline", 64);
    let per_slab = objects_per_slab(&cache);
    let late = on_cpu(1, || alloc_many(&cache, per_slab));
    on_cpu(1, || free_all(alloc_many(&cache, 3 * per_slab)));
    stop_cpu_1(&cache);
    assert_eq!(cache.usage().slabs, 1);
    free_all(late);
    assert!(heap().drain(&cache));
    assert_eq!(object_blocks(), 0);
}

#[test]
fn a_stopped_shard_offers_all_its_slots_until_its_cpu_refills() {
    boot_cpus(4);
    let cache = cache("offline", 64);
    let per_slab = objects_per_slab(&cache);
    let slab_of = |object| block_of(object).serial;
    let full = on_cpu(1, || alloc_many(&cache, per_slab));
    let partial = on_cpu(1, || alloc(&cache));
    stop_cpu_1(&cache);
    let rest = alloc_many(&cache, per_slab - 1);
    assert!(rest.iter().all(|&it| slab_of(it) == slab_of(partial)));

    free_all([full[0]]);
    assert!(heap().drain(&cache));
    assert_eq!(on_cpu(2, || alloc(&cache)), full[0]);

    let kept = on_cpu(1, || alloc(&cache));
    assert_ne!(slab_of(on_cpu(3, || alloc(&cache))), slab_of(kept));
    on_cpu(1, || {
        free_all([kept]);
        assert!(heap().drain(&cache));
    });
    assert_eq!(cache.usage().slabs, 4);
}

#[test]
fn a_few_slots_that_have_strayed_to_another_cpu_go_home() {
    boot_cpus(4);
    let cache = cache("strays", 64);
    let mut live = vec![Vec::new(); 4];
    in_turns(4, 8, |cpu| live[(cpu + 1) % 4].push(alloc(&cache)));
    let mut renew = |cpu: usize| {
        next_tick();
        free_all(live[cpu].drain(..));
        live[cpu] = alloc_many(&cache, 8);
    };
    in_turns(4, 10, &mut renew);
    assert_eq!(count_moves(|| in_turns(4, 100, &mut renew)), 0);
}

#[test]
fn a_cpu_that_frees_only_strays_sends_one_home_in_a_tick() {
    boot_cpus(4);
    let cache = cache("consumed", 64);
    on_cpu(1, || alloc(&cache));
    let reused = (0..2000).filter(|step| {
        if step % 500 == 0 {
            next_tick();
        }
        let object = on_cpu(0, || alloc(&cache));
        on_cpu(1, || {
            free_all([object]);
            alloc(&cache) == object
        })
    });
    assert_eq!(reused.count(), 2000 - 4);
}

#[test]
fn a_slab_that_gets_its_descriptor_back_gets_its_extension_too() {
    boot_cpus(4);
    let cache = cache("extended", 64);
    let extension_of_a_new_slab = || {
        let object = alloc(&cache);
        let found = heap().locate(object, &Host::pin()).unwrap().extension();
        // SAFETY: The object is live.
        let array = unsafe { heap().extend_slab(object, 1, ORDINARY) };
        free_all([object]);
        assert!(heap().drain(&cache));
        heap().shrink(&cache);
        (found, array)
    };
    let (none, array) = extension_of_a_new_slab();
    assert!(none.is_none() && array.is_some());
    assert_eq!(extension_of_a_new_slab(), (array, array));
}
