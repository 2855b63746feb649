// SPDX-License-Identifier: GPL-2.0

//! Counts, authors, a task's credentials, and the wait for RCU.

use crate::store::{Interrupted, NoInterrupts};
use ironheap_base::{Address, PlainStore, WritesAnywhere};
use ironheap_ksmap::{
    Author, Checked, Count, ForStore, GroupCount, Miscount, RcuQueue, Role, TaskCreds, Unlinked,
};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Mutex;

const TASK: Address = Address(0x1000);
const OLD: Address = Address(0x2000);
const NEW: Address = Address(0x3000);

fn started() -> Count<PlainStore> {
    let count = Count::default();
    count.start().unwrap();
    count
}

fn with_old_creds<S: WritesAnywhere>() -> TaskCreds<S> {
    let creds = TaskCreds::default();
    creds.assign(TASK, OLD);
    creds
}

#[test]
fn only_the_last_put_frees_and_a_dead_count_stays_dead() {
    let count = started();
    assert_eq!(count.start(), Err(Miscount));
    count.get(2).unwrap();
    assert_eq!(count.put(4), Err(Miscount));
    assert_eq!((count.put(1), count.put(2)), (Ok(false), Ok(true)));
    assert!(count.is_dead());
    for refused in [count.get(1), count.hold(1), count.put(0).map(drop)] {
        assert_eq!(refused, Err(Miscount));
    }
}

#[test]
fn a_group_list_can_serve_all_the_credentials_that_fit_in_protected_memory() {
    let credentials = (ironheap_ksmap::MAX_BLOCKS * ironheap_ksmap::BLOCK_BYTES / 64) as u32;
    let count = GroupCount::<PlainStore>::default();
    count.start().unwrap();
    // Each has a reference of Linux's beside the one that it holds.
    count.get(2 * credentials).unwrap();
    assert_eq!(count.hold(credentials), Ok(()));
    assert_eq!(count.put(credentials + 2), Err(Miscount));
    assert_eq!(count.put(credentials + 1), Ok(false));
    assert_eq!(count.put(1), Err(Miscount));
}

#[test]
fn a_held_reference_cannot_be_put() {
    let count = started();
    assert_eq!(count.hold(2), Err(Miscount));
    count.get(1).unwrap();
    count.hold_unsealed(2).unwrap();
    assert_eq!(count.put(1), Err(Miscount));
    count.unhold().unwrap();
    assert_eq!((count.put(2), count.put(1)), (Err(Miscount), Ok(false)));
    count.unhold().unwrap();
    assert_eq!(count.unhold(), Err(Miscount));
    assert_eq!(count.put(1), Ok(true));
}

#[test]
fn what_a_task_has_had_stays_sealed() {
    let count = started();
    assert!(!count.is_sealed());
    count.hold(1).and_then(|()| count.unhold()).unwrap();
    assert!(count.is_sealed());
    assert_eq!(count.hold_unsealed(1), Err(Miscount));
    assert_eq!(count.hold(1), Ok(()));
}

#[test]
fn a_count_does_not_wrap_into_its_held_references() {
    let count = started();
    assert_eq!(
        (0..100).take_while(|_| count.get(u32::MAX).is_ok()).count(),
        64
    );
    assert_eq!(count.unhold(), Err(Miscount));
}

#[test]
fn a_replaced_pointer_is_found_once_and_put_right() {
    let (creds, pointer) = (with_old_creds::<PlainStore>(), AtomicUsize::new(NEW.0));
    for forged in [Some(NEW), None] {
        let trusted = OLD;
        assert_eq!(
            creds.check(Role::Objective, &pointer),
            Checked { trusted, forged }
        );
    }
}

#[test]
fn going_back_to_earlier_credentials_is_a_forgery() {
    let (creds, pointer) = (with_old_creds::<PlainStore>(), AtomicUsize::new(OLD.0));
    assert_eq!(creds.replace(Role::Subjective, &pointer, NEW), OLD);
    pointer.store(OLD.0, Relaxed);
    assert_eq!(creds.check(Role::Subjective, &pointer).forged, Some(OLD));
    assert_eq!(creds.get(Role::Objective), OLD);
}

#[test]
fn a_reader_that_interrupts_a_change_raises_no_alarm() {
    let interrupted = (0..).take_while(|&nth| {
        let task = Rc::new((with_old_creds::<Interrupted>(), AtomicUsize::new(OLD.0)));
        let seen = task.clone();
        let reader = move || {
            let checked = seen.0.check(Role::Subjective, &seen.1);
            assert!(checked.forged.is_none() && [OLD, NEW].contains(&checked.trusted));
        };
        Interrupted::at(nth, reader, || {
            task.0.replace(Role::Subjective, &task.1, NEW);
        })
    });
    assert_eq!(interrupted.count(), 3);
}

#[test]
fn nor_does_one_on_another_cpu() {
    let (creds, pointer) = (with_old_creds::<PlainStore>(), AtomicUsize::new(OLD.0));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for step in 1..300_000 {
                creds.replace(Role::Objective, &pointer, OLD.plus(step));
            }
        });
        while !writer.is_finished() {
            assert_eq!(creds.check(Role::Objective, &pointer).forged, None);
        }
    });
}

#[test]
fn only_the_author_hands_over_and_only_one_task_takes_over() {
    let author = Author::<PlainStore>::default();
    author.set(1);
    assert!(!author.take_over(2) && !author.hand_over(2) && !author.is(2));
    assert!(author.hand_over(1) && author.is(1));
    assert!(author.take_over(2) && !author.take_over(3));
    assert!(author.is(2) && !author.is(1));
}

type Queue = RcuQueue<PlainStore, NoInterrupts>;

/// An object that is only its link.
fn new_object() -> (Unlinked<PlainStore>, Address) {
    let link = NonNull::from(Box::leak(Box::new(0usize)));
    // SAFETY: The word is leaked, and only its address is used.
    let object = unsafe { Unlinked::new(link.cast()) };
    (object, Address(link.as_ptr() as usize))
}

#[test]
fn what_is_queued_during_a_grace_period_waits_for_the_next() {
    let queue = Queue::new(&ForStore::default());
    let objects = [(); 3].map(|()| new_object());
    let places = objects.each_ref().map(|&(_, place)| place);
    let starts = objects.map(|(object, _)| queue.push(object));
    assert_eq!(starts, [true, false, false]);
    for (expected, more) in [(vec![places[0]], true), (vec![places[2], places[1]], false)] {
        let mut released = Vec::new();
        let release = |object: Unlinked<_>| released.push(object.into_address());
        assert_eq!(queue.grace_period_ended(release), more);
        assert_eq!(released, expected);
    }
}

#[test]
fn each_of_many_threads_objects_is_released_once() {
    let queue = Queue::new(&ForStore::default());
    let (queued, released) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    let release = |object: Unlinked<_>| released.lock().unwrap().push(object.into_address());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let (objects, places): (Vec<_>, Vec<_>) = (0..5000).map(|_| new_object()).unzip();
                for object in objects {
                    if queue.push(object) {
                        while queue.grace_period_ended(release) {}
                    }
                }
                queued.lock().unwrap().extend(places);
            });
        }
    });
    let [queued, released] = [queued, released].map(|places| {
        let mut places = places.into_inner().unwrap();
        places.sort_unstable();
        places
    });
    assert!(queued.len() == 20_000 && released == queued);
}
