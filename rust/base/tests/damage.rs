// SPDX-License-Identifier: GPL-2.0

//! Which bytes a report shows, where each has a value of its own to keep.

#![cfg(not(loom))]

use ironheap_base::Damage;

const EXPECTED: [u8; 12] = [0x80, 0, 2, 3, 4, 5, 6, 7, 0, 0, 0, 0];

/// The damage to bytes that start at offset 20, if those at `places` are made 0xee.
fn shown(places: &[usize]) -> Option<String> {
    let mut found = EXPECTED;
    places.iter().for_each(|&place| found[place] = 0xee);
    let bytes = (20..).zip(found).zip(EXPECTED);
    Damage::among(bytes.map(|((at, found), expected)| (at, found, expected)))
        .map(|damage| damage.to_string())
}

#[test]
fn bytes_that_are_as_expected_are_no_damage() {
    assert_eq!(shown(&[]), None);
    assert_eq!(Damage::among([].into_iter()), None);
}

#[test]
fn damage_runs_from_the_first_wrong_byte_to_the_last() {
    assert_eq!(shown(&[0]).unwrap(), "at offset 20: ee");
    assert_eq!(shown(&[11]).unwrap(), "at offset 31: ee");
    assert_eq!(shown(&[2, 5]).unwrap(), "at offset 22: ee 03 04 ee");
}

#[test]
fn damage_that_goes_on_is_cut_after_eight_bytes() {
    let cut = "at offset 21: ee 02 03 04 05 06 07 00";
    assert_eq!(shown(&[1, 9]).unwrap(), cut);
    assert_eq!(shown(&[1, 11]).unwrap(), cut);
}
