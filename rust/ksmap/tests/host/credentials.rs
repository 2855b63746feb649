// SPDX-License-Identifier: GPL-2.0

//! Counts, bindings and the graveyard.

use crate::store::{Interrupted, NoInterrupts};
use ironheap_base::{Address, PlainStore};
use ironheap_ksmap::{
    Binding, Checked, Count, Graveyard, GroupCount, Miscount, Plot, Role, SpinLock,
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

#[test]
fn only_the_last_put_frees_and_nothing_revives() {
    let count = started();
    assert_eq!(count.start(), Err(Miscount));
    count.get(2).unwrap();
    assert_eq!(count.put(4), Err(Miscount));
    assert_eq!((count.put(1), count.put(2)), (Ok(false), Ok(true)));
    assert!(count.is_dead());
    for refused in [count.get(1), count.bind(1), count.put(0).map(drop)] {
        assert_eq!(refused, Err(Miscount));
    }
}

#[test]
fn a_group_list_can_serve_all_the_credentials_that_the_domain_holds() {
    let credentials = (ironheap_ksmap::MAX_BLOCKS * ironheap_ksmap::BLOCK_BYTES / 64) as u32;
    let count = GroupCount::<PlainStore>::default();
    count.start().unwrap();
    // Each has a reference of Linux's beside its binding.
    count.get(2 * credentials).unwrap();
    assert_eq!(count.bind(credentials), Ok(()));
    assert_eq!(count.put(credentials + 2), Err(Miscount));
    assert_eq!(count.put(credentials + 1), Ok(false));
    assert_eq!(count.put(1), Err(Miscount));
}

#[test]
fn a_binding_cannot_be_put() {
    let count = started();
    assert_eq!(count.bind(2), Err(Miscount));
    count.get(1).unwrap();
    count.bind_unsealed(2).unwrap();
    assert_eq!(count.put(1), Err(Miscount));
    count.unbind().unwrap();
    assert_eq!((count.put(2), count.put(1)), (Err(Miscount), Ok(false)));
    count.unbind().unwrap();
    assert_eq!(count.unbind(), Err(Miscount));
    assert_eq!(count.put(1), Ok(true));
}

#[test]
fn what_a_task_has_had_stays_sealed() {
    let count = started();
    assert!(!count.is_sealed());
    count.bind(1).and_then(|()| count.unbind()).unwrap();
    assert!(count.is_sealed());
    assert_eq!(count.bind_unsealed(1), Err(Miscount));
    assert_eq!(count.bind(1), Ok(()));
}

#[test]
fn a_count_does_not_wrap_into_its_bindings() {
    let count = started();
    assert_eq!(
        (0..100).take_while(|_| count.get(u32::MAX).is_ok()).count(),
        64
    );
    assert_eq!(count.unbind(), Err(Miscount));
}

#[test]
fn a_replaced_pointer_is_found_once_and_put_right() {
    let (binding, pointer) = (
        Binding::<PlainStore>::new(TASK, OLD),
        AtomicUsize::new(NEW.0),
    );
    for forged in [Some(NEW), None] {
        let trusted = OLD;
        assert_eq!(
            binding.check(Role::Objective, &pointer),
            Checked { trusted, forged }
        );
    }
}

#[test]
fn going_back_to_earlier_credentials_is_a_forgery() {
    let (binding, pointer) = (
        Binding::<PlainStore>::new(TASK, OLD),
        AtomicUsize::new(OLD.0),
    );
    assert_eq!(binding.replace(Role::Subjective, &pointer, NEW), OLD);
    pointer.store(OLD.0, Relaxed);
    assert_eq!(binding.check(Role::Subjective, &pointer).forged, Some(OLD));
    assert_eq!(binding.get(Role::Objective), OLD);
}

#[test]
fn a_reader_that_interrupts_a_change_raises_no_alarm() {
    let interrupted = (0..).take_while(|&nth| {
        let task = Rc::new((
            Binding::<Interrupted>::new(TASK, OLD),
            AtomicUsize::new(OLD.0),
        ));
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
    let (binding, pointer) = (
        Binding::<PlainStore>::new(TASK, OLD),
        AtomicUsize::new(OLD.0),
    );
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for step in 1..300_000 {
                binding.replace(Role::Objective, &pointer, OLD.plus(step));
            }
        });
        while !writer.is_finished() {
            assert_eq!(binding.check(Role::Objective, &pointer).forged, None);
        }
    });
}

type Yard = Graveyard<PlainStore, SpinLock<PlainStore, NoInterrupts>>;

#[test]
fn what_is_buried_during_a_grace_period_waits_for_the_next() {
    let (yard, plots) = (Yard::default(), [(); 3].map(|()| Plot::default()));
    let places = plots.each_ref().map(NonNull::from);
    // SAFETY: Each plot is buried once, and outlives the graveyard's use.
    let starts = places.map(|plot| unsafe { yard.bury(plot) });
    assert_eq!(starts, [true, false, false]);
    for (expected, more) in [(vec![places[0]], true), (vec![places[2], places[1]], false)] {
        let mut released = Vec::new();
        assert_eq!(yard.exhume(|plot| released.push(plot)), more);
        assert_eq!(released, expected);
    }
}

#[test]
fn each_of_many_threads_objects_is_released_once() {
    let (yard, released) = (Yard::default(), Mutex::new(Vec::new()));
    let plots: Vec<Plot<PlainStore>> = (0..20_000).map(|_| Plot::default()).collect();
    let release = |plot: NonNull<_>| released.lock().unwrap().push(plot.as_ptr() as usize);
    std::thread::scope(|scope| {
        for part in plots.chunks(5000) {
            let yard = &yard;
            scope.spawn(move || {
                // SAFETY: Each plot is buried once, and outlives the graveyard's use.
                let started = part
                    .iter()
                    .filter(|&plot| unsafe { yard.bury(plot.into()) });
                started.for_each(|_| while yard.exhume(release) {});
            });
        }
    });
    let mut released = released.into_inner().unwrap();
    released.sort_unstable();
    assert!((released.into_iter()).eq(plots.iter().map(|plot| std::ptr::from_ref(plot) as usize)));
}
