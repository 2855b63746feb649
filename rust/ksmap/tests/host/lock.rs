// SPDX-License-Identifier: GPL-2.0

//! The ticket lock, between threads.

use crate::store::NoInterrupts;
use ironheap_base::{Locked, PlainStore, Store, Word, WritesAnywhere};
use ironheap_ksmap::SpinLock;
use std::cell::RefCell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering, Ordering::Relaxed};
use std::sync::mpsc::{channel, Receiver, Sender};
use std::sync::Mutex;
use std::thread;

thread_local! {
    static LISTENER: RefCell<Option<Sender<()>>> = const { RefCell::new(None) };
}

/// A plain store that tells its thread's listener of each write, once that is done.
struct Heard;

impl Heard {
    fn tell() {
        LISTENER.with_borrow(|listener| listener.as_ref().map(|it| it.send(())));
    }
}

// SAFETY: Each method is the plain store's.
unsafe impl Store for Heard {
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        W::store(cell, value, order);
        Self::tell()
    }

    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        let is_swapped = W::compare_and_swap(cell, old, new);
        Self::tell();
        is_swapped
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        // SAFETY: Both stores have the same memory, and so the same conditions.
        unsafe { PlainStore::initialize(place, value) }
    }
}

// SAFETY: It writes as ordinary code does.
unsafe impl WritesAnywhere for Heard {}

type Lock<T> = Locked<T, SpinLock<Heard, NoInterrupts>>;

#[test]
fn waiters_are_served_in_order_and_write_only_twice_even_as_the_tickets_wrap() {
    const WAITERS: usize = 5;
    let lock = &Lock::new(Mutex::new(Vec::new()));
    (0..u16::MAX - 2).for_each(|_| drop(lock.lock()));

    let writes: Vec<Receiver<()>> = thread::scope(|scope| {
        let held = lock.lock();
        let line_up = |waiter| {
            let (listener, writes) = channel();
            scope.spawn(move || {
                LISTENER.set(Some(listener));
                lock.lock().lock().unwrap().push(waiter);
            });
            // It has its ticket.
            writes.recv().unwrap();
            writes
        };
        let writes = (0..WAITERS).map(line_up).collect();
        assert_eq!(*held.lock().unwrap(), []);
        // The holder's CPU has the line, and would win an unfair lock again.
        drop(held);
        lock.lock().lock().unwrap().push(WAITERS);
        writes
    });
    assert_eq!(*lock.lock().lock().unwrap(), Vec::from_iter(0..=WAITERS));
    assert!(writes.iter().all(|rest| rest.try_iter().count() == 1));
}

#[test]
fn no_two_hold_it_at_once() {
    // Few, as each turn may have to wait for a thread that the host has preempted.
    const THREADS: usize = 3;
    const TURNS: usize = 100;
    let lock = Lock::new(AtomicUsize::new(0));
    let count = || {
        for _ in 0..TURNS {
            let held = lock.lock();
            let before = held.load(Relaxed);
            thread::sleep(std::time::Duration::from_micros(20));
            held.store(before + 1, Relaxed);
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(count))));
    assert_eq!(lock.lock().load(Relaxed), THREADS * TURNS);
}
