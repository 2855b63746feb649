// SPDX-License-Identifier: GPL-2.0

//! Whatever a thread does during a change, it has the new rights once the change has returned.

use crate::interleave::{choose, explore, lock, locking_step, race, step, Lock, Step};
use crate::kernel::{Task, CLOSED, DEFAULT_PKRU, OPEN, READ_ONLY, RESTART};
use ironheap_mpk::thread::{self, Stamp};
use ironheap_mpk::Error;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

/// It changes to `READ_ONLY`.
const KEY: usize = 3;
/// The process has it closed, and the other thread has opened it for itself.
const OPENED_KEY: usize = 5;
/// The helper has never been told of it.
const FOREIGN_KEY: usize = 7;

/// Two threads, of which one sets `KEY`.
struct Pair {
    caller: &'static Task,
    other: &'static Task,
    changed: Cell<bool>,
    frame: Cell<(u32, Stamp)>,
}

impl Pair {
    fn new() -> &'static Self {
        let caller = Task::first();
        let other = caller.spawn(true);
        caller.attach().unwrap();
        caller.set_key(OPENED_KEY, CLOSED, 0).unwrap();
        other.write_rights(OPENED_KEY, OPEN);
        other.write_rights(FOREIGN_KEY, OPEN);
        let (changed, frame) = Default::default();
        Box::leak(Box::new(Self {
            caller,
            other,
            changed,
            frame,
        }))
    }

    fn change(&self) {
        self.caller.set_key(KEY, READ_ONLY, 0).unwrap();
        self.changed.set(true);
        self.access(self.caller);
        if self.other.in_user_mode.get() {
            self.access(self.other);
        }
    }

    /// The change may be the key's first, or take away rights that an earlier one gave.
    fn change_during(&'static self, steps: Vec<Step>) {
        if choose() {
            self.caller.set_key(KEY, OPEN, 0).unwrap();
        }
        race(vec![locking_step(|| self.change())], steps);
    }

    /// The task touches the key's pages.
    fn access(&self, task: &Task) {
        assert!(!self.changed.get() || task.rights(KEY) == READ_ONLY);
    }

    fn run(&'static self, task: &'static Task) -> Step {
        step(move || {
            task.return_to_user();
            self.access(task);
        })
    }

    /// In Linux's order.
    fn enter_handler(&'static self) -> Vec<Step> {
        let (task, frame) = (self.other, &self.frame);
        vec![
            step(|| {
                task.in_user_mode.set(false);
                frame.set((task.pkru.get(), Stamp::default()));
            }),
            step(|| frame.set((frame.get().0, thread::stamp(task.record())))),
            locking_step(|| {
                let _guard = lock(Lock::Process);
                thread::reset(task.record());
            }),
            step(|| task.pkru.set(DEFAULT_PKRU)),
            self.run(task),
        ]
    }

    fn leave_handler(&'static self) -> Vec<Step> {
        let (task, frame) = (self.other, &self.frame);
        vec![
            locking_step(|| {
                task.in_user_mode.set(false);
                let _guard = lock(Lock::Process);
                thread::catch_up(task.record(), frame.get().1);
            }),
            step(|| task.pkru.set(frame.get().0)),
            self.run(task),
        ]
    }

    fn assert_only_the_key_changed(&self) {
        let rights = [KEY, OPENED_KEY, FOREIGN_KEY].map(|key| self.other.rights(key));
        assert_eq!(rights, [READ_ONLY, OPEN, OPEN]);
    }
}

fn in_turn(steps: Vec<Step>) {
    race(steps, Vec::new());
}

#[test]
fn a_running_thread_has_the_rights_when_the_call_returns() {
    let pair = Pair::new();
    pair.change();
    pair.assert_only_the_key_changed();
}

#[test]
fn a_thread_in_a_system_call_has_them_before_its_work_runs() {
    let pair = Pair::new();
    pair.other.in_user_mode.set(false);
    pair.change();
    assert!(pair.other.work_queued.get());
    pair.assert_only_the_key_changed();
}

#[test]
fn a_sleeping_thread_is_not_interrupted_and_has_them_when_it_wakes() {
    let pair = Pair::new();
    pair.other.sleep();
    pair.caller.mm.interrupts.set(0);
    pair.caller.set_key(KEY, OPEN, 0).unwrap();
    pair.change();
    assert_eq!(pair.caller.mm.interrupts.get(), 0);
    pair.other.switch_in();
    pair.assert_only_the_key_changed();
}

#[test]
fn a_thread_may_sleep_and_wake_during_a_change() {
    explore(|| {
        let pair = Pair::new();
        let wake = || {
            pair.other.switch_in();
            pair.access(pair.other);
        };
        let steps = vec![
            step(|| pair.other.sleep()),
            step(wake),
            step(|| pair.access(pair.other)),
            pair.run(pair.other),
        ];
        pair.change_during(steps);
        pair.assert_only_the_key_changed();
    });
}

#[test]
fn a_thread_may_be_taking_an_earlier_change() {
    explore(|| {
        let pair = Pair::new();
        pair.other.in_user_mode.set(false);
        pair.change_during(vec![pair.run(pair.other)]);
        pair.assert_only_the_key_changed();
    });
}

#[test]
fn the_kernel_may_write_back_an_old_pkru() {
    let pair = Pair::new();
    pair.other.in_user_mode.set(false);
    let old = pair.other.pkru.get();
    pair.change();
    pair.other.pkru.set(old);
    pair.other.return_to_user();
    pair.assert_only_the_key_changed();
}

#[test]
fn a_thread_that_is_being_created_gets_the_change_and_nothing_that_its_creator_opened() {
    explore(|| {
        let pair = Pair::new();
        let child = pair.other.copy(true);
        pair.other.in_user_mode.set(false);
        pair.change_during(vec![
            locking_step(|| child.list()),
            locking_step(|| pair.other.forked(child)),
            step(|| child.switch_in()),
            pair.run(child),
        ]);
        let rights = [KEY, OPENED_KEY, FOREIGN_KEY].map(|key| child.rights(key));
        assert_eq!(rights, [READ_ONLY, CLOSED, OPEN]);
    });
}

#[test]
fn a_handler_gets_a_change_and_its_return_does_not_undo_it() {
    explore(|| {
        let pair = Pair::new();
        pair.change_during(pair.enter_handler());
        let rights = [KEY, OPENED_KEY].map(|key| pair.other.rights(key));
        assert_eq!(rights, [READ_ONLY, CLOSED]);
        in_turn(pair.leave_handler());
        pair.assert_only_the_key_changed();
    });
}

#[test]
fn a_handler_may_return_during_a_change() {
    explore(|| {
        let pair = Pair::new();
        in_turn(pair.enter_handler());
        pair.change_during(pair.leave_handler());
        pair.assert_only_the_key_changed();
    });
}

#[test]
fn a_stamp_that_is_garbage_gives_the_processs_rights_to_its_own_keys_only() {
    for (sequence, stale) in [(0, !0), (u64::MAX, 0)] {
        let pair = Pair::new();
        in_turn(pair.enter_handler());
        pair.change();
        (pair.frame).set((pair.frame.get().0, Stamp { sequence, stale }));
        in_turn(pair.leave_handler());
        let rights = [KEY, OPENED_KEY, FOREIGN_KEY].map(|key| pair.other.rights(key));
        assert_eq!(rights, [READ_ONLY, CLOSED, OPEN]);
    }
}

#[test]
fn only_a_thread_that_is_writing_pkru_starts_again() {
    let (start, end) = (RESTART.start, RESTART.end);
    for (stopped, resumed) in [(start - 1, start - 1), (end - 1, start), (end, end)] {
        let pair = Pair::new();
        pair.other.ip.set(stopped);
        pair.change();
        assert_eq!(pair.other.ip.get(), resumed);
    }
}

#[test]
fn a_change_stores_its_tag_and_a_refused_one_does_nothing() {
    let Pair { caller, other, .. } = Pair::new();
    let before = (caller.pkru.get(), other.pkru.get());
    for (key, rights) in [(0, OPEN), (8, OPEN), (16, OPEN), (!0, OPEN), (KEY, 4)] {
        assert_eq!(caller.set_key(key, rights, 9), Err(Error::Invalid));
    }
    assert_eq!((caller.pkru.get(), other.pkru.get()), before);

    caller.set_key(KEY, OPEN, 42).unwrap();
    for (key, tag) in caller.mm.tags.iter().enumerate() {
        assert_eq!(tag.load(Relaxed), if key == KEY { 42 } else { 0 });
    }
}
