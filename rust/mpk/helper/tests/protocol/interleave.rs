// SPDX-License-Identifier: GPL-2.0

//! Runs a test once for each way in which one CPU's steps can fall among another's.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

/// What a CPU does without a pause, if it is the one that interrupts.
pub struct Step {
    takes_spinlock: bool,
    run: Box<dyn FnOnce()>,
}

pub fn step(run: impl FnOnce() + 'static) -> Step {
    Step {
        takes_spinlock: false,
        run: Box::new(run),
    }
}

/// A step that has to wait while the other CPU holds a spinlock.
pub fn locking_step(run: impl FnOnce() + 'static) -> Step {
    Step {
        takes_spinlock: true,
        ..step(run)
    }
}

/// In the order in which they are taken.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Lock {
    Attach,
    TaskList,
    Process,
}

thread_local! {
    /// The choices of this run, and how many of them it has made.
    static CHOICES: RefCell<Vec<bool>> = const { RefCell::new(Vec::new()) };
    static MADE: Cell<usize> = const { Cell::new(0) };
    /// The other CPU's steps.
    static PENDING: RefCell<VecDeque<Step>> = const { RefCell::new(VecDeque::new()) };
    /// This CPU's locks.
    static HELD: RefCell<Vec<Lock>> = const { RefCell::new(Vec::new()) };
}

/// Runs `test` for each sequence of answers from `choose`.
pub fn explore(test: impl Fn()) {
    loop {
        MADE.set(0);
        test();
        let mut choices = CHOICES.take();
        let Some(last) = choices.iter().rposition(|&choice| !choice) else {
            return;
        };
        choices.truncate(last);
        choices.push(true);
        CHOICES.set(choices);
    }
}

pub fn choose() -> bool {
    let place = MADE.replace(MADE.get() + 1);
    CHOICES.with_borrow_mut(|choices| {
        choices.resize(choices.len().max(place + 1), false);
        choices[place]
    })
}

/// Lets the other CPU take any number of steps.
pub fn pause() {
    let (mut pending, held) = (PENDING.take(), HELD.take());
    let spinning = held.iter().any(|&lock| lock != Lock::Attach);
    while (pending.front()).is_some_and(|next| !(next.takes_spinlock && spinning) && choose()) {
        (pending.pop_front().unwrap().run)();
    }
    PENDING.set(pending);
    HELD.set(held);
}

pub fn without_pauses(run: impl FnOnce()) {
    let pending = PENDING.take();
    run();
    PENDING.set(pending);
}

/// Runs the steps of two CPUs. Either can be the one that pauses.
pub fn race(one: Vec<Step>, other: Vec<Step>) {
    let (pausing, interrupting) = if choose() { (one, other) } else { (other, one) };
    PENDING.set(interrupting.into());
    for step in pausing {
        pause();
        (step.run)();
    }
    PENDING.take().into_iter().for_each(|step| (step.run)());
}

pub struct Guard(Lock);

pub fn lock(lock: Lock) -> Guard {
    pause();
    HELD.with_borrow_mut(|held| {
        assert!(held.last() < Some(&lock), "{lock:?} under {held:?}");
        held.push(lock);
    });
    Guard(lock)
}

impl Drop for Guard {
    fn drop(&mut self) {
        HELD.with_borrow_mut(|held| held.retain(|&lock| lock != self.0));
    }
}

pub fn held_locks() -> Vec<Lock> {
    HELD.with_borrow(Vec::clone)
}
