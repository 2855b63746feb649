// SPDX-License-Identifier: GPL-2.0

//! How much memory may wait.

use crate::machine::{GIB, KIB, MIB, TIB};
use ironheap_temporal::{Budget, Memory};

fn idle(usable: usize, slabs: usize) -> Memory {
    Memory {
        usable,
        available: usable - slabs,
        slabs,
    }
}

#[test]
fn the_quarantines_follow_the_memory_or_the_user_within_bounds() {
    for (usable, chosen, limit) in [
        (GIB, None, 2 * MIB),
        (4 * TIB, None, 8 * GIB),
        (MIB, None, 64 * KIB),
        (GIB, Some(MIB), MIB),
        (GIB, Some(1), 64 * KIB),
        (GIB, Some(usize::MAX), GIB / 4),
    ] {
        let budget = Budget::new(idle(usable, 0), 0, 0, chosen);
        assert_eq!(budget.quarantine, limit, "{usable} {chosen:?}");
    }
}

#[test]
fn dead_slots_and_histories_get_a_share_of_the_memory_and_of_the_live_slabs() {
    let budget = Budget::new(idle(GIB, 128 * MIB), 0, 0, None);
    assert_eq!((budget.dead, budget.histories), (36 * MIB, 6 * MIB));
    let least = Budget::new(idle(MIB, 0), 0, 0, None);
    assert_eq!((least.dead, least.histories), (512 * KIB, 512 * KIB));
}

#[test]
fn what_waits_does_not_raise_its_own_limit() {
    let limit = |waiting| Budget::new(idle(GIB, 128 * MIB + waiting), waiting, 0, None);
    assert_eq!(limit(100 * MIB), limit(0));
}

#[test]
fn holes_beyond_half_of_the_budget_come_out_of_it_but_leave_a_quarter() {
    let dead = |holes| Budget::new(idle(GIB, 128 * MIB + holes), 0, holes, None).dead;
    assert_eq!([18, 28, 200].map(|it| dead(it * MIB) / MIB), [36, 26, 9]);
}

#[test]
fn a_lack_of_memory_lowers_it_to_an_eighth() {
    let dead = |available| {
        let memory = Memory {
            available,
            ..idle(GIB, 128 * MIB)
        };
        Budget::new(memory, 0, 0, None).dead
    };
    assert_eq!(
        [72, 40, 0].map(|it| dead(it * MIB)),
        [36 * MIB, 20 * MIB, 36 * MIB / 8]
    );
}

#[test]
fn all_that_may_wait_is_half_of_the_live_slabs_and_a_64th_of_the_memory() {
    for usable in [GIB, 256 * GIB, 4 * TIB] {
        for live in [0, usable / 1024, usable / 16, usable / 2] {
            let budget = Budget::new(idle(usable, live), 0, 0, None);
            // With the spares, and what fills up during a rotation.
            let quarantined = budget.quarantine * 5 / 2;
            // With a quarter more before allocations are held back, and a half in holes.
            let dead = budget.dead * 7 / 4;
            assert!(quarantined + dead + budget.histories <= live / 2 + usable / 64);
            // A scan reads the slabs and the `struct page`s.
            assert!(live + usable / 64 <= 4 * budget.dead);
        }
    }
}
