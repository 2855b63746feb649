// SPDX-License-Identifier: GPL-2.0

//! Which slot comes next. The dice are fixed, so the statistics are the same on every run.

use super::*;
use crate::machine::{block_of, on_cpu, pages};
use std::collections::BTreeSet;
use std::iter;

/// The largest and the smallest sizes with each number of choices.
const CHOICES: [(usize, usize); 6] = [
    (256, 16),
    (264, 8),
    (1024, 8),
    (1032, 4),
    (16384, 4),
    (16392, 2),
];

/// Frees an object, and says whether the next allocation gets its slot. That takes its place.
fn comes_back(cache: &Cache<Host>, object: &mut Address) -> bool {
    assert_eq!(free(*object), Ok(()));
    let old = std::mem::replace(object, alloc(cache));
    old == *object
}

/// How many standard deviations more often than once in `choices` the `trial` succeeds.
fn excess(choices: usize, trials: usize, mut trial: impl FnMut() -> bool) -> f64 {
    let hits = (0..trials).filter(|_| trial()).count() as f64;
    let (trials, odds) = (trials as f64, 1.0 / choices as f64);
    (hits - trials * odds) / (trials * odds * (1.0 - odds)).sqrt()
}

fn boot_two_nodes(variant: Variant) -> OwnedCache<Host> {
    boot(Config {
        nodes: 2,
        ..variant.config()
    });
    create(variant.spec(256))
}

fn node_of(object: Address) -> u16 {
    block_of(object).node.0
}

#[test]
fn a_freed_slot_comes_back_at_the_stated_odds() {
    for variant in [Plain, Gated] {
        for (size, choices) in CHOICES {
            let cache = variant.boot(size);
            let mut object = alloc(&cache);
            let excess = excess(choices, 2000, || comes_back(&cache, &mut object));
            assert!(excess.abs() < 4.0, "{variant:?} {size}: {excess}");
        }
    }
}

#[test]
fn even_slots_that_are_never_reused_do_not_follow_their_neighbours() {
    for variant in VARIANTS {
        boot(Config {
            shuffle: false,
            ..variant.config()
        });
        let objects = alloc_many(&create(variant.spec(64)), 1000);
        let adjacent = objects
            .windows(2)
            .filter(|it| it[0].0.abs_diff(it[1].0) == 64);
        let count = adjacent.count();
        assert!(count < 200, "{variant:?}: {count}");
    }
}

/// Allocates until the sheaf is as empty as it gets, and then tries to have a slot back.
fn comes_back_after_filling(cache: &Cache<Host>, choices: usize) -> bool {
    let (mut object, mut cached) = (alloc(cache), cache.usage().cached);
    for _ in 0..2 * choices + 1 {
        if cached == 0 {
            break;
        }
        (object, cached) = (alloc(cache), cache.usage().cached);
    }
    comes_back(cache, &mut object)
}

#[test]
fn filling_the_slabs_does_not_better_the_odds() {
    for variant in [Plain, Gated] {
        for (size, choices) in [(64, 16), (1024, 8), (4096, 4)] {
            let cache = variant.boot(size);
            let excess = excess(choices, 200, || comes_back_after_filling(&cache, choices));
            assert!(excess < 4.0, "{variant:?} {size}: {excess}");
        }
    }
}

/// Any task can set itself such a policy.
#[test]
fn nor_does_a_memory_policy_that_prefers_another_node() {
    let cache = boot_two_nodes(Plain);
    pages(|pages| pages.policy_node = Some(Node(1)));
    let excess = excess(16, 200, || comes_back_after_filling(&cache, 16));
    assert!(excess < 4.0, "{excess}");
}

#[test]
fn without_a_sheaf_full_slabs_do_not_better_the_odds() {
    for variant in [Plain, Debugged] {
        // A first slab has 64 of the small slots, and one of the large.
        for (size, live, choices) in [(64, 2, 16), (64, 48, 16), (64, 49, 16), (4096, 3, 2)] {
            let whole = variant.boot(size);
            let mut parts = Vec::from_iter((1..=PARTITIONS).map(|number| {
                let part = partition(&whole, number);
                (part, alloc_many(part, live)[0])
            }));
            let mut turns = (0..PARTITIONS).cycle();
            let excess = excess(choices, 150 * PARTITIONS, || {
                let (part, object) = &mut parts[turns.next().unwrap()];
                comes_back(part, object)
            });
            assert!(!whole.has_cached_on(0), "no longer quiet");
            assert!(excess < 4.0, "{variant:?} {size} {live}: {excess}");
        }
    }
}

#[test]
fn no_allocation_fails_while_there_is_a_free_slot() {
    for variant in VARIANTS {
        for (nodes, size, named) in [
            (1, 64, None),
            (1, 4096, None),
            (2, 64, None),
            (2, 64, Some(0)),
        ] {
            boot(Config {
                nodes,
                ..variant.config()
            });
            let cache = create(variant.spec(size));
            let mut objects = alloc_many(&cache, 70);
            objects.extend(try_alloc(&cache, Some(Node(1)), asking(size)));
            pages(|pages| pages.refuse(|_| true));
            objects.extend(iter::from_fn(|| {
                try_alloc(&cache, named.map(Node), asking(size))
            }));
            let (count, slots) = (objects.len(), cache.usage().slots);
            let distinct = BTreeSet::from_iter(objects).len();
            assert_eq!(
                (count, distinct),
                (slots, slots),
                "{variant:?} {nodes} {size}"
            );
        }
    }
}

#[test]
fn a_named_node_never_gets_the_leftovers_of_another() {
    for variant in [Plain, Gated, Scanned] {
        let cache = boot_two_nodes(variant);
        for round in 0..40 {
            // The sheaf is filled from the other node, which then has memory again.
            pages(|pages| pages.refuse(|call| call.node == Node(0)));
            let objects = alloc_many(&cache, round);
            pages(|pages| pages.refuse(|_| false));
            for (cpu, node) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let object = on_cpu(cpu, || try_alloc(&cache, Some(Node(node)), asking(8)));
                assert_eq!(object.map(node_of), Some(node), "{variant:?}");
            }
            free_all(objects.into_iter().step_by(3));
        }
    }
}

#[test]
fn leftovers_do_not_keep_a_cpu_on_the_slow_path() {
    for variant in [Plain, Gated, Scanned] {
        let cache = boot_two_nodes(variant);
        // Says how many of 400 took the fast path, once the sheaf has had time to change nodes.
        let fast_from = |node| {
            alloc_many(&cache, 200);
            let is_fast = |_: &usize| {
                let cached = cache.alloc_bounded_cached(None, asking(8));
                assert_eq!(node_of(cached.unwrap_or_else(|| alloc(&cache))), node);
                cached.is_some()
            };
            (0..400).filter(is_fast).count()
        };
        let before = fast_from(0);
        pages(|pages| pages.refuse(|call| call.node == Node(0)));
        let meanwhile = fast_from(1);
        pages(|pages| pages.refuse(|_| false));
        let after = fast_from(0);
        let counts = (variant, before, meanwhile, after);
        assert!(before > 340 && meanwhile > 340 && after > 340, "{counts:?}");
    }
}

#[test]
fn the_first_slabs_are_small_until_they_come_to_one_of_the_usual_size() {
    let whole = Plain.boot(512);
    assert_eq!(whole.geometry().preferred().order, 2);
    for number in [0, 1] {
        let blocks = alloc_many(partition(&whole, number), 80)
            .into_iter()
            .map(block_of);
        let slabs = BTreeSet::from_iter(blocks.map(|block| (block.serial, block.order)));
        let orders = Vec::from_iter(slabs.into_iter().map(|(_, order)| order));
        assert_eq!(orders[..6], [0, 0, 0, 0, 2, 2]);
    }
    assert_eq!(block_of(alloc(&cache("unbounded", 512))).order, 2);
}
