// SPDX-License-Identifier: GPL-2.0

//! The counters and the texts that the manual documents.

use ironheap_base::{Address, Name, Violation};
use ironheap_lists::Fault;

fn report(fault: Fault) -> (&'static str, String) {
    let violation = Violation {
        mistake: fault.mistake(),
        address: Address(0),
        cache: Some(Name::new(b"jobs")),
    };
    (
        violation.kind().counter.to_str().unwrap(),
        violation.to_string(),
    )
}

#[test]
fn double_adds_and_deletes_have_counters_of_their_own() {
    for (fault, counter, text) in [
        (Fault::DoubleAdd, "double_list_add", "double list add"),
        (
            Fault::DoubleDelete,
            "double_list_delete",
            "double list delete",
        ),
    ] {
        assert_eq!(report(fault), (counter, format!("{text} in cache jobs")));
    }
}

#[test]
fn every_other_fault_is_a_bad_reference_with_a_reason() {
    for (fault, reason) in [
        (Fault::Zeroed, "it is zero"),
        (Fault::Forged, "it leads to no magazine"),
        (Fault::Borrowed, "it is another's"),
        (Fault::Stale, "it is stale"),
        (Fault::WrongList, "the entry is on another list"),
        (Fault::NotListed, "the entry is on no list"),
        (Fault::StillListed, "the entry is still on a list"),
        (Fault::NoReservation, "no room is reserved"),
        (
            Fault::WrongReservation,
            "the wrong kind of room is reserved",
        ),
    ] {
        let line = format!("bad list reference in cache jobs: {reason}");
        assert_eq!(report(fault), ("bad_list_reference", line));
    }
}
