// SPDX-License-Identifier: GPL-2.0

//! Which alias a block gets, and when there is none. The model checks each step besides.

use crate::machine::{hardware, CPUS, METHODS, PRESENT};
use crate::model::{Model, RecordSpace};
use ironheap_base::{Address, Frame, Name, PAGE_SIZE};
use ironheap_temporal::{Alias, Method, NoAlias, LARGEST_SMALL_ORDER};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

/// A machine on which the `2^order` frames from 0 go to the epoch's window.
fn with_first_window_used(method: Method, order: u8) -> Rc<Model> {
    let model = Model::new(method, 6);
    model.free(model.map(0, order).unwrap(), Some(0));
    model.rotate();
    model
}

#[test]
fn a_survivor_is_reachable_through_many_cycles_of_windows_and_keys() {
    for method in METHODS {
        let model = with_first_window_used(method, 0);
        let survivor = model.map(0, 0).unwrap();
        assert_eq!(survivor, model.address(2, 0));
        for round in 0..20 {
            model.free(model.map(1, 0).unwrap(), None);
            model.rotate();
            if model.collector.borrow().is_running_out() {
                assert_eq!(model.scan(RecordSpace::Wanted), 1, "round {round}");
                assert!(!model.collector.borrow().is_running_out());
            }
        }
        assert_eq!(model.windows.alias(survivor), Some(Alias::Live));
        model.finish();
    }
}

#[test]
fn a_key_locks_an_alias_for_one_epoch_and_no_scan_cleans_it_meanwhile() {
    for method in [Method::Pku, Method::Pks] {
        let model = with_first_window_used(method, 0);
        let alias = model.map(0, 0).unwrap();
        model.free(alias, None);
        for mapped in [Some(Frame(0)), None] {
            model.rotate();
            assert_eq!(hardware(|hardware| hardware.mapped_frame(alias)), mapped);
            model.scan(RecordSpace::Wanted);
            let is_clean = model.windows.alias(alias) == Some(Alias::Clean);
            assert_eq!(is_clean, mapped.is_none());
        }
        model.finish();
    }
}

#[test]
fn a_mapper_may_stall_anywhere_while_the_epoch_changes() {
    for method in METHODS {
        for (order, points_to_pass) in (0..32).flat_map(|points| [(3, points), (10, points)]) {
            let model = with_first_window_used(method, order);
            model.map_late(0, order, points_to_pass);
            model.rotate();
            let is_live = |&window: &usize| {
                model.windows.alias(model.address(window, 0)) == Some(Alias::Live)
            };
            assert_eq!(model.half(order).filter(is_live).count(), 1);
        }
    }
}

#[test]
fn two_mappers_that_race_for_a_table_get_the_same_one() {
    for points_to_pass in 0..12 {
        let model = with_first_window_used(Method::Unmap, 0);
        assert_eq!(model.scan(RecordSpace::Wanted), 1);
        model.map_late(1, 0, points_to_pass);
        model.map(2, 0).unwrap();
        model.finish_late_mappers();
        assert_eq!(hardware(|hardware| hardware.tables_held()), 2);
        assert_eq!(model.scan(RecordSpace::Wanted), 1);
        model.finish();
    }
}

#[test]
fn frames_that_have_used_every_window_wait_for_a_scan() {
    for method in METHODS {
        let model = Model::new(method, 4);
        let used = [(); 4].map(|()| {
            let alias = model.map(9, 0).unwrap();
            model.free(alias, Some(8));
            model.rotate();
            alias
        });
        model.rotate();
        assert_eq!(model.map(9, 0), Err(NoAlias::AllUsed));
        assert_eq!(model.map(8, 1), Err(NoAlias::AllUsed));
        assert_eq!(model.map(10, 0), Ok(model.address(0, 10)));
        assert_eq!(model.scan(RecordSpace::Wanted), 4);
        model.forget(used[2]);
        assert_eq!(model.map(9, 0), Err(NoAlias::AllUsed));
        assert_eq!(model.scan(RecordSpace::Wanted), 3);
        assert_eq!(model.map(9, 0), Ok(used[2]));
        model.finish();
    }
}

#[test]
fn blocked_large_aliases_leave_small_slabs_their_windows() {
    let model = Model::new(Method::Unmap, 3);
    while let Ok(alias) = model.map(0, 10) {
        model.free(alias, Some(0));
        model.rotate();
    }
    assert_eq!(model.scan(RecordSpace::Wanted), 3 * 1024);
    let largest = LARGEST_SMALL_ORDER;
    assert_eq!(model.map(0, largest + 1), Err(NoAlias::AllUsed));
    assert_eq!(model.map(0, largest), Ok(model.address(0, 0)));
    model.finish();
}

#[test]
fn a_block_that_gets_no_table_leaves_nothing_mapped() {
    for tables in 0..3 {
        let model = Model::new(Method::Unmap, 3);
        hardware(|hardware| hardware.tables_left = tables);
        assert_eq!(model.map(0, 10), Err(NoAlias::OutOfMemory));
        let preferred = model.address(model.half(10).start, 0);
        assert_eq!(model.windows.alias(preferred), Some(Alias::Clean));
        model.scan(RecordSpace::Unchanged);
        assert_eq!(model.windows.table_bytes(), 0);
        hardware(|hardware| hardware.tables_left = 3);
        assert_eq!(model.map(0, 10), Ok(preferred));
        // Closing and cleaning need no memory.
        model.finish();
    }
}

#[test]
fn an_alias_that_was_never_used_is_clean_at_once() {
    let model = Model::new(Method::Pks, 3);
    let alias = model.map(4, 2).unwrap();
    model.unmap_unused(alias);
    assert_eq!(model.map(4, 2), Ok(alias));
    model.finish();
}

#[test]
fn the_windows_end_where_their_layout_says() {
    let model = Model::new(Method::Unmap, 3);
    let (start, end) = (model.address(0, 0), model.address(6, 0));
    assert_eq!(model.windows.layout().addresses(), start..end);
    for inside in [start.0, end.0 - 1] {
        assert_eq!(model.windows.alias(Address(inside)), Some(Alias::Clean));
    }
    for outside in [0, start.0 - 1, end.0, usize::MAX] {
        assert_eq!(model.windows.alias(Address(outside)), None);
    }
}

#[test]
fn a_full_table_of_origins_loses_names_but_not_sizes() {
    const CACHES: usize = 1200;
    let model = Model::new(Method::Unmap, 3);
    let name = |cache| Name::new(format!("module-{cache}").as_bytes());
    let order = |cache| (cache % 3) as u8;
    let aliases = Vec::from_iter((0..CACHES).map(|cache| {
        let alias = model.map_named(4 * cache, order(cache), name(cache));
        model.free(alias.unwrap(), None);
        alias.unwrap()
    }));
    model.rotate();
    let mut nameless = Vec::from_iter(0..CACHES);
    nameless.retain(|&cache| {
        model.windows.alias(aliases[cache]) != Some(Alias::Closed(Some(name(cache))))
    });
    assert!((CACHES - 1024..CACHES / 4).contains(&nameless.len()));
    let mut pages = 0;
    for cache in nameless {
        let last = aliases[cache].plus((PAGE_SIZE << order(cache)) - 1);
        assert_eq!(model.windows.alias(last), Some(Alias::Closed(None)));
        model.forge(last);
        pages += 1 << order(cache);
    }
    assert_eq!(model.scan(RecordSpace::Wanted), pages);
    model.finish();
}

/// As `set_memory_np()` and `set_memory_p()` do.
fn toggle_presence(page: Address) {
    hardware(|hardware| {
        let place = hardware.entry_place(page).unwrap();
        place.fetch_xor(PRESENT, Relaxed);
        (0..CPUS).for_each(|cpu| hardware.flush(cpu));
    });
}

#[test]
fn a_page_that_its_owner_hides_during_a_rotation_is_reachable_afterwards() {
    for method in METHODS {
        let model = with_first_window_used(method, 2);
        let page = model.map(0, 2).unwrap().plus(PAGE_SIZE);
        toggle_presence(page);
        model.rotate();
        model.scan(RecordSpace::Wanted);
        toggle_presence(page);
        let is_reached = |frame| assert_eq!(frame, Some(Frame(1)), "{method:?}");
        hardware(|hardware| hardware.access(0, page, is_reached));
        model.finish();
    }
}

#[test]
fn a_block_that_dies_with_a_hidden_page_is_cleaned_without_its_neighbour() {
    for method in METHODS {
        let model = with_first_window_used(method, 3);
        let [dying, neighbour] = [0, 4].map(|first| model.map(first, 2).unwrap());
        toggle_presence(dying.plus(PAGE_SIZE));
        model.free(dying, None);
        model.rotate();
        model.scan(RecordSpace::Wanted);
        assert_eq!(model.windows.alias(neighbour), Some(Alias::Live));
        model.finish();
    }
}
