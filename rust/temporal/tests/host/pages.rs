// SPDX-License-Identifier: GPL-2.0

//! Which pages a scan reads, and what it does to the page tables. A read of a poisoned page fails
//! the test.

use crate::machine::tasks::{self, Event};
use crate::machine::{memory, mmu, Config, System, GIB, MIB, SMALL};
use ironheap_base::{Address, Frame, PAGE_SIZE};
use ironheap_slab::{Pages, Policy};
use ironheap_temporal::{Alias, PageKind, Statistic};
use std::sync::atomic::Ordering::Relaxed;

/// A system, and an alias that waits for a scan.
fn with_dead_slab() -> (System, Address) {
    let system = System::small();
    let object = system.alloc_large(0);
    system.free(object);
    (system, object)
}

/// What a scan reads beside the stacks, of which its pause reads each again.
fn bytes_read(system: &System) -> usize {
    system.scan(Pages::Release);
    system.statistic(Statistic::LastScanBytes) - 2 * SMALL.cpus * PAGE_SIZE
}

#[test]
fn only_the_kernels_own_data_is_read() {
    use PageKind::{Constant, Free, Kernel, Metadata, Poisoned, Slab, Typed, User};
    for kind in [
        Free, Poisoned, Slab, Typed, User, Metadata, Constant, Kernel,
    ] {
        let (system, stale) = with_dead_slab();
        mmu::write(0, system.pages(0, kind), stale.0);
        let pages = usize::from(kind == Kernel);
        assert_eq!(bytes_read(&system), pages * PAGE_SIZE, "{kind:?}");
        assert_eq!(system.alias(stale) == Alias::Closed, kind == Kernel);
    }
}

#[test]
fn of_a_slab_that_is_not_wiped_only_live_objects_are_read() {
    for (has_late_readers, bytes) in [(false, PAGE_SIZE), (true, 2 * 64)] {
        let system = System::small();
        let policy = Policy {
            has_late_readers,
            ..Policy::default()
        };
        let cache = system.special_cache("tested", 64, 0, policy);
        let [_, dead, _] = [(); 3].map(|()| system.alloc(&cache));
        system.free(dead);
        assert_eq!(bytes_read(&system), bytes);
    }
}

#[test]
fn a_page_that_has_left_the_direct_map_is_not_read() {
    let system = System::small();
    let frame = system.frame_of(system.pages(0, PageKind::Kernel));
    memory::with(|memory| memory.hidden.push(frame));
    assert_eq!(bytes_read(&system), 0);
}

#[test]
fn poisoned_pages_are_left_out_and_their_neighbours_are_not() {
    let (system, stale) = with_dead_slab();
    let slab = system.alloc(&system.cache(64));
    for address in [
        system.pages(0, PageKind::Kernel),
        slab,
        system.extra_range(),
    ] {
        let frame = system.frame_of(address);
        memory::with(|memory| memory.set_kind(frame, 1, PageKind::Poisoned));
    }
    mmu::write(0, system.extra_range(), stale.0);
    assert_eq!(bytes_read(&system), PAGE_SIZE / 2);
    assert_eq!(system.alias(stale), Alias::Closed);
}

#[test]
fn memory_is_read_only_while_it_is_online() {
    let system = System::small();
    let first = system.frame_of(system.pages(8, PageKind::Kernel));
    let frames = Frame(first.0 + 3)..Frame(first.0 + 203);
    system.layer.remove_ram(frames.clone());
    assert_eq!(bytes_read(&system), 56 * PAGE_SIZE);
    system.add_ram(frames);
    assert_eq!(bytes_read(&system), 256 * PAGE_SIZE);
}

#[test]
fn a_scan_leaves_the_untracked_entries_alone() {
    let system = System::small();
    let pages = [system.untracked_page(), system.vmap(system.stack(0))];
    let entries = || pages.map(|it| mmu::with(|mmu| mmu.end_of(it).entry.load(Relaxed)));
    pages.into_iter().for_each(|page| mmu::write(0, page, 1));
    let before = entries();
    system.scan(Pages::Keep);
    assert!(entries()[0] == before[0] && entries()[1] != before[1]);
}

#[test]
fn a_harvest_follows_the_links_of_which_efi_has_copies() {
    for levels in [4, 5] {
        let system = System::boot(Config { levels, ..SMALL });
        let page = system.page_behind_copied_links();
        let entry = || mmu::with(|mmu| mmu.end_of(page).entry.load(Relaxed));
        let dirty = entry();
        system.scan(Pages::Keep);
        assert_ne!(entry(), dirty);
    }
}

/// Whether a page that is written throughout some scans ends up with an entry of its own.
fn is_split(ram: usize, kind: PageKind, order: u8) -> bool {
    let system = System::boot(Config { ram, ..SMALL });
    let page = system.pages(order, kind);
    tasks::observe(move |event| {
        if event == Event::Lap {
            mmu::write(1, page, 0)
        }
        0
    });
    (0..2).for_each(|_| system.scan(Pages::Keep));
    mmu::with(|mmu| mmu.end_of(page).level == 0)
}

#[test]
fn a_large_page_is_split_if_it_is_written_and_has_much_to_read() {
    for ram in [128 * MIB, 2 * GIB] {
        assert!(is_split(ram, PageKind::Kernel, 3));
        assert!(!is_split(ram, PageKind::Kernel, 2));
        assert!(!is_split(ram, PageKind::User, 3));
    }
}
