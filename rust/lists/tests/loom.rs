// SPDX-License-Identifier: GPL-2.0

//! A reader under RCU against a writer, under loom:
//!
//! ```sh
//! RUSTFLAGS="--cfg loom" cargo test --release -p ironheap-lists --test loom
//! ```
//!
//! `LOOM_MAX_PREEMPTIONS` deepens the search.

#![cfg(loom)]

#[path = "loom/machine.rs"]
mod machine;

use ironheap_lists::{
    Cursor, End, Link, List, LockedHead, OnlyPool, Pool, RcuHead, RcuSlot, Reservation,
};
use loom::cell::UnsafeCell;
use machine::{rendezvous, Host};
use std::ops::Range;
use std::rc::Rc;

/// The link is first. Its number is written just before it is added, so loom catches a reader that
/// can reach it too early.
#[repr(C)]
struct Entry {
    link: Link,
    number: UnsafeCell<usize>,
}

/// One list, whose entries are always in the order of their numbers.
struct World {
    pool: Pool<Host>,
    head: Link,
    entries: Vec<Entry>,
}

impl World {
    fn list(&self) -> List<'_, Host> {
        // SAFETY: Only the writer calls this, and the world never moves.
        unsafe { self.pool.list(LockedHead::new(&self.head)) }
    }

    fn ready(&self, number: usize) -> &Link {
        let entry = &self.entries[number];
        // SAFETY: The entry has not been on the list.
        entry.number.with_mut(|place| unsafe { *place = number });
        entry.link.init();
        assert_eq!(
            self.pool.reserve(&entry.link, Reservation::Rcu, ()),
            Ok(Ok(()))
        );
        &entry.link
    }

    fn push(&self, number: usize, end: End) {
        let entry = self.ready(number);
        if self.list().quick_push(entry, end).is_none() {
            self.list().push(entry, end).unwrap();
        }
    }

    /// Adds an odd number after the even one before it.
    fn insert(&self, number: usize) {
        let before = &self.entries[number - 1].link;
        self.list()
            .insert(self.ready(number), before, End::Back)
            .unwrap();
    }

    fn remove(&self, number: usize) {
        let entry = &self.entries[number].link;
        if self.list().quick_remove(entry).is_none() {
            self.list().remove(entry).unwrap();
        }
    }

    fn read(&self) -> Vec<usize> {
        // SAFETY: No grace period ends, and each link is the start of an entry.
        unsafe {
            rendezvous();
            let first = self.pool.rcu_first(RcuHead::new(&self.head)).unwrap();
            let step = |at: &Cursor<'_>| {
                rendezvous();
                Pool::<Host>::rcu_step(RcuSlot::new(at.slot()))
            };
            std::iter::successors(first, step)
                .map(|at| {
                    (*(at.entry().address() as *const Entry))
                        .number
                        .with(|number| *number)
                })
                .collect()
        }
    }
}

/// Starts from the even `numbers` but for `missing`, and races a reader against `write`, which must
/// retire `retired` magazines.
fn race(numbers: Range<usize>, missing: &'static [usize], retired: usize, write: fn(&World)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.max_branches = 20_000;
    builder.check(move || {
        machine::reset();
        let entry = |_| Entry {
            link: Link::zeroed(),
            number: UnsafeCell::new(0),
        };
        let world = Rc::new(World {
            // SAFETY: Each run of a model makes one pool.
            pool: Pool::new(unsafe { OnlyPool::new() }, ()).unwrap(),
            head: Link::zeroed(),
            entries: (0..=numbers.end).map(entry).collect(),
        });
        world.head.init();
        numbers
            .clone()
            .step_by(2)
            .for_each(|number| world.push(number, End::Back));
        missing.iter().for_each(|&number| world.remove(number));
        let before = world.read();
        assert_eq!(world.pool.usage().retired, 0);

        let writer = loom::thread::spawn({
            let world = world.clone();
            move || write(&world)
        });
        let seen = world.read();
        writer.join().unwrap();

        let after = world.read();
        assert!(
            seen.windows(2).all(|pair| pair[0] < pair[1]),
            "repeated: {seen:?}"
        );
        let mut constant = before.iter().filter(|number| after.contains(number));
        assert!(
            constant.all(|number| seen.contains(number)),
            "skipped: {seen:?}"
        );
        assert!(seen
            .iter()
            .all(|number| before.contains(number) || after.contains(number)));
        assert_eq!(world.pool.usage().retired, retired);
    });
}

#[test]
fn the_first_entry_arrives() {
    race(2..2, &[], 0, |world| world.push(2, End::Back))
}

#[test]
fn the_list_grows_at_both_ends() {
    race(2..14, &[], 0, |world| {
        world.push(0, End::Front);
        world.push(14, End::Back);
    })
}

#[test]
fn the_only_magazine_shifts() {
    race(0..8, &[], 1, |world| world.insert(3))
}

#[test]
fn a_later_magazine_shifts() {
    race(0..18, &[], 1, |world| world.insert(13))
}

#[test]
fn the_first_magazine_splits_and_a_half_shifts() {
    race(0..14, &[], 2, |world| {
        world.insert(3);
        world.insert(7);
    })
}

#[test]
fn a_later_magazine_splits() {
    race(0..26, &[], 1, |world| world.insert(17))
}

#[test]
fn two_magazines_merge() {
    race(0..38, &[12, 14, 16, 24, 26], 2, |world| world.remove(28))
}

#[test]
fn the_first_magazine_empties() {
    race(0..16, &[0, 2, 4, 6, 8], 1, |world| world.remove(10))
}

#[test]
fn free_slots_fill() {
    race(0..6, &[2], 0, |world| {
        world.insert(1);
        world.push(6, End::Back);
    })
}
