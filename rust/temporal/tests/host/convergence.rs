// SPDX-License-Identifier: GPL-2.0

//! How a scan catches up with the writes.

use crate::machine::{GIB, MIB};
use ironheap_temporal::{Convergence, Next, Zeal};
use std::iter::successors;

const CPUS: usize = 8;
const MILLISECOND: u64 = 1_000_000;

fn zeal(level: usize) -> Zeal {
    (0..level).fold(Zeal::default(), |zeal, _| zeal.raised())
}

/// What follows the last of `rounds`, with the zeal then.
fn after(convergence: &mut Convergence, rounds: &[usize]) -> (Next, Zeal) {
    let mut zeal = Zeal::default();
    let all = (rounds.iter()).map(|&work| convergence.after_round(work, true, CPUS, &mut zeal));
    (*Vec::from_iter(all).last().unwrap(), zeal)
}

fn outcome(rounds: &[usize]) -> (Next, Zeal) {
    after(&mut Convergence::default(), rounds)
}

#[test]
fn more_zeal_takes_more_of_the_machine() {
    let crews = |cpus| [0, 1, 2, 3, 4].map(|level| zeal(level).crew(cpus).size);
    assert_eq!(crews(128), [8, 32, 64, 128, 128]);
    assert_eq!((crews(2), crews(1)), ([2; 5], [1; 5]));
    assert!(!zeal(3).crew(CPUS).is_urgent && Zeal::MOST.crew(CPUS).is_urgent);
    assert_eq!((zeal(4), zeal(9)), (Zeal::MOST, Zeal::MOST));
    assert!(zeal(0).help_ratio() == 0 && zeal(1).help_ratio() < zeal(3).help_ratio());
}

#[test]
fn the_first_round_says_nothing_about_the_writes() {
    assert_eq!(outcome(&[0]), (Next::Round, zeal(0)));
}

#[test]
fn the_pause_comes_when_each_cpu_has_little_to_read() {
    let fitting = CPUS * MIB;
    assert_eq!(outcome(&[GIB, fitting + 1]), (Next::Round, zeal(0)));
    assert_eq!(
        outcome(&[GIB, fitting]),
        (Next::Pause(MILLISECOND), zeal(0))
    );
}

#[test]
fn only_a_typical_round_that_does_not_halve_the_work_raises_the_zeal() {
    assert_eq!(outcome(&[GIB, GIB / 2, GIB / 4]).1, zeal(0));
    assert_eq!(outcome(&[GIB, GIB / 2 + 1, GIB / 2]).1, zeal(2));
    let (mut convergence, mut kept) = (Convergence::default(), zeal(0));
    for _ in 0..3 {
        convergence.after_round(GIB, false, CPUS, &mut kept);
    }
    assert_eq!(kept, zeal(0));
}

#[test]
fn the_last_rounds_are_urgent() {
    let is_urgent = |work| {
        let mut convergence = Convergence::default();
        after(&mut convergence, &[GIB, work]);
        convergence.crew(zeal(0), CPUS).is_urgent
    };
    assert!(is_urgent(100 * MIB) && !is_urgent(200 * MIB));
}

#[test]
fn against_writes_that_it_cannot_outrun_the_pause_grows_only_after_many_failures() {
    let (mut convergence, mut zeal) = (Convergence::default(), zeal(0));
    let mut pauses = Vec::new();
    for _ in 0..21 {
        if let Next::Pause(time) = convergence.after_round(GIB, true, CPUS, &mut zeal) {
            assert_eq!(zeal, Zeal::MOST);
            pauses.push(time / MILLISECOND);
            convergence.after_failed_pause();
        }
    }
    assert_eq!(pauses, [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 4, 4, 8, 8]);
}

#[test]
fn a_crowded_pause_raises_the_zeal_before_it_counts_as_a_failure() {
    let pause_after = |failures, zeal: Zeal| {
        let mut convergence = Convergence::default();
        (0..failures)
            .for_each(|_| assert_eq!(convergence.after_crowded_pause(zeal), zeal.raised()));
        after(&mut convergence, &[GIB, 0]).0
    };
    assert_eq!(pause_after(10, zeal(3)), Next::Pause(MILLISECOND));
    assert_eq!(pause_after(10, Zeal::MOST), Next::Pause(2 * MILLISECOND));
}

#[test]
fn the_next_scan_starts_with_the_zeal_that_avoids_much_rereading() {
    let next = |reread, first, last| {
        let mut convergence = Convergence::default();
        after(&mut convergence, &[GIB, reread]);
        convergence.next_zeal(first, last)
    };
    assert_eq!(next(GIB, zeal(0), zeal(0)), zeal(1));
    assert_eq!(next(GIB, zeal(0), Zeal::MOST), zeal(3));
    assert_eq!(next(GIB / 8, zeal(2), zeal(3)), zeal(2));
    let calming = successors(Some(zeal(3)), |&it| Some(next(MIB, it, it)));
    assert!(calming.take(5).eq([3, 2, 1, 0, 0].map(zeal)));
}
