// SPDX-License-Identifier: GPL-2.0

//! Stale aliases that are pointed at, and what they cost. The model checks each step besides.

use crate::machine::METHODS;
use crate::model::{Model, RecordSpace};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_temporal::{Alias, Method};

const LEAF_FRAMES: usize = 512;

fn tables(model: &Model) -> usize {
    model.windows.table_bytes() / PAGE_SIZE
}

/// Makes one stale page in each of the first `count` leaves.
fn stale_pages(model: &Model, count: usize) -> Vec<Address> {
    let pages = Vec::from_iter((0..count).map(|leaf| model.map(leaf * LEAF_FRAMES, 0).unwrap()));
    pages.iter().for_each(|&page| model.free(page, None));
    model.rotate();
    pages
}

#[test]
fn a_blocked_alias_moves_to_a_record_and_back() {
    for method in METHODS {
        let model = Model::new(method, 3);
        let blocked = model.map(8, 2).unwrap();
        model.free(blocked, Some(3 * PAGE_SIZE));
        model.rotate();
        for _ in 0..3 {
            assert_eq!((model.scan(RecordSpace::Wanted), tables(&model)), (4, 0));
            // Its own frames go elsewhere, and make no table in the first window.
            let elsewhere = model.map(10, 0).unwrap();
            assert_ne!(elsewhere, model.address(0, 10));
            assert_eq!(tables(&model), 2);
            // A neighbour brings the leaf back, with the blocked alias in it.
            let neighbour = model.map(12, 0).unwrap();
            assert_eq!(neighbour, model.address(0, 12));
            assert_eq!((model.scan(RecordSpace::Wanted), tables(&model)), (4, 4));
            model.free(elsewhere, None);
            model.free(neighbour, None);
            model.rotate();
            model.rotate();
        }
        model.scan(RecordSpace::Wanted);
        model.forget(blocked);
        assert_eq!(model.scan(RecordSpace::Wanted), 0);
        assert_eq!(model.map(8, 2), Ok(blocked));
        model.finish();
    }
}

#[test]
fn a_pointer_into_either_leaf_of_the_largest_block_keeps_both() {
    for offset in [0, 1024 * PAGE_SIZE - 1] {
        let model = Model::new(Method::Unmap, 3);
        let alias = model.map(1024, 10).unwrap();
        model.free(alias, Some(offset));
        model.rotate();
        // In both leaves, then in one and a record, and then in two records.
        for (words, left) in [(0, 3), (1, 2), (1, 2), (2, 0), (2, 0)] {
            assert_eq!(model.scan(RecordSpace::Words(words)), 1024);
            assert_eq!(tables(&model), left);
        }
        for first in [1024, 2032] {
            assert_eq!(model.map(first, 4), Ok(model.address(5, first)));
        }
        model.finish();
    }
}

#[test]
fn the_largest_block_needs_both_of_its_leaves_clean() {
    for size in [RecordSpace::Unchanged, RecordSpace::Wanted] {
        let model = Model::new(Method::Unmap, 3);
        model.free(model.map(1008, 4).unwrap(), Some(0));
        model.rotate();
        assert_eq!(model.scan(size), 16);
        assert_eq!(model.map(0, 10), Ok(model.address(5, 0)));
        assert_eq!(model.windows.alias(model.address(3, 0)), Some(Alias::Clean));
        model.finish();
    }
}

#[test]
fn what_finds_no_space_for_its_record_keeps_its_leaf() {
    let model = Model::new(Method::Unmap, 3);
    (stale_pages(&model, 5).into_iter()).for_each(|page| model.forge(page));
    // The space never shrinks.
    for (words, left) in [(0, 6), (3, 3), (1, 3), (4, 2), (5, 0)] {
        assert_eq!(model.scan(RecordSpace::Words(words)), 5);
        assert_eq!(tables(&model), left);
    }
    model.finish();
}

#[test]
fn a_forged_pointer_costs_a_word_at_most_and_no_table() {
    const FORGED: usize = 300;
    let model = Model::new(Method::Unmap, 3);
    for (index, page) in stale_pages(&model, FORGED).into_iter().enumerate() {
        // Twice at the stale page, then at a clean one in its leaf and one that has no leaf.
        let nowhere = model.address(1 + index % 2, index * LEAF_FRAMES);
        for word in [page, page.plus(9), page.plus(PAGE_SIZE), nowhere] {
            model.forge(word);
        }
    }
    for _ in 0..2 {
        assert_eq!(model.scan(RecordSpace::Words(FORGED)), FORGED);
        assert_eq!(tables(&model), 0);
    }
    model.finish();
}

#[test]
fn new_records_are_merged_with_old_ones_in_several_chunks() {
    const PAGES: usize = 5000;
    let model = Model::new(Method::Unmap, 3);
    for parity in [1, 0] {
        let frames = (0..PAGES).filter(|frame| frame / LEAF_FRAMES % 2 == parity);
        let pages = Vec::from_iter(frames.map(|frame| model.map(frame, 0).unwrap()));
        pages.iter().for_each(|&page| model.free(page, Some(0)));
        model.rotate();
        model.scan(RecordSpace::Wanted);
    }
    assert_eq!(
        (model.scan(RecordSpace::Wanted), tables(&model)),
        (PAGES, 0)
    );
    model.finish();
}

#[test]
fn the_collector_asks_for_space_until_it_has_some_to_spare() {
    let model = Model::new(Method::Unmap, 3);
    let wanted = || model.collector.borrow().wanted_records();
    let first = wanted().unwrap();
    (stale_pages(&model, 4).into_iter()).for_each(|page| model.forge(page));
    model.scan(RecordSpace::Words(4));
    assert!(wanted().unwrap() >= first + 4);
    model.scan(RecordSpace::Wanted);
    assert_eq!(wanted(), None);
    model.finish();
}
