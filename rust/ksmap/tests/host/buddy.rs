// SPDX-License-Identifier: GPL-2.0

//! The buddy against a model that has one flag for each page.

use crate::store::{Unmapped, NOWHERE};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_ksmap::{Buddy, ForStore, NotTaken, BLOCK_BYTES, BLOCK_ORDER};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const PAGES: usize = 1 << BLOCK_ORDER;
const PLACES: usize = 7;

#[derive(Clone, Debug)]
enum Step {
    Grow,
    Retire,
    Vacate(usize),
    Take(u8),
    GiveBack(usize),
    /// Any page and order, which is nearly always a mistake.
    GiveBackAny(usize, u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Vacant,
    Filled,
    Retired,
}

struct Model {
    buddy: Buddy<Unmapped>,
    places: [Place; PLACES],
    free: Vec<bool>,
    taken: Vec<(usize, u8)>,
}

fn address(page: usize) -> Address {
    NOWHERE.plus(page * PAGE_SIZE)
}

fn start_of(block: usize) -> Address {
    address(block * PAGES)
}

impl Model {
    fn new() -> Self {
        Unmapped::reset();
        Self {
            buddy: Buddy::new(NOWHERE, PLACES, &ForStore::default()),
            places: [Place::Vacant; PLACES],
            free: vec![false; PLACES * PAGES],
            taken: Vec::new(),
        }
    }

    fn first(&self, from: usize, wanted: Place) -> Option<usize> {
        (from..PLACES).find(|&block| self.places[block] == wanted)
    }

    fn idle(&self) -> impl Iterator<Item = usize> + '_ {
        (1..PLACES).filter(|block| !self.free[block * PAGES + 1..][..PAGES - 1].contains(&false))
    }

    fn grow(&mut self) {
        let block = self.first(0, Place::Vacant);
        assert_eq!(self.buddy.next_block(), block.map(start_of));
        let Some(block) = block else { return };
        self.buddy.add_block(Unmapped::block_at(start_of(block)));
        self.places[block] = Place::Filled;
        let header = if block == 0 { 8 } else { 1 };
        self.free[block * PAGES..][header..PAGES].fill(true);
    }

    fn retire(&mut self) {
        let block = self.idle().last();
        assert_eq!(self.buddy.retire_block(), block.map(start_of));
        let Some(block) = block else { return };
        self.places[block] = Place::Retired;
        self.free[block * PAGES..][..PAGES].fill(false);
    }

    fn vacate(&mut self, block: usize) {
        self.buddy.vacate(start_of(block));
        if self.places[block] == Place::Retired {
            self.places[block] = Place::Vacant;
        }
    }

    fn take(&mut self, order: u8) -> bool {
        let is_free = |run: &[bool]| run.iter().all(|&free| free);
        let lowest = self.free.chunks(1 << order).position(is_free);
        let possible = lowest.is_some();
        assert_eq!(self.buddy.has(order), possible);
        let taken = self.buddy.take(order);
        assert_eq!(taken.is_some(), possible, "order {order}");
        if let Some(start) = taken {
            let page = start.offset_from(NOWHERE) / PAGE_SIZE;
            assert_eq!(Some(page / PAGES), lowest.map(|it| (it << order) / PAGES));
            let run = &mut self.free[page..page + (1 << order)];
            assert!(start == address(page) && page % run.len() == 0 && is_free(run));
            run.fill(false);
            self.taken.push((page, order));
        }
        possible
    }

    fn give_back(&mut self, page: usize, order: u8) {
        let index = self.taken.iter().position(|&run| run == (page, order));
        let result = self.buddy.give_back(address(page), order);
        assert_eq!(result, index.map(drop).ok_or(NotTaken));
        if let Some(index) = index {
            self.taken.swap_remove(index);
            self.free[page..page + (1 << order)].fill(true);
        }
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Grow => self.grow(),
            Step::Retire => self.retire(),
            Step::Vacate(block) => self.vacate(block),
            Step::Take(order) => drop(self.take(order)),
            Step::GiveBack(_) if self.taken.is_empty() => {}
            Step::GiveBack(which) => {
                let (page, order) = self.taken[which % self.taken.len()];
                self.give_back(page, order);
            }
            Step::GiveBackAny(page, order) => self.give_back(page >> order << order, order),
        }
        let free = self.free.iter().filter(|&&free| free).count();
        assert_eq!(self.buddy.free_bytes(), free * PAGE_SIZE);
        assert_eq!(self.buddy.idle_blocks(), self.idle().count());
        for block in 0..=PLACES {
            let is_filled = self.places.get(block) == Some(&Place::Filled);
            assert_eq!(self.buddy.contains(start_of(block)), is_filled);
            let retired = self.first(block, Place::Retired).map(start_of);
            assert_eq!(self.buddy.next_retired(start_of(block)), retired);
        }
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        4 => Just(Step::Grow),
        3 => Just(Step::Retire),
        6 => (0..PLACES).prop_map(Step::Vacate),
        40 => (0..=BLOCK_ORDER + 1).prop_map(Step::Take),
        25 => any::<usize>().prop_map(Step::GiveBack),
        15 => (0..PLACES * PAGES, 0..=BLOCK_ORDER).prop_map(|(page, order)| Step::GiveBackAny(page, order)),
    ];
    prop::collection::vec(step, 400)
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn it_follows_the_model_and_merges_all_that_comes_back(steps in steps()) {
        let mut model = Model::new();
        model.grow();
        steps.into_iter().for_each(|step| model.step(step));

        while let Some(&(page, order)) = model.taken.last() {
            model.give_back(page, order);
        }
        let halves = (0..).take_while(|_| model.take(BLOCK_ORDER - 1)).count();
        prop_assert_eq!(halves * BLOCK_BYTES, model.buddy.bytes());
    }
}

#[test]
fn it_fails_cleanly_when_empty_and_writes_only_to_its_headers() {
    let mut model = Model::new();
    assert!(!model.take(0));
    model.give_back(8, 0);
    model.grow();
    model.grow();
    assert_eq!((0..).take_while(|_| model.take(0)).count(), 2 * PAGES - 9);
    for (first, end) in [(8, PAGES), (PAGES + 1, 3 * PAGES)] {
        assert!(!Unmapped::has_written(address(first).0..address(end).0));
    }
    model.give_back(0, 3);
    model.give_back(PAGES, 0);
}

#[test]
fn a_small_request_does_not_split_a_large_run_while_a_small_one_is_free() {
    let mut model = Model::new();
    model.grow();
    model.grow();
    assert!((0..PAGES / 2 - 8).all(|_| model.take(0)));
    assert!(model.take(BLOCK_ORDER - 1) && model.take(BLOCK_ORDER - 1));
}

#[test]
fn a_block_in_the_wrong_place_is_ignored() {
    let model = Model::new();
    model.buddy.add_block(Unmapped::block_at(address(PAGES)));
    assert_eq!(model.buddy.bytes(), 0);
    assert!(!Unmapped::has_written(0..usize::MAX));
}

#[test]
fn so_is_one_at_a_place_that_is_filled_or_retired_or_beyond_the_limit() {
    let mut model = Model::new();
    (0..3).for_each(|_| model.grow());
    model.retire();
    for place in [0, PAGES, 2 * PAGES, 3 * PAGES + 1, PLACES * PAGES].map(address) {
        model.buddy.add_block(Unmapped::block_at(place));
        assert_eq!(model.buddy.bytes(), 2 * BLOCK_BYTES);
    }
}
