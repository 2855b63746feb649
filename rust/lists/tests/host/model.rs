// SPDX-License-Identifier: GPL-2.0

//! Random operations on a few lists, against `VecDeque`.

use crate::machine::{state, Host, Machine, CONTEXTS};
use ironheap_lists::{End, LockedEntry, Pool, RcuHead, RcuSlot, Reservation, SLOTS};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use std::collections::VecDeque;

const LISTS: usize = 3;
const ENTRIES: usize = 160;

#[derive(Clone, Copy, Debug)]
enum Action {
    Push,
    Insert,
    Remove,
    Unlink,
    Replace,
    Splice,
    Transfer,
    TransferRange,
    Swap,
    Clear,
    Quiesce,
    /// Takes one step of a reader that outlasts the other actions.
    Read,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    action: Action,
    lists: (usize, usize),
    picks: (usize, usize),
    end: End,
    context: usize,
    /// Whether to try the quick way first, as the kernel does.
    quick: bool,
}

fn step(removals: u32) -> impl Strategy<Value = Step> {
    let action = prop_oneof![
        30 => Just(Action::Push),
        30 => Just(Action::Insert),
        removals => Just(Action::Remove),
        removals => Just(Action::Unlink),
        4 => Just(Action::Replace),
        4 => Just(Action::Splice),
        6 => Just(Action::Transfer),
        2 => Just(Action::TransferRange),
        3 => Just(Action::Swap),
        1 => prop_oneof![1 => Just(Action::Clear), 4 => Just(Action::Quiesce)],
        20 => Just(Action::Read),
    ];
    let (lists, picks) = ((0..LISTS, 0..LISTS), (0..ENTRIES, 0..ENTRIES));
    let parts = (
        action,
        lists,
        picks,
        any::<bool>(),
        0..CONTEXTS,
        any::<bool>(),
    );
    parts.prop_map(|(action, lists, picks, front, context, quick)| Step {
        action,
        lists,
        picks,
        end: if front { End::Front } else { End::Back },
        context,
        quick,
    })
}

/// A walk of list 0 under RCU.
struct Reader {
    slot: usize,
    seen: Vec<usize>,
    /// The entries that have been on the list since the walk began.
    constant: Vec<usize>,
}

struct Model {
    machine: Machine,
    reservation: Reservation,
    lists: [VecDeque<usize>; LISTS],
    idle: Vec<usize>,
    reader: Option<Reader>,
}

impl Model {
    fn new(reservation: Reservation) -> Self {
        Self {
            machine: Machine::new(LISTS, ENTRIES),
            reservation,
            lists: Default::default(),
            idle: (0..ENTRIES).collect(),
            reader: None,
        }
    }

    /// An entry with a reservation.
    fn reserved(&mut self) -> Option<usize> {
        let entry = self.idle.pop()?;
        self.machine.reserve(entry, self.reservation);
        state(|state| state.requests.set(0));
        Some(entry)
    }

    fn place(&self, list: usize, pick: usize) -> Option<(usize, usize)> {
        let index = pick.checked_rem(self.lists[list].len())?;
        Some((index, self.lists[list][index]))
    }

    fn push(&mut self, list: usize, entry: usize, end: End) {
        match end {
            End::Front => self.lists[list].push_front(entry),
            End::Back => self.lists[list].push_back(entry),
        }
    }

    fn apply(&mut self, step: Step) -> Option<()> {
        let Step {
            action, end, quick, ..
        } = step;
        let (one, other) = step.lists;
        let new = match action {
            Action::Insert | Action::Replace if self.lists[one].is_empty() => return None,
            Action::Push | Action::Insert | Action::Replace => self.reserved()?,
            _ => 0,
        };
        let (here, there) = (
            self.place(one, step.picks.0),
            self.place(other, step.picks.1),
        );
        let machine = &self.machine;
        let (list, entries) = (machine.list(one), &machine.entries);
        match action {
            Action::Push => {
                if !quick || list.quick_push(&entries[new], end).is_none() {
                    list.push(&entries[new], end).unwrap();
                }
                self.push(one, new, end);
            }
            Action::Insert => {
                let (index, at) = here?;
                list.insert(&entries[new], &entries[at], end).unwrap();
                self.lists[one].insert(index + usize::from(end == End::Back), new);
            }
            Action::Remove | Action::Unlink => {
                let (index, entry) = here?;
                match action {
                    Action::Remove if quick && list.quick_remove(&entries[entry]).is_some() => {}
                    Action::Remove => list.remove(&entries[entry]).unwrap(),
                    // SAFETY: One thread uses the machine.
                    _ => unsafe { machine.pool.unlink(LockedEntry::new(&entries[entry])) }.unwrap(),
                }
                self.idle.extend(self.lists[one].remove(index));
            }
            Action::Replace => {
                let (index, old) = here?;
                list.replace(&entries[old], &entries[new]).unwrap();
                self.lists[one][index] = new;
                self.idle.push(old);
            }
            Action::Splice if one != other && self.reservation != Reservation::Rcu => {
                if !quick || list.quick_splice(&machine.list(other)).is_none() {
                    list.splice(&machine.list(other), end).unwrap();
                }
                let mut moved = Vec::from(std::mem::take(&mut self.lists[other]));
                if end == End::Front {
                    moved.reverse();
                }
                moved
                    .into_iter()
                    .for_each(|entry| self.push(one, entry, end));
            }
            Action::Transfer if self.reservation == Reservation::Reusable => {
                let (index, entry) = here?;
                list.transfer(&entries[entry], &machine.list(other), end)
                    .unwrap();
                self.lists[one].remove(index);
                self.push(other, entry, end);
            }
            Action::TransferRange if self.reservation == Reservation::Reusable => {
                let mut ends = [here?, self.place(one, step.picks.1)?];
                ends.sort();
                let [(start, first), (stop, last)] = ends;
                let target = machine.list(other);
                list.transfer_range(&entries[first], &entries[last], &target)
                    .unwrap();
                let moved: Vec<_> = self.lists[one].drain(start..=stop).collect();
                self.lists[other].extend(moved);
            }
            Action::Swap if self.reservation != Reservation::Rcu => {
                let ((index, entry), (other_index, partner)) = (here?, there?);
                list.swap(&entries[entry], &machine.list(other), &entries[partner])
                    .unwrap();
                self.lists[one][index] = partner;
                self.lists[other][other_index] = entry;
            }
            Action::Clear => {
                list.clear(|damaged| panic!("{damaged:?}")).unwrap();
                self.idle.extend(self.lists[one].drain(..));
            }
            Action::Quiesce if self.reader.is_none() => machine.quiesce(),
            Action::Read if self.reservation == Reservation::Rcu => self.read(),
            _ => {}
        }
        Some(())
    }

    fn read(&mut self) {
        // SAFETY: No grace period ends while there is a reader, and links never move.
        let cursor = unsafe {
            match &self.reader {
                Some(reader) => Pool::<Host>::rcu_step(RcuSlot::new(reader.slot)),
                None => self
                    .machine
                    .pool
                    .rcu_first(RcuHead::new(&self.machine.heads[0]))
                    .unwrap(),
            }
        };
        let mut reader = self.reader.take().unwrap_or_else(|| Reader {
            slot: 0,
            seen: Vec::new(),
            constant: self.lists[0].clone().into(),
        });
        if let Some(cursor) = cursor {
            reader.slot = cursor.slot();
            reader.seen.push(self.machine.number(cursor.entry()));
            self.reader = Some(reader);
        } else {
            reader.seen.retain(|entry| reader.constant.contains(entry));
            assert_eq!(reader.seen, reader.constant);
        }
    }

    fn check(&mut self, lists: (usize, usize)) {
        let machine = &self.machine;
        assert_eq!(
            state(|state| state.requests.get()),
            0,
            "only a reservation asks for pages"
        );
        for head in [lists.0, lists.1] {
            let (list, expected) = (machine.list(head), &self.lists[head]);
            assert_eq!(*expected, machine.walk(head, End::Back));
            assert!(expected.iter().rev().eq(&machine.walk(head, End::Front)));
            assert_eq!(list.count(), Ok(expected.len()));
            assert_eq!(list.is_singular(), Ok(expected.len() == 1));
            assert_eq!(list.is_empty(), expected.is_empty());
        }
        if let Some(reader) = &mut self.reader {
            reader
                .constant
                .retain(|entry| self.lists[0].contains(entry));
        }

        let magazines: usize = (0..LISTS).map(|head| self.check_density(head)).sum();
        let credits = machine
            .entries
            .iter()
            .map(|entry| match (entry.idle(), self.reservation) {
                (Some(Reservation::Rcu), _) => 2,
                (Some(Reservation::Once | Reservation::Reusable), _)
                | (None, Reservation::Reusable) => 1,
                _ => 0,
            });
        let in_magazines = if self.reservation == Reservation::Reusable {
            magazines
        } else {
            0
        };
        let usage = machine.pool.usage();
        assert_eq!(usage.listed, magazines);
        assert_eq!(usage.reserved, credits.sum::<usize>() - in_magazines);
    }

    /// Returns how many magazines the list has.
    fn check_density(&self, head: usize) -> usize {
        let words = self.lists[head]
            .iter()
            .map(|&entry| self.machine.entries[entry].word());
        let words: Vec<_> = words.collect();
        let magazines = words.chunk_by(|one, other| one / 64 == other / 64);
        let sizes: Vec<_> = magazines.map(<[_]>::len).collect();
        // A list under RCU stays sparse when no magazine is spare.
        if self.reservation != Reservation::Rcu && sizes.len() > 2 {
            let inner = &sizes[1..sizes.len() - 1];
            assert!(
                inner.windows(2).all(|pair| pair[0] + pair[1] > SLOTS),
                "{sizes:?}"
            );
        }
        sizes.len()
    }
}

fn agrees_with_vec_deque(reservation: Reservation) {
    let config = Config {
        failure_persistence: None,
        cases: std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap()),
        ..Config::default()
    };
    let rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let phase = |removals| prop::collection::vec(step(removals), 0..400);
    let run = |(growing, shrinking): (Vec<Step>, Vec<Step>)| {
        let mut model = Model::new(reservation);
        state(|state| state.requests.set(0));
        for step in growing.into_iter().chain(shrinking) {
            state(|state| state.context.set(step.context));
            model.apply(step);
            model.check(step.lists);
        }
        model.machine.finish();
        Ok(())
    };
    let mut runner = TestRunner::new_with_rng(config, rng);
    runner.run(&(phase(8), phase(45)), run).unwrap();
}

#[test]
fn lists_with_reservations_for_one_insertion() {
    agrees_with_vec_deque(Reservation::Once)
}

#[test]
fn lists_with_reusable_reservations() {
    agrees_with_vec_deque(Reservation::Reusable)
}

#[test]
fn lists_under_rcu() {
    agrees_with_vec_deque(Reservation::Rcu)
}
