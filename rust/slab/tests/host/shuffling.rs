// SPDX-License-Identifier: GPL-2.0

//! The order in which a new slab's slots are handed out. The seeds are fixed, so the statistical
//! tests give the same result on every run.

use crate::machine::{block_of, boot, Config};
use crate::support::*;
use ironheap_base::PAGE_SIZE;
use std::collections::{BTreeMap, BTreeSet};

/// For each of `slabs` new slabs of one page, the numbers of its `objects` slots as handed out.
fn orders(objects: usize, slabs: usize, shuffle: bool) -> Vec<Vec<usize>> {
    boot(Config {
        max_slab_order: 0,
        shuffle,
        ..Config::default()
    });
    let size = PAGE_SIZE / objects;
    let mut orders = BTreeMap::<_, Vec<_>>::new();
    for object in alloc_many(&cache("shuffled", size), objects * slabs) {
        let base = block_of(object).base;
        orders
            .entry(base)
            .or_default()
            .push(object.offset_from(base) / size);
    }
    assert_eq!(orders.len(), slabs);
    orders.into_values().collect()
}

/// Pearson's test that `samples` are spread evenly over `kinds` values, to four standard deviations.
#[track_caller]
fn assert_uniform<T: Ord>(kinds: usize, samples: impl Iterator<Item = T>) {
    let mut counts = BTreeMap::<T, f64>::new();
    samples.for_each(|sample| *counts.entry(sample).or_default() += 1.0);
    assert_eq!(counts.len(), kinds);
    let expected = counts.values().sum::<f64>() / kinds as f64;
    let chi_squared: f64 = counts
        .values()
        .map(|n| (n - expected).powi(2) / expected)
        .sum();
    let freedom = (kinds - 1) as f64;
    assert!(
        chi_squared < freedom + 4.0 * (2.0 * freedom).sqrt(),
        "{chi_squared}"
    );
}

#[test]
fn every_slot_is_handed_out_once() {
    for objects in [1, 2, 8, 64, 512] {
        for mut order in orders(objects, 10, true) {
            order.sort();
            assert_eq!(order, Vec::from_iter(0..objects));
        }
    }
}

#[test]
fn each_slab_has_an_order_of_its_own() {
    assert_eq!(BTreeSet::from_iter(orders(64, 100, true)).len(), 100);
}

#[test]
fn every_order_is_equally_likely() {
    assert_uniform(4 * 3 * 2, orders(4, 2400, true).into_iter());
}

#[test]
fn one_slot_says_nothing_of_the_next() {
    let orders = orders(32, 1000, true);
    let pairs = orders.iter().flat_map(|order| order.windows(2));
    assert_uniform(32 * 31, pairs);
}

#[test]
fn without_a_seed_slots_follow_their_neighbours() {
    let orders = orders(256, 10, false);
    assert!(orders.iter().all(|order| *order == orders[0]));
    // A sheaf may reverse each batch.
    let jumps = orders[0]
        .windows(2)
        .filter(|pair| pair[0].abs_diff(pair[1]) != 1);
    assert!(jumps.count() <= 256 / 16, "{:?}", orders[0]);
}
