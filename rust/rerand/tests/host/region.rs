// SPDX-License-Identifier: GPL-2.0

//! The choice of addresses, and the memory that it takes.

use ironheap_base::{Address, PAGE_SIZE};
use ironheap_rerand::plan::RunFlags;
use ironheap_rerand::OutOfMemory;

use crate::machine::{base_of, give_back, module, page_number, start};

#[test]
fn every_bit_of_the_page_number_is_random() {
    const MOVES: usize = 1000;
    for (levels, bits) in [(4, 31), (5, 38)] {
        let (_, mut mover) = start(levels, bits, false);
        let code = module(1, 1, RunFlags::MOVES);
        mover.add(code).unwrap();
        let pages = [(); MOVES].map(|()| {
            mover.move_all();
            page_number(base_of(&code))
        });
        assert!(pages.iter().all(|page| page >> bits == 0));
        for bit in 0..bits {
            let set = pages.iter().filter(|&page| page >> bit & 1 == 1).count();
            assert!(set.abs_diff(MOVES / 2) < MOVES / 10, "bit {bit}: {set}");
        }
    }
}

#[test]
fn memory_stays_flat_however_often_modules_and_stacks_move() {
    let (host, mut mover) = start(5, 38, true);
    mover.add(module(1, 4, RunFlags::MOVES)).unwrap();
    let mut usage_after = |moves| {
        for _ in 0..moves {
            let (stack, _) = host.take_stack(0).unwrap();
            give_back(stack);
            mover.move_all();
        }
        (host.records.get(), host.pages_in_use())
    };
    let (records, pages) = usage_after(10);
    let (later_records, later_pages) = usage_after(2000);
    assert_eq!(later_records, records);
    // A mapping that lies across the end of a table needs another.
    assert!(later_pages <= pages + 4, "{pages} grew to {later_pages}");
}

#[test]
fn what_nobody_has_touched_moves_without_a_flush() {
    for (levels, bits) in [(4, 31), (5, 38)] {
        let (host, mut mover) = start(levels, bits, true);
        let modules: Vec<_> = (0..200).map(|it| module(it, 3, RunFlags::MOVES)).collect();
        modules.iter().for_each(|&code| mover.add(code).unwrap());
        let first = base_of(&modules[0]);
        mover.move_all();
        let tables = mover.statistics().table_pages;
        (0..30).for_each(|_| mover.move_all());

        assert_eq!(host.flushes.get(), 0);
        assert!(mover.statistics().table_pages < tables + tables / 20);
        assert_eq!(host.access(first), None);
        assert!(modules.iter().all(|code| host.runs(code, base_of(code))));
    }
}

#[test]
fn a_walk_that_ends_at_a_guard_page_costs_a_flush() {
    let (host, mut mover) = start(4, 31, false);
    let code = module(1, 1, RunFlags::MOVES);
    mover.add(code).unwrap();
    let old = base_of(&code);
    assert_eq!(host.access(Address(old.0 - 1)), None);
    mover.move_all();
    assert_eq!(host.flushes.get(), 1);
}

#[test]
fn tables_go_back_with_their_modules() {
    let (host, mut mover) = start(4, 31, false);
    let modules: Vec<_> = (0..300).map(|it| module(it, 1, RunFlags::NONE)).collect();
    modules.iter().for_each(|&code| mover.add(code).unwrap());
    assert!(mover.statistics().table_pages > 500);
    for code in &modules {
        assert!(host.runs(code, base_of(code)));
        mover.remove(code.module_id);
    }
    assert!(mover.statistics().table_pages <= 128);
}

#[test]
fn a_crowded_region_keeps_guard_pages_and_then_refuses() {
    let (host, mut mover) = start(4, 8, false);
    let modules = (0..).map(|number| module(number, 5, RunFlags::NONE));
    let added: Vec<_> = modules.take_while(|&it| mover.add(it).is_ok()).collect();
    assert!(added.len() > 10);
    for code in &added {
        let base = base_of(code);
        assert!(host.runs(code, base));
        assert_eq!(host.access(Address(base.0 - 1)), None);
        assert_eq!(host.access(base.plus(6 * PAGE_SIZE)), None);
    }
    assert_eq!(
        mover.add(module(999, 300, RunFlags::NONE)),
        Err(OutOfMemory)
    );
}

#[test]
fn a_module_without_memory_to_move_stays_where_it_is() {
    let (host, mut mover) = start(4, 31, false);
    let code = module(1, 600, RunFlags::MOVES);
    mover.add(code).unwrap();
    let base = base_of(&code);
    let mut failures = 0;
    for allowance in 0.. {
        host.allowance.set(Some(allowance));
        mover.move_all();
        if base_of(&code) != base {
            break;
        }
        failures += 1;
        assert!(host.runs(&code, base));
    }
    assert!(failures >= 4);
    assert_eq!(mover.statistics().failed_moves, failures);
    assert!(host.runs(&code, base_of(&code)));
}
