// SPDX-License-Identifier: GPL-2.0

//! Short programs, in all their orders with a scan.

use super::explorer::Place::{self, *};
use super::explorer::Step::{self, *};
use super::{explorer, LOST};
use crate::machine::{failure_of, Config, Flaw, SMALL};

const LASTING: [Place; 6] = [
    Object,
    BesideUserData,
    DirectAlias,
    Stack,
    RawPage,
    ExtraRange,
];

const THROUGH_A_MAPPING: &[Step] = &[Take(0, Object), Map, Put(0, Mapping), Unmap];
const INTO_A_NEW_PAGE: &[Step] = &[Take(0, Object), Alloc, Put(0, NewPage)];

fn explore(program: &[Step]) {
    let orders = explorer::explore(SMALL, program);
    // Three harvests, two flushes, the pause and a read concern any step.
    assert!(orders > 7 * program.len(), "{orders} of {program:?}");
}

#[test]
fn a_pointer_may_move_from_any_place_to_any_other() {
    for from in LASTING {
        for to in LASTING {
            explore(&[Take(0, from), Put(0, to)]);
        }
    }
}

#[test]
fn its_new_page_may_be_in_the_tlb_whether_clean_or_dirty() {
    for to in [Object, Stack, RawPage] {
        explore(&[Take(1, BesideUserData), Read(1, to), Put(1, to)]);
        explore(&[Take(1, BesideUserData), Write(1, to), Put(1, to)]);
    }
}

#[test]
fn it_may_pass_from_one_cpu_to_another() {
    for by in [Object, RawPage] {
        explore(&[Take(0, Stack), Put(0, by), Take(1, by), Put(1, ExtraRange)]);
    }
}

#[test]
fn it_may_be_written_through_a_mapping_that_goes_away() {
    explore(THROUGH_A_MAPPING);
}

#[test]
fn it_may_move_into_a_page_that_was_free_when_the_scan_began() {
    explore(INTO_A_NEW_PAGE);
    explore(&[Alloc, Take(1, Stack), Put(1, NewPage)]);
}

#[test]
fn it_may_move_while_a_pause_is_given_up() {
    // The large page is split after the first pause.
    explore(&[
        Take(1, Stack),
        Write(1, DirectAlias),
        Stall,
        Put(1, DirectAlias),
    ]);
    // The link is cached before the CPU that was held up clears its accessed bit.
    explore(&[
        Take(1, BesideUserData),
        Stall,
        Read(1, Object),
        Put(1, Object),
    ]);
}

#[test]
fn five_levels_of_tables_track_it_as_well() {
    let config = Config { levels: 5, ..SMALL };
    let program = [Take(1, Stack), Read(1, Object), Put(1, Object)];
    assert!(explorer::explore(config, &program) > 100);
}

fn is_lost(flaw: Flaw, program: &[Step]) {
    let flaw = Some(flaw);
    let failure = failure_of(|| _ = explorer::explore(Config { flaw, ..SMALL }, program));
    let failure = failure.expect("the model noticed nothing");
    assert!(failure.starts_with(LOST), "{failure}");
}

#[test]
fn an_untracked_scan_loses_it() {
    is_lost(Flaw::UntrackedScan, &[Take(0, Object), Put(0, RawPage)]);
}

#[test]
fn a_scan_without_the_flush_after_a_harvest_loses_it() {
    for to in [Object, RawPage] {
        is_lost(Flaw::NoFlushAfterHarvest, &[Take(0, Stack), Put(0, to)]);
    }
}

#[test]
fn a_harvest_that_trusts_the_accessed_bits_of_links_loses_it() {
    let program = [Take(1, BesideUserData), Read(1, Object), Put(1, Object)];
    is_lost(Flaw::LinksForget, &program);
}

#[test]
fn a_kernel_that_does_not_do_its_part_loses_it() {
    is_lost(Flaw::RegistersNotSaved, &[Take(0, Object), Put(0, Stack)]);
    is_lost(Flaw::NewPagesNotNoted, INTO_A_NEW_PAGE);
    is_lost(Flaw::UnmappingNotNoted, THROUGH_A_MAPPING);
}
