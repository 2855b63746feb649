// SPDX-License-Identifier: GPL-2.0

//! Who grows a pool, and when.

use crate::store::{NoInterrupts, Unmapped, NOWHERE};
use ironheap_base::PAGE_SIZE;
use ironheap_ksmap::{ForStore, Growth, Mode, Pool, Urgency, Wait, BLOCK_BYTES, BLOCK_ORDER};
use std::cell::{Cell, RefCell};

#[derive(Debug, PartialEq)]
enum Event {
    Grow(Urgency),
    Wake,
    Resched,
}

use Event::{Grow, Resched, Wake};

struct Machine {
    pool: Pool<Unmapped, NoInterrupts>,
    /// How many attempts to grow fail before one succeeds.
    failures: Cell<usize>,
    events: RefCell<Vec<Event>>,
}

impl Growth for Machine {
    fn grow(&self, urgency: Urgency) -> bool {
        self.events.borrow_mut().push(Grow(urgency));
        let failures = self.failures.get();
        self.failures.set(failures.saturating_sub(1));
        let place = self.pool.next_block().unwrap();
        failures == 0 && self.pool.add_block(place, || Unmapped::block_at(place))
    }

    fn wake_worker(&self) {
        self.events.borrow_mut().push(Wake);
    }

    fn cond_resched(&self) {
        self.events.borrow_mut().push(Resched);
    }
}

impl Machine {
    fn new(mode: Mode) -> Self {
        Unmapped::reset();
        Self {
            pool: Pool::new(NOWHERE, mode, &ForStore::default()),
            failures: Cell::new(0),
            events: RefCell::default(),
        }
    }

    /// With exactly its reserve free.
    fn at_its_reserve(mode: Mode) -> Self {
        let machine = Self::new(mode);
        assert!(machine.pool.top_up(&machine));
        machine.events.take();
        while machine.pool.free_bytes() > mode.reserve_bytes() {
            assert_eq!(machine.take(0, Wait::Never), (true, vec![]));
        }
        machine
    }

    fn take(&self, order: u8, wait: Wait) -> (bool, Vec<Event>) {
        let taken = self.pool.take(order, wait, self);
        (taken.is_some(), self.events.take())
    }
}

#[test]
fn a_caller_that_cannot_sleep_gets_the_reserve_and_wakes_the_worker() {
    for (mode, reserve) in [(Mode::Cred, 512 << 10), (Mode::All, 1 << 20)] {
        let machine = Machine::at_its_reserve(mode);
        for _ in 0..reserve / PAGE_SIZE {
            assert_eq!(machine.take(0, Wait::Never), (true, vec![Wake]));
        }
        assert_eq!(machine.take(0, Wait::Never), (false, vec![Wake]));
        assert!(machine.pool.top_up(&machine));
        assert_eq!(machine.pool.bytes(), 2 * BLOCK_BYTES);
    }
}

#[test]
fn one_that_can_makes_up_the_reserve_but_does_not_fail_for_that() {
    let machine = Machine::at_its_reserve(Mode::Cred);
    machine.failures.set(1);
    let optional = || Grow(Urgency::Optional);
    assert_eq!(
        machine.take(0, Wait::Forever),
        (true, vec![optional(), Wake])
    );
    assert_eq!(machine.take(0, Wait::Bounded), (true, vec![optional()]));
    assert_eq!(machine.take(0, Wait::Bounded), (true, vec![]));
}

#[test]
fn without_memory_only_one_that_must_not_fail_tries_again() {
    let machine = Machine::new(Mode::Cred);
    machine.failures.set(3);
    let needed = || Grow(Urgency::Needed);
    assert_eq!(
        machine.take(0, Wait::Bounded),
        (false, vec![Wake, needed()])
    );
    assert!(!machine.pool.top_up(&machine));
    machine.events.take();
    let events = vec![Wake, needed(), Resched, Wake, needed()];
    assert_eq!(machine.take(0, Wait::Forever), (true, events));
    assert_eq!(machine.take(BLOCK_ORDER, Wait::Forever), (false, vec![]));
}

#[test]
fn a_reserve_of_single_pages_is_too_little() {
    let machine = Machine::new(Mode::Cred);
    assert!(machine.pool.top_up(&machine));
    let pages: Vec<_> =
        std::iter::from_fn(|| machine.pool.take(0, Wait::Never, &machine)).collect();
    for &page in pages.iter().step_by(2) {
        machine.pool.give_back(page, 0).unwrap();
    }
    machine.events.take();
    assert_eq!(machine.take(0, Wait::Never), (true, vec![Wake]));
    assert!(machine.pool.free_bytes() > Mode::Cred.reserve_bytes());
}

#[test]
fn the_loser_of_a_race_to_grow_maps_nothing() {
    let machine = Machine::new(Mode::Cred);
    let place = machine.pool.next_block().unwrap();
    assert!(machine.grow(Urgency::Needed));
    assert!(!machine.pool.add_block(place, || unreachable!()));
}
