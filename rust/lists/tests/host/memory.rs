// SPDX-License-Identifier: GPL-2.0

//! What lists take, what they give back, and what they do when there is no more.

use crate::machine::{pages_held, state, Host, Machine, Memory};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_lists::{End, Link, OnlyPool, OutOfMemory, Pool, Reservation, MAGAZINES_PER_PAGE};
use std::collections::BTreeSet;

const RESERVATIONS: [Reservation; 3] = [Reservation::Once, Reservation::Reusable, Reservation::Rcu];

/// The numbers below `count`, in a fixed order that looks random.
fn scattered(count: usize) -> Vec<usize> {
    let mut numbers: Vec<_> = (0..count).collect();
    numbers.sort_by_key(|&number| {
        let mixed = (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    });
    numbers
}

#[test]
fn an_entry_costs_32_bytes_at_most_after_random_deletion() {
    const COUNT: usize = 12_000;
    for reservation in [Reservation::Once, Reservation::Rcu] {
        let machine = Machine::new(1, COUNT);
        machine.fill(0, 0..COUNT, reservation);
        for (deleted, entry) in scattered(COUNT).into_iter().enumerate() {
            let left = COUNT - deleted;
            if left % 100 == 0 {
                machine.quiesce();
                let usage = machine.pool.usage();
                let bytes = (usage.listed + usage.reserved) * PAGE_SIZE / MAGAZINES_PER_PAGE;
                assert!(
                    bytes + 8 * left <= 32 * left,
                    "{reservation:?}: {usage:?} for {left}"
                );
            }
            machine.list(0).remove(&machine.entries[entry]).unwrap();
        }
        machine.finish();
    }
}

#[test]
fn pages_go_back_after_a_grace_period() {
    const COUNT: usize = 10_000;
    for reservation in RESERVATIONS {
        let machine = Machine::new(1, COUNT);
        machine.fill(0, 0..COUNT, reservation);
        let most = pages_held();
        assert!(most > COUNT / 6 / MAGAZINES_PER_PAGE);
        for entry in machine.entries.iter() {
            machine.list(0).remove(entry).unwrap();
            machine.pool.release(entry).unwrap();
        }
        assert!(pages_held() >= most);
        machine.finish();
        // The pool's own page, the registry's three, and a few spare ones.
        assert!(
            pages_held() <= 4 + 6,
            "{reservation:?}: {} pages",
            pages_held()
        );
    }
}

#[test]
fn a_scan_of_the_pools_pages_finds_every_listed_entry() {
    const COUNT: usize = 3000;
    let machine = Machine::new(1, COUNT);
    let pages = || Vec::from_iter(Memory::pages().filter(|&it| machine.pool.has_page(it, &())));
    assert_eq!(pages().len(), machine.pool.usage().pages);
    machine.fill(0, 0..COUNT, Reservation::Once);
    for left in [COUNT, COUNT / 10, 0] {
        for entry in &machine.entries[left..] {
            if entry.idle().is_none() {
                machine.list(0).remove(entry).unwrap();
            }
        }
        machine.quiesce();
        let pages = pages();
        assert_eq!(pages.len(), machine.pool.usage().pages);
        // SAFETY: The pages are in the machine's memory, which was filled, and nothing else runs.
        let words = |page: Address| unsafe { (page.0 as *const [usize; PAGE_SIZE / 8]).read() };
        let words = BTreeSet::from_iter(pages.into_iter().flat_map(words));
        let is_found = |entry: &Link| words.contains(&entry.address());
        assert!(machine.entries[..left].iter().all(is_found));
    }
    machine.finish();
}

#[test]
fn a_pool_that_cannot_start_keeps_no_page() {
    for budget in 0..=2 {
        let _memory = Memory::new();
        state(|state| state.budget.set(budget));
        // SAFETY: Each `Memory` is a machine of its own.
        let started = Pool::<Host>::new(unsafe { OnlyPool::new() }, ()).is_some();
        assert_eq!(
            (started, pages_held()),
            if budget == 2 { (true, 2) } else { (false, 0) }
        );
    }
}

/// Each request for a page fails in turn. Whatever did get its reservation is then added in the way
/// that takes the most magazines, from another context, with no page to be had.
#[test]
fn a_reservation_outlasts_any_failure() {
    const COUNT: usize = 300;
    for reservation in RESERVATIONS {
        for budget in 0.. {
            let machine = Machine::new(COUNT, COUNT);
            state(|state| state.budget.set(budget));
            let reserve = |entry| {
                machine
                    .pool
                    .reserve(&machine.entries[entry], reservation, ())
                    .unwrap()
            };
            let reserved = (0..COUNT)
                .take_while(|&entry| reserve(entry).is_ok())
                .count();
            if reserved < COUNT {
                assert_eq!(reserve(reserved), Err(OutOfMemory));
                assert_eq!(machine.entries[reserved].idle(), Some(Reservation::None));
            }
            state(|state| {
                state.budget.set(0);
                state.context.set(1);
            });
            for entry in 0..reserved {
                machine
                    .list(entry)
                    .push(&machine.entries[entry], End::Back)
                    .unwrap();
            }
            assert_eq!(machine.pool.usage().listed, reserved);
            machine.finish();
            if reserved == COUNT {
                assert!(budget >= COUNT / MAGAZINES_PER_PAGE);
                break;
            }
        }
    }
}

#[test]
fn a_reusable_reservation_lasts_though_others_take_every_spare_magazine() {
    const REUSABLE: usize = 60;
    let machine = Machine::new(REUSABLE + 1, 4000);
    machine.fill(REUSABLE, 0..REUSABLE, Reservation::Reusable);
    state(|state| state.budget.set(0));
    let mut others = machine.entries[REUSABLE..].iter();
    for round in 0..6 {
        state(|state| state.context.set(round % 3));
        while machine
            .pool
            .reserve(others.next().unwrap(), Reservation::Once, ())
            == Ok(Ok(()))
        {}
        for entry in 0..REUSABLE {
            let (from, to) = if round % 2 == 0 {
                (REUSABLE, entry)
            } else {
                (entry, REUSABLE)
            };
            let (from, to) = (machine.list(from), machine.list(to));
            from.transfer(&machine.entries[entry], &to, End::Back)
                .unwrap();
        }
    }
    assert_eq!(
        machine.walk(REUSABLE, End::Back),
        Vec::from_iter(0..REUSABLE)
    );
    machine.finish();
}
