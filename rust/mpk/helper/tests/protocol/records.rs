// SPDX-License-Identifier: GPL-2.0

//! Each thread of an attached process has one record, and nothing outlives the last.

use crate::interleave::{explore, locking_step, race, step};
use crate::kernel::{Task, OPEN, READ_ONLY};
use ironheap_mpk::{Error, Request};
use std::ops::Range;

/// How many processes and records there are.
fn allocated(task: &Task) -> (usize, usize) {
    (task.mm.processes.get(), task.mm.records.get())
}

#[test]
fn an_address_space_attaches_once() {
    let first = Task::first();
    let thread = first.spawn(true);
    first.attach().unwrap();
    let sharer = first.spawn(false);
    for task in [first, thread, sharer] {
        assert_eq!(task.attach(), Err(Error::AlreadyAttached));
    }
    assert!(sharer.record.get().is_none());
    assert_eq!(allocated(first), (1, 2));
}

#[test]
fn a_request_names_whole_keys_of_the_callers_and_a_range() {
    let task = Task::first();
    let request = |keys, restart| Request {
        keys,
        restart,
        rights: 0,
    };
    let backwards = Range { start: 2, end: 1 };
    for (keys, restart) in [(3, 0..0), (1 << 2, 0..0), (3 << 16, 0..0), (0, backwards)] {
        let result = task.attach_with(request(keys, restart));
        assert_eq!(result, Err(Error::Invalid));
    }
    task.attach_with(request(3 << 2, 0..0)).unwrap();
    assert_eq!(task.spawn(true).rights(1), OPEN);
}

#[test]
fn without_memory_for_every_thread_nothing_is_attached() {
    let first = Task::first();
    first.spawn(true);
    first.spawn(true);
    for limit in 0..3 {
        first.mm.record_limit.set(Some(limit));
        assert_eq!(first.attach(), Err(Error::OutOfMemory));
        assert_eq!(allocated(first), (0, 0));
    }
    first.mm.record_limit.set(Some(3));
    first.attach().unwrap();
    first.spawn(true);
    assert_eq!(allocated(first), (1, 4));
}

#[test]
fn threads_that_are_created_during_attach_get_one_record_each() {
    explore(|| {
        let first = Task::first();
        let creator = first.spawn(true);
        let children = [creator.copy(true), creator.copy(true)];
        let steps = children.into_iter().flat_map(|child| {
            [
                locking_step(move || child.list()),
                locking_step(move || creator.forked(child)),
            ]
        });
        let attach = locking_step(|| first.attach().unwrap());
        race(vec![attach], steps.collect());
        assert_eq!(allocated(first), (1, 4));

        first.set_key(1, READ_ONLY, 0).unwrap();
        for child in children {
            child.switch_in();
            assert_eq!(child.rights(1), READ_ONLY);
        }
    });
}

#[test]
fn a_thread_that_is_released_during_attach_leaves_no_record() {
    explore(|| {
        let first = Task::first();
        let other = first.spawn(true);
        other.exit();
        let attach = locking_step(|| first.attach().unwrap());
        race(vec![attach], vec![locking_step(|| other.release())]);
        assert_eq!(allocated(first), (1, 1));
    });
}

#[test]
fn a_thread_may_exit_during_a_change() {
    explore(|| {
        let first = Task::first();
        let other = first.spawn(true);
        first.attach().unwrap();
        race(
            vec![locking_step(|| first.set_key(1, OPEN, 0).unwrap())],
            vec![step(|| other.exit()), locking_step(|| other.release())],
        );
        assert_eq!(allocated(first), (1, 1));
    });
}

#[test]
fn of_two_threads_that_are_released_together_one_frees_the_process() {
    explore(|| {
        let first = Task::first();
        let other = first.spawn(true);
        first.attach().unwrap();
        let leave =
            |task: &'static Task| vec![step(|| task.exit()), locking_step(|| task.release())];
        race(leave(first), leave(other));
        assert_eq!(allocated(first), (0, 0));
    });
}

#[test]
fn exec_cancels_the_work_and_the_new_program_can_attach() {
    let first = Task::first();
    let other = first.spawn(true);
    first.attach().unwrap();
    other.set_key(1, OPEN, 0).unwrap();
    other.exit();
    other.release();
    assert!(first.work_queued.get());

    first.detach();
    assert!(!first.work_queued.get());
    assert_eq!(allocated(first), (0, 0));
    first.attach().unwrap();
}
