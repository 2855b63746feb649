// SPDX-License-Identifier: GPL-2.0

//! The counts of credentials and of group lists, and the secrets that guard the first.

use crate::store::{Interrupted, SECRETS};
use ironheap_base::{Address, PlainStore, WritesAnywhere};
use ironheap_ksmap::{CodedCount, CredCount, GroupCount, Holders, Miscount, Tag};
use std::sync::atomic::Ordering::Relaxed;

const CRED: Address = Address(0xffff_fe80_0020_0100);

fn started<S: WritesAnywhere>(nonce: u32) -> CredCount<'static, S> {
    let count = CredCount {
        secrets: &SECRETS,
        tag: SECRETS.tag(CRED, nonce),
        coded: Box::leak(Box::<CodedCount>::default()),
        holders: Box::leak(Box::<Holders<S>>::default()),
    };
    count.start();
    count
}

#[test]
fn a_tag_is_positive_and_fits_one_address() {
    for nonce in [0, 1, 0x1234_5678, u32::MAX] {
        let tag = SECRETS.tag(CRED, nonce);
        assert!(tag.0 as isize > 0 && SECRETS.is_tag_of(tag, CRED));
        assert!((1..4096).all(|offset| !SECRETS.is_tag_of(tag, CRED.plus(offset))));
        assert!((0..64).all(|bit| !SECRETS.is_tag_of(Tag(tag.0 ^ 1 << bit), CRED)));
    }
    assert!(!SECRETS.is_tag_of(Tag(0), CRED));
}

#[test]
fn each_bit_of_a_sealed_pointer_changes_much_of_its_seal() {
    let seal = SECRETS.seal(CRED, CRED.0);
    for bit in 0..64 {
        for other in [
            SECRETS.seal(CRED, CRED.0 ^ 1 << bit),
            SECRETS.seal(Address(CRED.0 ^ 1 << bit), CRED.0),
        ] {
            assert!((seal ^ other).count_ones() >= 16, "bit {bit}");
        }
    }
}

#[test]
fn only_the_last_put_frees_and_a_dead_count_stays_dead() {
    let count = started::<PlainStore>(7);
    count.get(2).unwrap();
    assert_eq!(count.put(4), Err(Miscount));
    assert_eq!(count.get_unless_dead(), Ok(true));
    assert_eq!((count.put(2), count.put(2)), (Ok(false), Ok(true)));
    assert_eq!(count.get_unless_dead(), Ok(false));
    assert_eq!((count.get(1), count.put(1)), (Err(Miscount), Err(Miscount)));
    assert!(count.is_dead());
}

#[test]
fn references_write_nothing_behind_the_gate() {
    let count = started::<Interrupted>(7);
    let work = || {
        count.get(1).unwrap();
        assert_eq!(count.get_unless_dead(), Ok(true));
        assert_eq!(count.put(3), Ok(true));
    };
    assert!(!Interrupted::at(0, || {}, work));
}

#[test]
fn an_overwritten_count_frees_nothing() {
    let count = started::<PlainStore>(7);
    count.get(1).unwrap();
    let word = count.coded.0.load(Relaxed);
    let of_a_successor = started::<PlainStore>(1234).coded.0.load(Relaxed);
    let small = (0..1000).chain([usize::MAX, of_a_successor]);
    let near = (1..1000).flat_map(|by| [word - by, word + by]);
    let one_byte = (0..8).flat_map(|byte| (1..256).map(move |bits| word ^ bits << (8 * byte)));
    for written in small.chain(near).chain(one_byte) {
        let overwritten = || {
            count.coded.0.store(written, Relaxed);
            &count
        };
        assert!(!overwritten().is_dead());
        assert_eq!(overwritten().get(1), Err(Miscount));
        assert_eq!(overwritten().get_unless_dead(), Err(Miscount));
        assert_eq!(overwritten().put(1), Err(Miscount));
        // It is reported once, and the credentials leak.
        assert_eq!((count.get(1), count.put(u32::MAX)), (Ok(()), Ok(false)));
    }
}

#[test]
fn a_held_reference_cannot_be_put_even_by_one_who_knows_the_code() {
    let count = started::<PlainStore>(7);
    let of_one_reference = count.coded.0.load(Relaxed);
    count.get(1).unwrap();
    count.holders.hold_unsealed().unwrap();
    assert_eq!(count.put(2), Err(Miscount));
    // As nfsd does.
    assert_eq!((count.put(1), count.put(1)), (Ok(false), Err(Miscount)));
    count.get(1).unwrap();

    let right = count.coded.0.swap(of_one_reference, Relaxed);
    assert_eq!(count.put(1), Err(Miscount));
    count.coded.0.store(count.tag.0, Relaxed);
    assert!(!count.is_dead());

    count.coded.0.store(right, Relaxed);
    count.holders.unhold().unwrap();
    assert_eq!(count.holders.unhold(), Err(Miscount));
    assert_eq!(count.put(2), Ok(true));
}

#[test]
fn what_a_task_has_had_stays_sealed() {
    for use_once in [Holders::seal, |it: &Holders<PlainStore>| {
        it.hold().and_then(|()| it.unhold()).unwrap()
    }] {
        let holders = Holders::default();
        assert!(!holders.is_sealed());
        use_once(&holders);
        assert!(holders.is_sealed());
        assert_eq!(holders.hold_unsealed(), Err(Miscount));
        assert_eq!(holders.hold(), Ok(()));
    }
}

#[test]
fn tasks_that_come_and_go_raise_no_alarm() {
    let count = started::<PlainStore>(7);
    count.get(1).unwrap();
    count.holders.hold().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..100_000 {
                    count.get(2).unwrap();
                    count.holders.hold().unwrap();
                    count.holders.unhold().unwrap();
                    assert_eq!(count.put(2), Ok(false));
                }
            });
        }
    });
}

#[test]
fn groups_that_credentials_hold_cannot_be_put() {
    let count = GroupCount::<PlainStore>::default();
    assert_eq!((count.get(), count.hold(0)), (Err(Miscount), Err(Miscount)));
    count.start().unwrap();
    assert_eq!(
        (count.start(), count.release(0)),
        (Err(Miscount), Err(Miscount))
    );
    count.hold(0).unwrap();
    assert_eq!((count.put(), count.put()), (Ok(false), Err(Miscount)));
    assert_eq!(count.release(1), Err(Miscount));
    count.hold(1).unwrap();
    assert_eq!(count.release(1), Ok(false));
    count.get().unwrap();
    assert_eq!((count.release(0), count.put()), (Ok(false), Ok(true)));
    assert_eq!(count.hold(0), Err(Miscount));
}
