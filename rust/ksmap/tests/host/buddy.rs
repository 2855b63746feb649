// SPDX-License-Identifier: GPL-2.0

//! The buddy against a model that has one flag for each page.

use crate::store::{Unmapped, NOWHERE};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_ksmap::{Buddy, ForStore, NotTaken, BLOCK_BYTES, BLOCK_ORDER};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const PAGES: usize = 1 << BLOCK_ORDER;

#[derive(Clone, Debug)]
enum Step {
    Grow,
    Take(u8),
    GiveBack(usize),
    /// Any page and order, which is nearly always a mistake.
    GiveBackAny(usize, u8),
}

struct Model {
    buddy: Buddy<Unmapped>,
    free: Vec<bool>,
    taken: Vec<(usize, u8)>,
}

fn address(page: usize) -> Address {
    NOWHERE.plus(page * PAGE_SIZE)
}

impl Model {
    fn new() -> Self {
        Unmapped::reset();
        Self {
            buddy: Buddy::new(NOWHERE, &ForStore::default()),
            free: Vec::new(),
            taken: Vec::new(),
        }
    }

    fn grow(&mut self) {
        assert_eq!(self.buddy.next_block(), Some(address(self.free.len())));
        self.buddy
            .add_block(Unmapped::block_at(address(self.free.len())));
        let header = if self.free.is_empty() { 8 } else { 1 };
        self.free.extend((0..PAGES).map(|page| page >= header));
    }

    fn take(&mut self, order: u8) -> bool {
        let is_free = |run: &[bool]| run.iter().all(|&free| free);
        let possible = self.free.chunks(1 << order).any(is_free) && order < BLOCK_ORDER;
        assert_eq!(self.buddy.has(order), possible);
        let taken = self.buddy.take(order);
        assert_eq!(taken.is_some(), possible, "order {order}");
        if let Some(start) = taken {
            let page = start.offset_from(NOWHERE) / PAGE_SIZE;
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
        assert!(!self.buddy.contains(address(self.free.len())));
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        1 => Just(Step::Grow),
        40 => (0..=BLOCK_ORDER + 1).prop_map(Step::Take),
        25 => any::<usize>().prop_map(Step::GiveBack),
        15 => (0..2 * PAGES, 0..=BLOCK_ORDER).prop_map(|(page, order)| Step::GiveBackAny(page, order)),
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
