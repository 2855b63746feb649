// SPDX-License-Identifier: GPL-2.0

//! What wakes the two threads, and what they do then.

use crate::machine::tasks::{self, Event};
use crate::machine::{mmu, Config, System, GIB, KIB, MIB, SMALL};
use ironheap_base::{Address, MAX_ORDER, PAGE_SIZE};
use ironheap_slab::Pages;
use ironheap_temporal::{Memory, Need, PageKind, Statistic};
use std::cell::Cell;
use std::rc::Rc;

const QUARANTINE: usize = 512 * KIB;
const DEAD: usize = MIB;

/// Its budgets are those two, whatever its slabs.
fn boot(config: Config) -> System {
    let system = System::boot(config);
    set_usable(&system, 256 * MIB);
    system
}

fn set_usable(system: &System, usable: usize) {
    let memory = Memory {
        usable,
        available: usable,
        slabs: 0,
    };
    system.kernel(|kernel| kernel.memory = Some(memory));
    system.layer.poll();
}

fn quarantine(system: &System, bytes: usize) {
    (0..bytes / PAGE_SIZE).for_each(|_| system.free(system.alloc_large(0)));
}

/// Leaves so much in the dead slots of slabs that survive, and returns those slots.
fn kill(system: &System, bytes: usize) -> Vec<Address> {
    let cache = system.cache(PAGE_SIZE / 2);
    let dead = Vec::from_iter((0..bytes / (PAGE_SIZE / 2)).map(|_| {
        let [_survivor, dead] = [(); 2].map(|()| system.alloc(&cache));
        system.free(dead);
        dead
    }));
    system.layer.poll();
    dead
}

/// Leaves pointers to `objects` in pages of that order, and returns those.
fn point_at(system: &System, objects: &[Address], order: u8) -> Address {
    let pages = system.pages(order, PageKind::Kernel);
    assert!(8 * objects.len() <= PAGE_SIZE << order);
    (0..objects.len()).for_each(|index| mmu::write(0, pages.plus(8 * index), objects[index].0));
    pages
}

fn woken(system: &System) -> [bool; 2] {
    system.kernel(|kernel| [kernel.is_rotator_woken, kernel.is_scanner_woken])
}

/// After both threads have had their turn.
fn rotations_and_scans(system: &System) -> [usize; 2] {
    system.serve_threads();
    [Statistic::Rotations, Statistic::Scans].map(|it| system.statistic(it))
}

fn scans(system: &System) -> usize {
    rotations_and_scans(system)[1]
}

#[test]
fn a_full_quarantine_is_rotated_and_its_pages_serve_the_same_cache() {
    let system = boot(SMALL);
    let cache = system.cache(PAGE_SIZE);
    let churn = |bytes| (0..bytes / PAGE_SIZE).for_each(|_| system.free(system.alloc(&cache)));
    churn(QUARANTINE - PAGE_SIZE);
    assert_eq!(woken(&system), [false; 2]);
    churn(PAGE_SIZE);
    assert_eq!(rotations_and_scans(&system), [1, 0]);
    assert_eq!(system.statistic(Statistic::ReleasedBytes), QUARANTINE);
    churn(QUARANTINE - PAGE_SIZE);
    assert_eq!(system.kernel(|kernel| kernel.slab_bytes), QUARANTINE);
    assert_eq!(rotations_and_scans(&system), [1, 0]);
}

#[test]
fn what_the_cpus_have_yet_to_count_is_a_quarter_of_the_limit_at_most() {
    let system = boot(Config { cpus: 8, ..SMALL });
    let fill = |_| {
        while !woken(&system)[0] {
            quarantine(&system, PAGE_SIZE);
            tasks::sleep(tasks::MILLISECOND);
        }
    };
    tasks::beside(0..8, &fill, || ());
    let bytes = system.statistic(Statistic::QuarantineBytes);
    assert!((QUARANTINE..=QUARANTINE * 5 / 4).contains(&bytes));
}

#[test]
fn the_limits_follow_the_memory_and_the_user() {
    let system = boot(SMALL);
    quarantine(&system, QUARANTINE / 2);
    kill(&system, DEAD / 2);
    assert_eq!(woken(&system), [false; 2]);
    set_usable(&system, 128 * MIB);
    assert_eq!(rotations_and_scans(&system), [1, 1]);
    assert_eq!(system.pacer.cgroup_allowance(), MIB);
    system.pacer.choose_quarantine(3 * MIB);
    assert_eq!(system.statistic(Statistic::QuarantineLimit), 3 * MIB);
}

#[test]
fn dead_slots_call_for_a_scan_at_their_limit() {
    let system = boot(SMALL);
    kill(&system, DEAD - PAGE_SIZE);
    assert_eq!((woken(&system), system.run_scanner()), ([false; 2], None));
    kill(&system, PAGE_SIZE);
    assert_eq!(rotations_and_scans(&system), [0, 1]);
    assert_eq!(system.statistic(Statistic::DeadBytes), 0);
}

#[test]
fn so_do_histories_and_outsiders() {
    let system = boot(SMALL);
    let (budget, mut most) = (system.pacer.budget().histories, 0);
    while scans(&system) == 0 {
        most = system.statistic(Statistic::HistoryBytes);
        quarantine(&system, QUARANTINE);
    }
    assert!((budget - 2 * PAGE_SIZE..=budget).contains(&most));
    let start = Address(0xffff_c9ff_0000_0000);
    system.free_outsider(start..start.plus(budget));
    system.layer.poll();
    assert_eq!((scans(&system), system.outsider_bytes()), (2, 0));
}

#[test]
fn a_scan_comes_before_the_cells_of_an_order_run_out() {
    let system = boot(Config {
        windows: Some(4 * GIB),
        ..SMALL
    });
    for _ in 0..64 {
        system.free(system.alloc_large(MAX_ORDER));
        system.serve_threads();
    }
    // There are 32, and a quarter of them call for it.
    assert_eq!(scans(&system), 8);
}

#[test]
fn requests_for_cells_that_stay_blocked_get_scans_for_a_64th_of_the_time() {
    let system = boot(Config {
        windows: Some(4 * GIB),
        ..SMALL
    });
    while let Some(block) = system.try_alloc_large(MAX_ORDER) {
        point_at(&system, &[block], 0);
        system.free(block);
        system.serve_threads();
    }
    let (start, work, before) = (tasks::now(), tasks::worked(), scans(&system));
    while scans(&system) < before + 5 {
        assert_eq!(system.try_alloc_large(MAX_ORDER), None);
        tasks::sleep(system.run_scanner().unwrap_or(0) / 2);
    }
    // Both CPUs work for a scan.
    assert!(tasks::worked() - work < (tasks::now() - start) / 16);
}

#[test]
fn what_a_scan_had_to_keep_does_not_call_for_another() {
    let system = boot(SMALL);
    let pointers = point_at(&system, &kill(&system, 4 * DEAD), 2);
    assert_eq!(scans(&system), 1);
    system.pacer.ask_for(GIB);
    system.pacer.want_scan(Need::AsLastResort);
    kill(&system, DEAD / 4);
    assert_eq!((scans(&system), system.pacer.reclaimable()), (1, DEAD / 4));
    kill(&system, DEAD * 3 / 4);
    assert_eq!(scans(&system), 2);
    assert_eq!(system.statistic(Statistic::DeadBytes), 4 * DEAD);

    // Once it has rested, it looks whether the pointers have gone before a task is killed.
    system.free_pages(pointers, 2);
    tasks::sleep(64 * tasks::now());
    system.pacer.want_scan(Need::AsLastResort);
    assert_eq!(
        (scans(&system), system.statistic(Statistic::DeadBytes)),
        (3, 0)
    );
}

#[test]
fn slots_that_were_kept_and_have_gone_with_their_slabs_excuse_no_others() {
    let system = boot(SMALL);
    let dead = kill(&system, 2 * DEAD);
    point_at(&system, &dead, 1);
    assert_eq!(scans(&system), 1);
    (dead.iter()).for_each(|it| system.free(Address(it.0 ^ (PAGE_SIZE / 2))));
    system.layer.poll();
    kill(&system, DEAD);
    assert_eq!(scans(&system), 2);
}

#[test]
fn reclaim_drains_the_quarantines_once_it_has_asked_for_half_of_them() {
    let system = boot(SMALL);
    quarantine(&system, QUARANTINE / 2);
    assert_eq!(system.pacer.reclaimable(), QUARANTINE / 2);
    system.pacer.ask_for(QUARANTINE / 4 - 1);
    assert_eq!(rotations_and_scans(&system), [0, 0]);
    system.pacer.ask_for(1);
    assert_eq!(rotations_and_scans(&system), [1, 0]);
    assert_eq!(system.kernel(|kernel| kernel.slab_bytes), 0);
    system.pacer.ask_for(GIB);
    assert_eq!(rotations_and_scans(&system), [1, 0]);
}

#[test]
fn reclaim_brings_a_scan_forward_if_that_is_worth_it() {
    let system = boot(SMALL);
    set_usable(&system, GIB);
    kill(&system, DEAD - PAGE_SIZE);
    system.pacer.ask_for(GIB);
    assert_eq!(scans(&system), 0);
    kill(&system, PAGE_SIZE);
    system.pacer.ask_for(1);
    assert_eq!(scans(&system), 1);
}

#[test]
fn the_last_resort_is_a_scan_if_that_can_gain_something_and_else_a_drain() {
    for (dead, expected) in [(DEAD / 4, [1, 0]), (DEAD / 2, [2, 1])] {
        let system = boot(SMALL);
        quarantine(&system, PAGE_SIZE);
        kill(&system, dead);
        system.pacer.want_scan(Need::AsLastResort);
        assert_eq!(rotations_and_scans(&system), expected);
        assert_eq!(system.statistic(Statistic::QuarantineBytes), 0);
    }
}

#[test]
fn a_scan_that_can_wait_does_so_and_is_not_forgotten() {
    let system = boot(SMALL);
    for (need, count) in [
        (Need::AtLeisure, 1),
        (Need::AtOnce, 2),
        (Need::AtLeisure, 2),
    ] {
        system.pacer.want_scan(need);
        assert_eq!(scans(&system), count);
    }
    tasks::sleep(system.run_scanner().unwrap());
    assert_eq!((system.run_scanner(), scans(&system)), (None, 3));
}

#[test]
fn allocations_are_held_back_only_while_a_thread_is_far_behind() {
    let system = boot(SMALL);
    kill(&system, DEAD * 5 / 4 - PAGE_SIZE);
    quarantine(&system, 2 * QUARANTINE - 64 * KIB);
    let is_overrun = || {
        system.layer.poll();
        system.layer.is_overrun()
    };
    assert!(!is_overrun());
    quarantine(&system, 64 * KIB);
    assert!(is_overrun());
    system.serve_rotator();
    assert!(!is_overrun());
    kill(&system, PAGE_SIZE);
    assert!(is_overrun());
    system.run_scanner();
    assert!(!is_overrun());
}

#[test]
fn allocations_help_a_scan_only_when_much_has_died_beside_it() {
    let help_due = |dying| {
        let system = Rc::new(boot(SMALL));
        let (cache, due) = (system.cache(PAGE_SIZE / 2), Rc::new(Cell::new(None)));
        let objects = Vec::from_iter((0..dying / (PAGE_SIZE / 4)).map(|_| system.alloc(&cache)));
        let (observed, seen) = (Rc::downgrade(&system), due.clone());
        tasks::observe(move |event| {
            if event == Event::Lap && seen.get().is_none() {
                let system = observed.upgrade().unwrap();
                objects.iter().step_by(2).for_each(|&it| system.free(it));
                system.layer.poll();
                seen.set(Some(system.layer.help_due(PAGE_SIZE)));
            }
            0
        });
        system.scan(Pages::Keep);
        assert_eq!(system.layer.help_due(PAGE_SIZE), 0);
        due.get().unwrap() / PAGE_SIZE
    };
    assert_eq!([DEAD / 32, DEAD / 16, DEAD / 4].map(help_due), [0, 16, 256]);
}
