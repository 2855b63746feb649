// SPDX-License-Identifier: GPL-2.0

//! Which pages a scan reads. A read of one that is poisoned or not mapped fails the test.

use crate::system::{write, System};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_temporal::{Method, PageKind, Statistic};
use std::rc::Rc;

/// A system, and an alias that waits for a scan.
fn with_dead_slab() -> (Rc<System>, Address) {
    let system = System::boot(Method::Unmap);
    let object = system.alloc(&system.cache(PAGE_SIZE, 0));
    system.free(object);
    (system, object)
}

/// The bytes that a scan reads, and the pages that it finds pointers to.
fn scan(system: &System) -> [usize; 2] {
    system.scan();
    [Statistic::LastScanBytes, Statistic::BlockedPages].map(|it| system.statistic(it))
}

#[test]
fn only_the_kernels_own_data_is_read() {
    use PageKind::{Constant, Free, Kernel, Metadata, Typed, Unaccepted, User};
    for kind in [Free, Unaccepted, Typed, User, Metadata, Constant, Kernel] {
        let (system, stale) = with_dead_slab();
        write(system.page(kind), stale);
        let pages = usize::from(kind == Kernel);
        assert_eq!(scan(&system), [pages * PAGE_SIZE, pages], "{kind:?}");
    }
}

#[test]
fn of_a_slab_only_live_objects_are_read() {
    let system = System::boot(Method::Unmap);
    let cache = system.cache(64, 0);
    let [_, dead, _] = [(); 3].map(|()| system.alloc(&cache));
    system.free(dead);
    assert_eq!(scan(&system), [2 * 64, 0]);
}

#[test]
fn a_page_that_has_left_the_direct_map_is_not_read() {
    let system = System::boot(Method::Unmap);
    system.unmap(system.page(PageKind::Kernel));
    assert_eq!(scan(&system), [0, 0]);
}

#[test]
fn poisoned_pages_are_left_out_and_their_neighbours_are_not() {
    let (system, stale) = with_dead_slab();
    // First, as the allocation below may wait for a scan.
    write(system.extra_range().plus(PAGE_SIZE - 8), stale);
    system.poison(system.page(PageKind::Kernel));
    system.poison(system.alloc(&system.cache(64, 0)));
    system.poison(system.extra_range());
    assert_eq!(scan(&system), [PAGE_SIZE, 1]);
}
