// SPDX-License-Identifier: GPL-2.0

//! Which alias a block gets, what that costs, and when there is none.

use crate::machine::tasks::{self, MICROSECOND};
use crate::machine::{metadata, mmu, Config, Request, System, GIB, METHODS, SMALL};
use ironheap_base::{Address, Frame, MAX_ORDER, PAGE_SIZE};
use ironheap_slab::Pages;
use ironheap_temporal::{Alias, Frames, NoAlias, PageKind, Statistic, UnusedAlias};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

/// Its windows have 32 cells for the largest blocks.
const CRAMPED: Config = Config {
    windows: Some(4 * GIB),
    ..SMALL
};

/// Maps the first frames, which nothing else uses.
fn map(system: &System, order: u8) -> Result<Address, NoAlias> {
    // SAFETY: They are aligned, and the heap gets the last frames first.
    (system.layer).map(unsafe { Frames::new(Frame(0), order) }, Request::Ordinary)
}

fn unmap(system: &System, alias: Address, order: u8) {
    // SAFETY: It is from `map`, and no memory that a scan reads has it.
    (system.layer.windows()).unmap_unused(unsafe { UnusedAlias::new(alias, order) })
}

fn frame_of(address: Address) -> Option<Frame> {
    mmu::with(|mmu| mmu.frame_of(address))
}

fn tables(system: &System) -> usize {
    system.statistic(Statistic::TableBytes) / PAGE_SIZE
}

#[test]
fn each_block_is_aligned_and_has_unmapped_pages_on_both_sides() {
    for config in [SMALL, Config { levels: 5, ..SMALL }] {
        let system = System::boot(config);
        let orders = (0..100).flat_map(|_| 0..=MAX_ORDER);
        let blocks = Vec::from_iter(orders.map(|order| (map(&system, order).unwrap(), order)));
        for &(alias, order) in &blocks {
            let (bytes, last) = (PAGE_SIZE << order, (1 << order) - 1);
            assert!(system.layout().contains(alias) && alias.0 % bytes == 0);
            let around = [alias.0 - 1, alias.0, alias.0 + bytes - 1, alias.0 + bytes];
            let frames = around.map(|it| frame_of(Address(it)).map(|frame| frame.0));
            assert_eq!(frames, [None, Some(0), Some(last), None], "{alias:x?}");
        }
        let different = BTreeSet::from_iter(blocks.iter().map(|(alias, _)| alias));
        assert_eq!(different.len(), blocks.len());
    }
}

#[test]
fn single_pages_use_all_sets_of_a_tlb() {
    let system = System::small();
    let sets = (0..64).map(|_| map(&system, 0).unwrap().0 / PAGE_SIZE % 16);
    assert_eq!(BTreeSet::from_iter(sets).len(), 16);
}

#[test]
fn the_windows_end_where_their_layout_says() {
    let system = System::small();
    let (windows, start) = (system.layer.windows(), system.layout().start.0);
    let end = start + system.layout().bytes;
    for inside in [start, end - 1] {
        assert_eq!(windows.alias(Address(inside)), Some(Alias::Clean));
    }
    for outside in [0, start - 1, end, usize::MAX] {
        assert_eq!(windows.alias(Address(outside)), None);
    }
}

#[test]
fn each_cpu_fills_a_leaf_of_its_own() {
    let system = System::boot(Config { cpus: 4, ..SMALL });
    let leaves = RefCell::new(BTreeSet::new());
    let fill = |cpu| {
        for _ in 0..31 {
            let leaf = map(&system, 0).unwrap().0 >> 21;
            leaves.borrow_mut().insert((leaf, cpu));
            tasks::sleep(1);
        }
    };
    tasks::beside(0..4, &fill, || ());
    // There is one middle table.
    assert_eq!((leaves.take().len(), tables(&system)), (4, 5));
}

#[test]
fn a_cell_goes_from_live_to_closed_to_clean_and_its_leaves_go() {
    for method in METHODS {
        for order in [0, 3, 4, 9, MAX_ORDER] {
            let system = System::boot(Config { method, ..SMALL });
            let block = system.alloc_large(order);
            let last = block.plus((PAGE_SIZE << order) - 1);
            system.free(block);
            assert_eq!(system.alias(last), Alias::Live);
            system.rotate(Pages::Release);
            assert_eq!((system.alias(last), frame_of(last)), (Alias::Closed, None));
            system.scan(Pages::Release);
            assert_eq!((system.alias(last), tables(&system)), (Alias::Clean, 1));
        }
    }
}

#[test]
fn a_pointer_into_either_leaf_of_the_largest_block_keeps_its_cell_and_no_table() {
    for offset in [0, (PAGE_SIZE << MAX_ORDER) - 1] {
        let system = System::small();
        let [block, other] = [(); 2].map(|()| system.alloc_large(MAX_ORDER));
        mmu::write(0, system.stack(0), block.0 + offset);
        [block, other].into_iter().for_each(|it| system.free(it));
        system.scan(Pages::Release);
        let aliases = [block, other].map(|it| system.alias(it));
        assert_eq!(aliases, [Alias::Closed, Alias::Clean]);
        let blocked = system.statistic(Statistic::BlockedPages);
        assert_eq!((blocked, tables(&system)), (1 << MAX_ORDER, 1));
    }
}

#[test]
fn blocked_cells_of_one_order_leave_the_others_theirs() {
    let system = System::boot(CRAMPED);
    let (page, mut blocks) = (system.pages(0, PageKind::Kernel), Vec::new());
    while let Some(block) = system.try_alloc_large(MAX_ORDER) {
        mmu::write(0, page.plus(8 * blocks.len()), block.0);
        blocks.push(block);
        system.free(block);
        system.scan(Pages::Release);
    }
    assert_eq!(blocks.len(), 32);
    assert_eq!(map(&system, MAX_ORDER), Err(NoAlias::AllUsed));
    assert!((0..MAX_ORDER).all(|order| map(&system, order).is_ok()));

    mmu::write(0, page.plus(8 * 5), 0);
    system.scan(Pages::Release);
    assert_eq!(map(&system, MAX_ORDER), Ok(blocks[5]));
}

#[test]
fn clean_cells_are_used_again_before_the_windows_grow() {
    let system = System::small();
    let mut highest = Address(0);
    for _ in 0..10 {
        let aliases = Vec::from_iter((0..1000).map(|_| map(&system, 0).unwrap()));
        highest = highest.max(*aliases.iter().max().unwrap());
        aliases.into_iter().for_each(|it| unmap(&system, it, 0));
        system.scan(Pages::Release);
    }
    // A cell has 16 pages.
    assert!(highest.offset_from(system.layout().start) < 1100 * 16 * PAGE_SIZE);
}

#[test]
fn an_alias_that_was_never_used_waits_for_a_scan_too() {
    let system = System::small();
    let alias = map(&system, 2).unwrap();
    unmap(&system, alias, 2);
    assert_eq!(
        (system.alias(alias), frame_of(alias)),
        (Alias::Closed, None)
    );
    system.scan(Pages::Keep);
    assert_eq!(map(&system, 2), Ok(alias));
}

#[test]
fn a_block_that_gets_no_table_wastes_none() {
    // Two pages for the state of the cells, a middle table, and two leaves.
    for pages in 0..5 {
        let system = System::small();
        metadata::limit(pages);
        assert_eq!(map(&system, MAX_ORDER), Err(NoAlias::OutOfMemory));
        metadata::limit(usize::MAX);
        let alias = map(&system, MAX_ORDER).unwrap();
        assert_eq!((frame_of(alias), tables(&system)), (Some(Frame(0)), 3));
    }
}

#[test]
fn rotations_and_scans_need_no_memory() {
    let system = System::small();
    let [kept, other] = [(); 2].map(|()| system.alloc_large(0));
    mmu::write(0, system.stack(0), kept.0);
    [kept, other].into_iter().for_each(|it| system.free(it));
    metadata::limit(0);
    system.scan(Pages::Release);
    let aliases = [kept, other].map(|it| system.alias(it));
    assert_eq!(aliases, [Alias::Closed, Alias::Clean]);
}

#[test]
fn a_mapper_may_stall_anywhere_while_the_last_block_in_its_leaf_goes() {
    for stall_at in 0..30 {
        let system = System::small();
        system.free(system.alloc_large(0));
        tasks::stall(0, stall_at);
        let rotate = |_| system.rotate(Pages::Keep);
        let alias = tasks::beside([1], &rotate, || map(&system, 0).unwrap());
        assert_eq!(frame_of(alias), Some(Frame(0)), "{stall_at}");
    }
}

#[test]
fn two_mappers_that_race_for_a_table_get_the_same_one() {
    for stall_at in 0..30 {
        let system = System::small();
        tasks::stall(0, stall_at);
        let check = |_| assert_eq!(frame_of(map(&system, 0).unwrap()), Some(Frame(0)));
        tasks::beside([1], &check, || check(0));
        assert_eq!(tables(&system), 3);
    }
}

/// Has the second CPU cache what it can of `address` at every point, and tasks take turns there.
fn keep_prefetching(address: Address) {
    tasks::observe(move |_| {
        let _ = mmu::with(|mmu| mmu.translate(1, address, false));
        1
    })
}

/// A leaf is unlinked after a rotation's flush, which can come after the last of a scan's.
#[test]
fn no_block_gets_a_new_leaf_while_a_cpu_may_have_the_link_to_the_old_one() {
    let ends_at = Cell::new(0);
    for delay in (0..)
        .map(|it| it * MICROSECOND / 2)
        .take_while(|&it| it <= ends_at.get())
    {
        let system = System::small();
        // The last keeps the leaf, in which all others are candidates.
        let blocks = Vec::from_iter((0..32).map(|_| system.alloc_large(0)));
        blocks[..31].iter().for_each(|&block| system.free(block));
        system.rotate(Pages::Release);
        let (last, start) = (blocks[31], tasks::now());
        system.free(last);
        keep_prefetching(last);
        let rotate = |_| {
            tasks::sleep(delay);
            system.rotate(Pages::Release)
        };
        tasks::beside([1], &rotate, || {
            system.scan(Pages::Keep);
            ends_at.set(tasks::now() - start)
        });
        for _ in 0..32 {
            let block = system.alloc_large(0);
            assert!(
                mmu::with(|mmu| mmu.translate(1, block, true)).is_ok(),
                "{delay}"
            );
        }
    }
}

#[test]
fn nor_does_one_in_the_span_that_its_cpu_is_filling() {
    let system = System::small();
    let old = system.alloc_large(0);
    system.free(old);
    keep_prefetching(old);
    system.rotate(Pages::Release);
    let block = system.alloc_large(0);
    assert!(mmu::with(|mmu| mmu.translate(1, block, true)).is_ok());
}
