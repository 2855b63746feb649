// SPDX-License-Identifier: GPL-2.0

//! Following a plan.

use ironheap_base::{Address, PAGE_SIZE};
use ironheap_rerand::plan::{self, Edit, Header, Plan, PlanError, RunFlags, Sections, Target};
use proptest::prelude::*;

const HEADER: Header = Header {
    code_pages: 1,
    supported: RunFlags::MOVES,
    fixed_sites: [1, 2, 3, 4, 5],
};
const EDIT: Edit = Edit {
    target: Target::Text,
    offset: 0,
    when: RunFlags::NONE,
    unless: RunFlags::NONE,
    slot: None,
    bytes: &[1],
};
/// No branch may land where the second slot leads.
const GOT: [u8; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0];

fn encode(edits: &[Edit]) -> Vec<u8> {
    let mut bytes = Vec::new();
    HEADER.encode(&mut bytes);
    edits.iter().for_each(|edit| edit.encode(&mut bytes));
    bytes
}

/// The first bytes of the text and of the alternatives.
fn follow(plan: &[u8], flags: RunFlags) -> Result<(u8, u8), PlanError> {
    let (mut text, mut alternatives) = ([0; PAGE_SIZE], [0; 14]);
    let sections = Sections {
        text: &mut text,
        alternatives: &mut alternatives,
        got: &GOT,
    };
    Plan::parse(plan)?.apply(flags, sections, |address| address == 0)?;
    Ok((text[0], alternatives[0]))
}

#[test]
fn a_header_comes_back_as_it_was_written() {
    assert_eq!(Plan::parse(&encode(&[])).unwrap().header, HEADER);
}

#[test]
fn an_edit_needs_all_of_when_and_none_of_unless() {
    let plan = encode(&[Edit {
        when: RunFlags::MOVES | RunFlags::ENCRYPTS,
        unless: RunFlags::RETPOLINE | RunFlags::RETURN_THUNK,
        ..EDIT
    }]);
    let made = (0..=RunFlags::ALL.0).filter(|&flags| follow(&plan, RunFlags(flags)) == Ok((1, 0)));
    assert_eq!(
        Vec::from_iter(made),
        [(RunFlags::MOVES | RunFlags::ENCRYPTS).0]
    );
}

#[test]
fn a_later_edit_wins_and_each_goes_to_its_own_section() {
    let target = Target::Alternatives;
    let plan = encode(&[
        EDIT,
        Edit {
            bytes: &[2],
            ..EDIT
        },
        Edit { target, ..EDIT },
    ]);
    assert_eq!(follow(&plan, RunFlags::NONE), Ok((2, 1)));
}

#[test]
fn a_function_that_no_branch_may_land_on_keeps_its_retpoline() {
    let through = |slot| {
        let (unless, slot) = (RunFlags::RETPOLINE, Some(slot));
        follow(
            &encode(&[Edit {
                unless,
                slot,
                ..EDIT
            }]),
            RunFlags::NONE,
        )
    };
    assert_eq!(
        [0, 1, 2].map(through),
        [Ok((1, 0)), Ok((0, 0)), Err(PlanError::Mismatch)]
    );
}

#[test]
fn a_module_gets_no_more_than_it_can_do() {
    let cpu = RunFlags::RETPOLINE | RunFlags::RETURN_THUNK;
    let with = |supported| Header {
        supported,
        ..HEADER
    };
    assert_eq!(with(RunFlags::NONE).grant(RunFlags::ALL), cpu);
    assert_eq!(
        with(RunFlags::MOVES).grant(RunFlags::ALL),
        cpu | RunFlags::MOVES
    );
    let able = with(RunFlags::MOVES | RunFlags::ENCRYPTS);
    assert_eq!(able.grant(RunFlags::ALL), RunFlags::ALL);
    assert_eq!(able.grant(RunFlags::ENCRYPTS), RunFlags::NONE);
}

#[test]
fn each_error_is_named() {
    let whole = encode(&[EDIT]);
    let mut newer = whole.clone();
    newer[8] += 1;
    let offset = PAGE_SIZE as u32;
    assert_eq!(follow(&newer, RunFlags::NONE), Err(PlanError::WrongVersion));
    assert_eq!(
        follow(&whole[..whole.len() - 1], RunFlags::NONE),
        Err(PlanError::Damaged)
    );
    assert_eq!(
        follow(&encode(&[Edit { offset, ..EDIT }]), RunFlags::NONE),
        Err(PlanError::Mismatch)
    );
}

#[test]
fn the_text_starts_a_page_and_the_constant_is_one_aligned_word() {
    let check = |text, current, size| plan::check_addresses(Address(text), Address(current), size);
    assert_eq!(check(PAGE_SIZE, 8, 8), Ok(()));
    for (text, current, size) in [(16, 8, 8), (0, 4, 8), (0, 8, 0), (0, 8, 16)] {
        assert_eq!(check(text, current, size), Err(PlanError::Mismatch));
    }
}

#[test]
fn debugfs_names_the_strongest_protection() {
    let flags = [RunFlags::RETPOLINE, RunFlags::MOVES, RunFlags::ALL];
    assert_eq!(
        flags.map(RunFlags::describe),
        [c"placed", c"moving", c"encrypted"]
    );
}

proptest! {
    #[test]
    fn an_edit_that_is_cut_short_is_never_made(bytes: [u8; 9], cut in 1..21usize) {
        let plan = encode(&[Edit { bytes: &bytes, ..EDIT }]);
        prop_assert_eq!(follow(&plan[..plan.len() - cut], RunFlags::NONE), Err(PlanError::Damaged));
    }
}
