// SPDX-License-Identifier: GPL-2.0

//! The words in reports and on the command line, which people script against.

#![cfg(not(loom))]

use ironheap_base::{Address, Damage, Kind, Mistake, Name, Response, Violation};

const LAYERS: Kind = Kind {
    counter: c"slip",
    text: "some slip",
};

#[test]
fn each_mistake_has_its_message_and_its_counter() {
    let actual = Name::new(b"cred");
    let cases = [
        (
            Mistake::DoubleFree,
            "double free in cache filp",
            c"double_free",
        ),
        (
            Mistake::InteriorFree { offset: 8 },
            "interior free in cache filp at offset 8",
            c"interior_free",
        ),
        (
            Mistake::ForeignFree,
            "foreign free in cache filp",
            c"foreign_free",
        ),
        (
            Mistake::NeverAllocatedFree,
            "never-allocated free in cache filp",
            c"never_allocated_free",
        ),
        (
            Mistake::WrongCacheFree { actual },
            "wrong-cache free in cache filp of an object from cred",
            c"wrong_cache_free",
        ),
        (
            Mistake::UsercopyOverrun {
                offset: 4,
                length: 99,
            },
            "usercopy overrun in cache filp of 99 bytes at offset 4",
            c"usercopy_overrun",
        ),
        (
            Mistake::BlockedAccess { reason: "a write" },
            "blocked access in cache filp: a write",
            c"blocked_access",
        ),
        (
            Mistake::Other {
                kind: &LAYERS,
                reason: None,
            },
            "some slip in cache filp",
            c"slip",
        ),
        (
            Mistake::Other {
                kind: &LAYERS,
                reason: Some("why"),
            },
            "some slip in cache filp: why",
            c"slip",
        ),
        (
            Mistake::OverwrittenRedZone(Damage::find(&[7, 1, 7, 2, 7], -2, 7).unwrap()),
            "overwritten red zone in cache filp at offset -1: 01 07 02",
            c"overwritten_red_zone",
        ),
        (
            Mistake::OverwrittenPoison(Damage::find(&[0; 9], 8, 7).unwrap()),
            "overwritten poison in cache filp at offset 8: 00 00 00 00 00 00 00 00",
            c"overwritten_poison",
        ),
        (
            Mistake::WriteAfterFree(Damage::find(&[0, 0, 0xde, 0, 0xad, 0], 0, 0).unwrap()),
            "write after free in cache filp at offset 2: de 00 ad",
            c"write_after_free",
        ),
        (
            Mistake::OverwrittenCanary(Damage::find(&[0x41], 21, 0x80).unwrap()),
            "overwritten canary in cache filp at offset 21: 41",
            c"overwritten_canary",
        ),
        (
            Mistake::OutOfBounds {
                is_write: true,
                offset: 64,
            },
            "out of bounds in cache filp: a write at offset 64",
            c"out_of_bounds",
        ),
        (
            Mistake::OutOfBounds {
                is_write: false,
                offset: -1,
            },
            "out of bounds in cache filp: a read at offset -1",
            c"out_of_bounds",
        ),
        (
            Mistake::CorruptFreeList,
            "corrupt free list in cache filp",
            c"corrupt_free_list",
        ),
    ];
    for (mistake, message, counter) in cases {
        let violation = Violation {
            mistake,
            address: Address(0x1234),
            cache: Some(Name::new(b"filp")),
        };
        assert_eq!(violation.to_string(), message);
        assert_eq!(violation.kind().counter, counter);
    }
}

#[test]
fn a_violation_may_be_in_no_cache() {
    let violation = Violation {
        mistake: Mistake::ForeignFree,
        address: Address(0),
        cache: None,
    };
    assert_eq!(violation.to_string(), "foreign free in no cache");
}

#[test]
fn a_name_cannot_break_the_line() {
    assert_eq!(Name::new(b"a b\n\x1b\0\x7f\xff~").to_string(), "a b?????~");
}

#[test]
fn a_long_name_is_cut() {
    assert_eq!(Name::new(&[b'x'; 100]).to_string(), "x".repeat(40));
}

#[test]
fn responses_are_listed_by_discriminant() {
    assert!((0..)
        .zip(Response::ALL)
        .all(|(index, response)| response as usize == index));
}

#[test]
fn a_response_is_chosen_by_its_exact_name() {
    assert_eq!(
        [c"warn", c"oops", c"panic"].map(Response::from_name),
        Response::ALL.map(Some)
    );
    assert_eq!(
        [c"", c"WARN", c"pan", c"oops "].map(Response::from_name),
        [None; 4]
    );
}
