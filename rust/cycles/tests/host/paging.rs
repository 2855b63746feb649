// SPDX-License-Identifier: GPL-2.0
use crate::guest::*;

const PAGES: u64 = 32;

fn touch(guest: &mut Guest, start: u64, pages: u64) {
    (0..pages).for_each(|page| guest.load(0, start + page * 4096));
}

/// The walks for user pages and for the kernel's, after `event`.
fn walks_after(event: impl Fn(&mut Guest)) -> [u64; 2] {
    [USER, SMALL].map(|start| {
        let mut guest = Guest::new(1);
        touch(&mut guest, start, PAGES);
        event(&mut guest);
        guest.run(0);
        count(&guest.measure(|it| touch(it, start, PAGES)), "tlb_miss")
    })
}

#[test]
fn the_size_of_a_page_is_that_in_the_tables() {
    let misses = |start, pages| {
        let span = Guest::new(1).measure_warm(|it| touch(it, start, pages));
        [count(&span, "tlb_refill"), count(&span, "tlb_miss")]
    };
    assert_eq!(misses(SMALL, 32), [0, 0]);
    assert_eq!(misses(SMALL, 512), [512, 0]);
    assert_eq!(misses(SMALL, 4096), [0, 4096]);
    assert_eq!(misses(DIRECT, 4096), [0, 0]);
}

#[test]
fn a_flush_spares_global_pages_unless_it_is_for_them() {
    assert_eq!(
        walks_after(|it| it.run_at(0, WORK, &[WRITE_CR3])),
        [PAGES, 0]
    );
    assert_eq!(
        walks_after(|it| it.run_at(0, WORK, &[&[0x0f, 0x22, 0xe0]])),
        [PAGES; 2]
    );
}

#[test]
fn isolation_flushes_nothing() {
    assert_eq!(walks_after(|it| it.run_at(0, ENTRY, &[WRITE_CR3])), [0, 0]);
}

fn write_through_gate(guest: &mut Guest) {
    guest.run_at(0, OPEN_GATE, &[WRITE_CR3]);
    guest.store(0, GATED);
    guest.run_at(0, SHUT_GATE, &[WRITE_CR3]);
}

#[test]
fn the_private_gate_walks_its_own_pages_each_time_and_flushes_no_others() {
    let span = Guest::new(1).measure_warm(|it| (0..3).for_each(|_| write_through_gate(it)));
    assert_eq!([count(&span, "tlb_miss"), count(&span, "unmapped")], [3, 0]);
    assert_eq!(walks_after(write_through_gate), [0, 0]);
}

#[test]
fn six_address_spaces_keep_their_entries() {
    let visit =
        |last: u64| walks_after(|it| (2..=last).chain([1]).for_each(|space| it.switch(0, space)));
    assert_eq!(visit(6), [0, 0]);
    assert_eq!(visit(7), [PAGES, 0]);
    assert_eq!(walks_after(|it| it.switch(0, 2)), [PAGES, 0]);
}

#[test]
fn a_page_that_is_mapped_anew_is_walked_again() {
    let walks = walks_after(|it| {
        it.remap(SMALL, 200 * MIB);
        it.run_at(0, WORK, &[&[0x0f, 0x01, 0x38]]);
    });
    assert_eq!(walks, [0, 1]);
}

#[test]
fn a_space_that_was_flushed_meanwhile_loses_its_entries() {
    let walks = walks_after(|it| {
        it.switch(0, 2);
        it.flushes += 1;
        it.switch(0, 1);
    });
    assert_eq!(walks, [PAGES, 0]);
}

#[test]
fn code_keeps_its_frame_when_its_first_address_goes() {
    let span = Guest::new(1).measure(|it| {
        it.rerun(SMALL, 3, |it| {
            it.remap(SMALL, 200 * MIB);
            it.run_at(0, WORK, &[&[0x0f, 0x01, 0x38]]);
        })
    });
    assert_eq!(count(&span, "code_miss"), 1);
}

#[test]
fn an_access_without_a_page_is_not_free() {
    let span = Guest::new(1).measure(|it| it.load(0, USER + 2 * MIB));
    assert_eq!(count(&span, "unmapped"), 1);
}
