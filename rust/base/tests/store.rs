// SPDX-License-Identifier: GPL-2.0

//! Cells and locks, between real threads.

#![cfg(not(loom))]

use ironheap_base::{Cell, Locked, PlainStore, RawLock};
use std::thread;

const THREADS: usize = 4;
const ROUNDS: usize = 10_000;

fn on_all_threads(work: impl Fn() + Sync) {
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| (0..ROUNDS).for_each(|_| work()));
        }
    });
}

/// Holds its holder's ticket, which unlocking must bring back.
struct TicketedLock {
    holder: Cell<usize, PlainStore>,
    tickets: Cell<usize, PlainStore>,
}

impl Default for TicketedLock {
    fn default() -> Self {
        Self {
            holder: Cell::new(0),
            tickets: Cell::new(0),
        }
    }
}

// SAFETY: One compare-and-swap from zero succeeds until the holder swaps back.
unsafe impl RawLock for TicketedLock {
    type Saved = usize;

    unsafe fn for_store() -> Self {
        Self::default()
    }

    fn lock(&self) -> usize {
        let ticket = self.tickets.get() + 1;
        while !self.holder.compare_and_swap(0, ticket) {
            thread::yield_now();
        }
        self.tickets.set(ticket);
        ticket
    }

    unsafe fn unlock(&self, ticket: usize) {
        assert!(self.holder.compare_and_swap(ticket, 0));
    }
}

#[test]
fn compare_and_swap_writes_only_over_what_it_expects() {
    let cell = Cell::<u16, PlainStore>::new(1);
    assert_eq!((cell.compare_and_swap(2, 3), cell.get()), (false, 1));
    assert_eq!((cell.compare_and_swap(1, 3), cell.get()), (true, 3));
}

#[test]
fn no_update_is_lost() {
    let count = Cell::<usize, PlainStore>::new(0);
    on_all_threads(|| count.update(|count| count + 1));
    assert_eq!(count.get(), THREADS * ROUNDS);
}

#[test]
fn a_guard_holds_its_lock_and_gives_back_what_was_saved() {
    let count = Locked::<_, TicketedLock>::new(Cell::<usize, PlainStore>::new(0));
    on_all_threads(|| {
        let count = count.lock();
        count.set(count.get() + 1);
    });
    assert_eq!(count.lock().get(), THREADS * ROUNDS);
}
