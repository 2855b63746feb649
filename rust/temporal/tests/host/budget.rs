// SPDX-License-Identifier: GPL-2.0

//! When a rotation or a scan is due.

use ironheap_base::PAGE_SIZE;
use ironheap_temporal::Budget;

const MIB: usize = 1 << 20;
const RAM: usize = 256 * MIB;

fn budget(ram: usize, limit: Option<usize>) -> Budget {
    let budget = Budget::new();
    budget.scale(ram, limit);
    budget
}

/// The least multiple of a page for which `holds` does.
fn least(holds: impl FnMut(&usize) -> bool) -> usize {
    (0..RAM).step_by(PAGE_SIZE).find(holds).unwrap()
}

#[test]
fn the_limit_follows_ram_or_the_user_within_bounds() {
    for (ram, chosen, limit) in [
        (RAM, None, 4 * MIB),
        (RAM << 10, None, 4096 * MIB),
        (MIB, None, 16 * PAGE_SIZE),
        (RAM, Some(MIB), MIB),
        (RAM, Some(1), 16 * PAGE_SIZE),
        (RAM, Some(usize::MAX), RAM / 4),
    ] {
        assert_eq!(budget(ram, chosen).limit(), limit, "{ram} {chosen:?}");
    }
}

#[test]
fn only_the_slab_that_fills_the_quarantine_calls_for_a_rotation() {
    for bytes in [PAGE_SIZE, 3 * PAGE_SIZE, 4 * MIB, 8 * MIB] {
        let budget = budget(RAM, None);
        for _ in 0..2 {
            while !budget.is_overdrawn() {
                let was_due = budget.is_rotation_due();
                let calls = budget.quarantine(bytes);
                assert_eq!(calls, budget.is_rotation_due() && !was_due);
            }
            assert_eq!(budget.quarantined(), (8 * MIB).next_multiple_of(bytes));
            budget.release(budget.quarantined());
            assert!(!budget.is_rotation_due());
        }
    }
}

#[test]
fn all_that_may_wait_is_a_sixteenth_of_ram() {
    let budget = budget(RAM, None);
    let quarantine = 2 * budget.limit();
    let dead = least(|&dead| budget.is_scan_due(dead, 0, false));
    let tables = least(|&tables| budget.is_scan_due(0, tables, false));
    let unseen = least(|_| budget.map(PAGE_SIZE));
    assert_eq!(least(|_| budget.map(PAGE_SIZE)), unseen);
    assert_eq!(quarantine + dead + tables + unseen, RAM / 16);
}

#[test]
fn pressure_brings_a_scan_forward() {
    let budget = budget(RAM, None);
    let dead = |pressure| least(|&dead| budget.is_scan_due(dead, 0, pressure));
    let tables = |pressure| least(|&tables| budget.is_scan_due(0, tables, pressure));
    assert_eq!(4 * dead(true), dead(false));
    assert_eq!(4 * tables(true), tables(false));
}

#[test]
fn what_a_scan_had_to_keep_does_not_call_for_another() {
    let budget = budget(RAM, None);
    let (dead, tables) = (50 * MIB, 20 * MIB);
    budget.scanned(dead, tables);
    assert!(!budget.is_scan_due(dead, tables, true));
    assert!(budget.is_scan_due(dead + 5 * MIB, tables, false));
    assert!(budget.is_scan_due(dead, tables + 2 * MIB, false));
    // Once those slots have gone with their slabs, they excuse no others.
    assert!(!budget.is_scan_due(0, 0, false));
    assert!(budget.is_scan_due(5 * MIB, 0, false));
}

#[test]
fn allocations_wait_until_an_awaited_scan_is_over() {
    let budget = budget(RAM, None);
    budget.await_scan();
    assert!(budget.is_overdrawn());
    budget.scanned(0, 0);
    assert!(!budget.is_overdrawn());
}

#[test]
fn a_scan_comes_before_dead_slots_could_fill_protected_memory() {
    let budget = budget(1000 << 30, None);
    budget.scanned(0, 0);
    let mut dead = (MIB..).step_by(MIB);
    let due = dead.find(|&dead| budget.map(MIB) && budget.is_scan_due(dead, 0, false));
    assert!(due.unwrap() <= 13 << 30);
}
