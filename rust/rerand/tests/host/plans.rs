// SPDX-License-Identifier: GPL-2.0

//! Following a plan.

use ironheap_base::PAGE_SIZE;
use ironheap_rerand::plan::{Edit, Facts, Flaw, Header, Plan, Sections, Target};
use proptest::prelude::*;

const HEADER: Header = Header {
    code_pages: 1,
    abilities: Facts::MOVES,
    fixed_sites: [1, 2, 3, 4, 5],
};
const EDIT: Edit = Edit {
    target: Target::Text,
    offset: 0,
    when: Facts::NONE,
    unless: Facts::NONE,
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
fn follow(plan: &[u8], facts: Facts) -> Result<(u8, u8), Flaw> {
    let (mut text, mut alternatives) = ([0; PAGE_SIZE], [0; 14]);
    let sections = Sections {
        text: &mut text,
        alternatives: &mut alternatives,
        got: &GOT,
    };
    Plan::parse(plan)?.apply(facts, sections, |address| address == 0)?;
    Ok((text[0], alternatives[0]))
}

#[test]
fn a_header_comes_back_as_it_was_written() {
    assert_eq!(Plan::parse(&encode(&[])).unwrap().header, HEADER);
}

#[test]
fn an_edit_needs_all_of_when_and_none_of_unless() {
    let plan = encode(&[Edit {
        when: Facts::MOVES | Facts::ENCRYPTS,
        unless: Facts::RETPOLINE | Facts::RETURN_THUNK,
        ..EDIT
    }]);
    let made = (0..=Facts::ALL.0).filter(|&facts| follow(&plan, Facts(facts)) == Ok((1, 0)));
    assert_eq!(Vec::from_iter(made), [(Facts::MOVES | Facts::ENCRYPTS).0]);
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
    assert_eq!(follow(&plan, Facts::NONE), Ok((2, 1)));
}

#[test]
fn a_function_that_no_branch_may_land_on_keeps_its_retpoline() {
    let through = |slot| {
        let (unless, slot) = (Facts::RETPOLINE, Some(slot));
        follow(
            &encode(&[Edit {
                unless,
                slot,
                ..EDIT
            }]),
            Facts::NONE,
        )
    };
    assert_eq!(
        [0, 1, 2].map(through),
        [Ok((1, 0)), Ok((0, 0)), Err(Flaw::Misfit)]
    );
}

#[test]
fn a_module_gets_no_more_than_it_can_do() {
    let cpu = Facts::RETPOLINE | Facts::RETURN_THUNK;
    let with = |abilities| Header {
        abilities,
        ..HEADER
    };
    assert_eq!(with(Facts::NONE).grant(Facts::ALL), cpu);
    assert_eq!(with(Facts::MOVES).grant(Facts::ALL), cpu | Facts::MOVES);
    let able = with(Facts::MOVES | Facts::ENCRYPTS);
    assert_eq!(able.grant(Facts::ALL), Facts::ALL);
    assert_eq!(able.grant(Facts::ENCRYPTS), Facts::NONE);
}

#[test]
fn each_flaw_is_named() {
    let whole = encode(&[EDIT]);
    let mut newer = whole.clone();
    newer[8] += 1;
    let offset = PAGE_SIZE as u32;
    assert_eq!(follow(&newer, Facts::NONE), Err(Flaw::Foreign));
    assert_eq!(
        follow(&whole[..whole.len() - 1], Facts::NONE),
        Err(Flaw::Damaged)
    );
    assert_eq!(
        follow(&encode(&[Edit { offset, ..EDIT }]), Facts::NONE),
        Err(Flaw::Misfit)
    );
}

proptest! {
    #[test]
    fn an_edit_that_is_cut_short_is_never_made(bytes: [u8; 9], cut in 1..21usize) {
        let plan = encode(&[Edit { bytes: &bytes, ..EDIT }]);
        prop_assert_eq!(follow(&plan[..plan.len() - cut], Facts::NONE), Err(Flaw::Damaged));
    }
}
