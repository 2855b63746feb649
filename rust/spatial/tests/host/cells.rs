// SPDX-License-Identifier: GPL-2.0

//! When an address is used again. The machine checks alignment, guards and TLBs at each mapping.

use crate::machine::{boot, boot_with_windows, switch_to, Block, MIB};
use ironheap_base::{Address, MAX_ORDER, PAGE_SIZE};
use ironheap_spatial::NoCell;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::Mutex;
use std::{iter, thread};

/// What a CPU may keep of its closed cells, in pages.
const CHAIN: usize = 128;

fn addresses(blocks: &[Block]) -> BTreeSet<Address> {
    blocks.iter().map(|block| block.address).collect()
}

#[test]
fn blocks_of_every_order_have_guards_next_to_tracts_of_any_other() {
    let system = boot(1);
    for order in (0..=MAX_ORDER).chain([0, 9, 1, 10, 4, 8, 0]) {
        // More than a tract has.
        system.map_many(order, (256 >> order) + 1);
    }
}

#[test]
fn single_pages_spread_over_all_the_sets_of_a_tlb() {
    let blocks = boot(1).map_many(0, 64);
    let sets = blocks.iter().map(|it| it.address.0 / PAGE_SIZE % 16);
    assert!(BTreeSet::from_iter(sets).len() >= 15);
}

#[test]
fn other_frames_get_an_address_only_after_a_flush() {
    for order in 0..=MAX_ORDER {
        let (system, count) = (boot(2), (512 >> order) + 3);
        let old = system.map_many(order, count);
        system.unmap_all(old.clone());
        for cpu in [0, 1] {
            switch_to(cpu);
            assert!(addresses(&system.map_many(order, count)).is_disjoint(&addresses(&old)));
        }
        system.flush();
        let new = addresses(&system.map_many(order, 2 * count));
        let kept = addresses(&old).difference(&new).count();
        assert!(
            kept <= CHAIN.div_ceil(1 << order),
            "{kept} of order {order}"
        );
    }
}

#[test]
fn the_same_frames_get_their_cells_back_without_a_flush() {
    for order in 0..=MAX_ORDER {
        let system = boot(1);
        let blocks = system.map_many(order, (CHAIN >> order).clamp(1, 4));
        // In all, more than a CPU may keep.
        for _ in 0..(CHAIN >> order) + 2 {
            system.unmap_all(blocks.clone());
            for &block in blocks.iter().rev() {
                assert_eq!(system.map_frames(block.first, order), Ok(block));
            }
        }
        assert_eq!(system.hardware.asks.load(SeqCst), 0);
    }
}

#[test]
fn a_cell_that_is_closed_during_a_flush_waits_for_the_next() {
    let system = boot(1);
    let (early, late) = (system.map_many(7, 4), system.map_many(7, 4));
    let stale = addresses(&late);
    system.unmap_all(early);
    *system.hardware.late_in_flush.lock().unwrap() = Some(Box::new(|| system.unmap_all(late)));
    system.flush();
    assert!(addresses(&system.map_many(7, 8)).is_disjoint(&stale));
    system.flush();
    assert_eq!(system.hardware.flushes.load(SeqCst), 2);
    assert!(!addresses(&system.map_many(7, 8)).is_disjoint(&stale));
}

#[test]
fn a_flush_is_asked_for_once_at_16_mib_for_each_cpu() {
    for cpus in [1, 3] {
        let system = boot(cpus);
        let asks = || system.hardware.asks.load(SeqCst);
        let churn = |mib| (0..mib).for_each(|_| system.unmap(system.map(8)));
        // The CPU keeps the newest block, which does not count.
        churn(1);
        for round in 0..2 {
            churn(16 * cpus - 1);
            assert_eq!(asks(), round);
            churn(1);
            assert_eq!(asks(), round + 1);
            churn(2);
            assert_eq!(asks(), round + 1);
            system.flush();
        }
    }
}

#[test]
fn an_idle_machine_gets_no_interrupt() {
    let system = boot(2);
    let block = system.map(0);
    system.flush();
    assert_eq!(system.hardware.flushes.load(SeqCst), 0);
    // Even one cell in a CPU's own chain counts, as the attributes of its page may change next.
    system.unmap(block);
    (0..3).for_each(|_| system.flush());
    assert_eq!(system.hardware.flushes.load(SeqCst), 1);
    assert_eq!(system.hardware.asks.load(SeqCst), 0);
}

#[test]
fn tables_stop_growing_when_one_cpu_releases_what_another_maps() {
    for order in [0, 3, 10] {
        let system = boot(2);
        let batch = (CHAIN >> order).max(1);
        // Five times what is closed between two flushes.
        for _ in 0..160 * MIB / (PAGE_SIZE << order) / batch {
            switch_to(0);
            let blocks = system.map_many(order, batch);
            switch_to(1);
            system.unmap_all(blocks);
            system.flush_if_asked();
        }
        // Those 32 MiB, and what is mapped or kept by the CPUs.
        let peak = 32 * MIB + 3 * batch * (PAGE_SIZE << order);
        let tables = system.tables();
        assert!(
            tables <= peak / 240 / PAGE_SIZE + 1,
            "{tables} for order {order}"
        );
    }
}

#[test]
fn a_table_that_cannot_be_made_loses_no_address() {
    // A tract of the highest order has four tables, and any of them may fail.
    for (order, allowed) in [(0, 0), (10, 0), (10, 1), (10, 3)] {
        let (lucky, system) = (boot(1), boot(1));
        system.hardware.tables_left.store(allowed, SeqCst);
        for _ in 0..3 {
            assert_eq!(system.try_map(order), Err(NoCell::OutOfMemory));
        }
        system.hardware.tables_left.store(usize::MAX, SeqCst);
        assert_eq!(system.map(order).address, lucky.map(order).address);
        assert_eq!(system.tables(), lucky.tables());
    }
}

#[test]
fn full_windows_refuse_a_block_until_a_cell_is_clean() {
    let system = boot_with_windows(1, 8 * MIB);
    assert_eq!(system.try_map(MAX_ORDER), Err(NoCell::AllUsed));
    // That refusal took nothing: all but the first 2 MiB have 240 cells.
    let blocks = Vec::from_iter(iter::from_fn(|| system.try_map(0).ok()));
    assert_eq!(blocks.len(), 3 * 240);
    system.unmap_all(blocks);
    assert_eq!(system.try_map(0), Err(NoCell::AllUsed));
    system.flush();
    system.map_many(0, 3 * 240 - CHAIN);
    assert_eq!(system.try_map(1), Err(NoCell::AllUsed));
}

#[test]
fn cpus_map_unmap_and_flush_at_once() {
    let (system, pool) = (boot(4), &Mutex::new(Vec::new()));
    thread::scope(|scope| {
        for cpu in 0..4 {
            scope.spawn(move || {
                switch_to(cpu);
                for round in 0..600 {
                    let block = system.map([0, 3, 5, 0, 7][(round + cpu) % 5]);
                    let oldest = {
                        let mut pool = pool.lock().unwrap();
                        pool.push(block);
                        (pool.len() > 40).then(|| pool.remove(0))
                    };
                    system.unmap_all(oldest);
                    if round % 50 == cpu {
                        system.flush();
                    }
                }
            });
        }
    });
    // Without reuse, the blocks would have taken over 300.
    assert!(system.tables() < 150, "{}", system.tables());
}

#[derive(Clone, Debug)]
enum Step {
    Map {
        order: u8,
        count: usize,
    },
    Unmap {
        from: usize,
        count: usize,
    },
    /// Maps the frames of a block that has been unmapped, counting from the latest.
    Remap(usize),
    MoveTo(usize),
    AllowTables(usize),
    Flush,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (0..=MAX_ORDER, 1..200usize)
            .prop_map(|(order, pages)| Step::Map { order, count: pages.div_ceil(1 << order) }),
        4 => (0..1000usize, 1..200usize).prop_map(|(from, count)| Step::Unmap { from, count }),
        3 => (0..3usize).prop_map(Step::Remap),
        2 => (0..3usize).prop_map(Step::MoveTo),
        1 => prop_oneof![0..4usize, Just(usize::MAX)].prop_map(Step::AllowTables),
        2 => Just(Step::Flush),
    ]
}

fn play(steps: Vec<Step>) {
    let system = boot(3);
    let (mut mapped, mut released) = (Vec::new(), Vec::<Block>::new());
    let granted = |outcome: Result<Block, NoCell>| {
        if let Err(error) = outcome {
            let tables_left = system.hardware.tables_left.load(SeqCst);
            assert_eq!((error, tables_left), (NoCell::OutOfMemory, 0));
        }
        outcome.ok()
    };
    for step in steps {
        match step {
            Step::Map { order, count } => {
                mapped.extend((0..count).filter_map(|_| granted(system.try_map(order))))
            }
            Step::Unmap { from, count } => {
                for _ in 0..count.min(mapped.len()) {
                    let block = mapped.swap_remove(from % mapped.len());
                    system.unmap(block);
                    released.push(block);
                }
            }
            Step::Remap(age) => {
                if let Some(index) = released.len().checked_sub(age + 1) {
                    let old = released.remove(index);
                    mapped.extend(granted(system.map_frames(old.first, old.order)));
                }
            }
            Step::MoveTo(cpu) => switch_to(cpu),
            Step::AllowTables(count) => system.hardware.tables_left.store(count, SeqCst),
            Step::Flush => system.flush(),
        }
    }
    // Each is checked once more, so no link has been written over a mapping.
    system.unmap_all(mapped);
}

#[test]
fn random_steps() {
    let config = Config {
        cases: 32,
        failure_persistence: None,
        ..Config::default()
    };
    let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let steps = proptest::collection::vec(step(), 0..120);
    let outcome = TestRunner::new_with_rng(config, random).run(&steps, |steps| {
        play(steps);
        Ok(())
    });
    outcome.unwrap();
}
