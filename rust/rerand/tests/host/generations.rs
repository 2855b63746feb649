// SPDX-License-Identifier: GPL-2.0

//! When an alias comes and when it goes.

use ironheap_rerand::plan::RunFlags;

use crate::machine::{base_of, generation_of, module, start, MS};

#[test]
fn a_move_unmaps_the_old_alias_on_every_cpu_and_changes_the_key() {
    let (host, mut mover) = start(4, 31, false);
    let code = module(1, 3, RunFlags::MOVES);
    mover.add(code).unwrap();
    let old = base_of(&code);
    assert!(host.runs(&code, old));
    let old_key = host.key(&code, old);

    mover.move_all();
    assert!(host.runs(&code, base_of(&code)));
    assert_eq!(host.access(old), None);
    assert_ne!(host.key(&code, base_of(&code)), old_key);
    assert_eq!(host.flushes.get(), 1);
}

#[test]
fn an_encrypted_kernel_address_is_never_canonical() {
    let (host, mut mover) = start(4, 31, false);
    let code = module(1, 1, RunFlags::MOVES);
    mover.add(code).unwrap();
    for _ in 0..100 {
        mover.move_all();
        let base = base_of(&code);
        assert_eq!((base.0 as u64 ^ host.key(&code, base)) >> 62, 0b01);
    }
}

#[test]
fn a_sleeper_pins_only_its_own_generation_and_may_leave_on_another_cpu() {
    let (host, mut mover) = start(4, 31, false);
    let code = module(1, 2, RunFlags::MOVES);
    mover.add(code).unwrap();
    let sleeper = host.enter(&code, 0);
    let (pinned, key) = (sleeper.base, host.key(&code, sleeper.base));
    mover.move_all();
    for _ in 0..5 {
        let passing = base_of(&code);
        host.clock.set(host.clock.get() + MS);
        mover.move_all();
        assert_eq!(host.access(passing), None);
    }
    assert!(host.runs(&code, pinned));
    assert_eq!(host.key(&code, pinned), key);
    let statistics = mover.statistics();
    assert_eq!(
        (statistics.pinned, statistics.oldest_pinned_ns),
        (1, 5 * MS)
    );

    host.leave(sleeper, 1);
    assert_eq!(mover.work(None), None);
    assert_eq!(host.access(pinned), None);
    assert_eq!(mover.statistics().pinned, 0);
}

#[test]
fn a_wrapper_that_starts_over_while_callers_are_counted_hides_no_sleeper() {
    let (host, mut mover) = start(4, 31, false);
    let code = module(1, 1, RunFlags::MOVES);
    mover.add(code).unwrap();
    let (sleeper, stale) = (host.enter(&code, 0), generation_of(&code));
    let start_over = move || host.leave(host.count_entry(stale, 0), 1);
    host.after_sum.set(Some(Box::new(start_over)));
    mover.move_all();
    assert!(host.runs(&code, sleeper.base));
}

#[test]
fn removal_unmaps_even_what_is_pinned_and_leaves_other_modules_alone() {
    let (host, mut mover) = start(4, 31, false);
    let (going, staying) = (module(1, 2, RunFlags::MOVES), module(2, 2, RunFlags::MOVES));
    mover.add(going).unwrap();
    mover.add(staying).unwrap();
    let (dead, sleeper) = (host.enter(&going, 0), host.enter(&staying, 0));
    mover.move_all();
    let last = base_of(&going);
    assert!(host.runs(&going, dead.base) && host.runs(&going, last));

    mover.remove(going.module_id);
    assert_eq!((host.access(dead.base), host.access(last)), (None, None));
    assert!(host.runs(&staying, sleeper.base) && host.runs(&staying, base_of(&staying)));
    let statuses: Vec<_> = mover
        .statuses()
        .map(|it| (it.module_id, it.pinned))
        .collect();
    assert_eq!(statuses, [(staying.module_id, 1)]);

    // The caller that never leaves must not pin whoever gets its record.
    host.leave(sleeper, 0);
    (0..4).for_each(|_| mover.move_all());
    assert_eq!(mover.statistics().pinned, 0);
}

#[test]
fn a_placed_module_stays_and_needs_no_work() {
    let (host, mut mover) = start(4, 31, true);
    let code = module(1, 2, RunFlags::NONE);
    mover.add(code).unwrap();
    let base = base_of(&code);
    assert!(host.take_stack(0).is_none());
    assert_eq!(mover.work(Some(MS)), None);
    mover.move_all();
    assert_eq!(base_of(&code), base);
    assert!(host.runs(&code, base));
}

#[test]
fn moves_follow_the_period_and_polls_back_off() {
    let (host, mut mover) = start(4, 31, false);
    let code = module(1, 1, RunFlags::MOVES);
    mover.add(code).unwrap();
    let period = Some(20 * MS);
    host.clock.set(5 * MS);
    assert_eq!(mover.work(period), Some(15 * MS));
    assert_eq!(mover.statistics().moves, 0);

    let _sleeper = host.enter(&code, 0);
    host.clock.set(20 * MS);
    let pauses = [(); 7].map(|()| {
        let pause = mover.work(period).unwrap();
        host.clock.set(host.clock.get() + pause);
        pause / MS
    });
    assert_eq!(pauses, [1, 1, 2, 4, 8, 4, 20]);
    assert_eq!(mover.statistics().moves, 2);
}

#[test]
fn a_long_sleeper_is_looked_at_every_100_ms_and_not_at_each_move() {
    let (host, mut mover) = start(4, 31, false);
    let code = module(1, 1, RunFlags::MOVES);
    mover.add(code).unwrap();
    let sleeper = host.enter(&code, 0);
    let pinned = sleeper.base;
    mover.move_all();
    host.clock.set(100 * MS);
    assert_eq!(mover.work(None), Some(100 * MS));

    host.leave(sleeper, 0);
    host.clock.set(160 * MS);
    mover.move_all();
    assert!(host.runs(&code, pinned));
    assert_eq!(mover.work(None), Some(40 * MS));
    host.clock.set(200 * MS);
    assert_eq!((mover.work(None), host.access(pinned)), (None, None));
}
