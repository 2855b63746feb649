// SPDX-License-Identifier: GPL-2.0

//! A task's credentials, and the author of new ones.

use crate::store::{Interrupted, SECRETS};
use ironheap_base::{Address, PlainStore, WritesAnywhere};
use ironheap_ksmap::{Acting, Author, Checked, Pointers, Tag, TaskCreds};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const OLD: Address = Address(0x2000);
const NEW: Address = Address(0x3000);
const ROOT: Address = Address(0x4000);
const TAG: Tag = Tag(77);

fn task<S: WritesAnywhere>() -> (&'static TaskCreds<S>, Pointers<'static>) {
    let [real, acting, seal, tag] = Box::leak(Box::<[AtomicUsize; 4]>::default());
    let pointers = Pointers {
        task: Address(real.as_ptr() as usize),
        real,
        acting,
        seal,
        tag,
    };
    let creds = Box::leak(Box::<TaskCreds<S>>::default());
    creds.assign(pointers, OLD, 0x5ec2_e75e_c2e7_5ec2);
    (creds, pointers)
}

fn own(trusted: Address, forged: Option<Address>) -> Acting {
    Acting::Own(Checked { trusted, forged })
}

#[test]
fn a_replaced_pointer_is_found_once_and_put_right() {
    let (creds, pointers) = task::<PlainStore>();
    pointers.real.store(ROOT.0, Relaxed);
    pointers.acting.store(ROOT.0, Relaxed);
    for forged in [Some(ROOT), None] {
        assert_eq!(Acting::Own(creds.check(pointers.real)), own(OLD, forged));
        assert_eq!(creds.acting(&SECRETS, pointers), own(OLD, forged));
    }
}

#[test]
fn going_back_to_earlier_credentials_is_a_forgery() {
    let (creds, pointers) = task::<PlainStore>();
    assert_eq!(creds.replace(pointers, NEW), OLD);
    creds.act_with(&SECRETS, pointers, ROOT, TAG);
    creds.act_with(&SECRETS, pointers, NEW, TAG);
    for earlier in [OLD, ROOT] {
        pointers.acting.store(earlier.0, Relaxed);
        assert_eq!(creds.acting(&SECRETS, pointers), own(NEW, Some(earlier)));
    }
}

#[test]
fn overrides_nest_and_write_nothing_behind_the_gate() {
    let (creds, pointers) = task::<Interrupted>();
    let work = || {
        for cred in [NEW, ROOT, NEW] {
            creds.act_with(&SECRETS, pointers, cred, TAG);
            assert_eq!(
                creds.acting(&SECRETS, pointers),
                Acting::Override(cred, TAG)
            );
        }
        creds.act_with(&SECRETS, pointers, OLD, TAG);
        assert_eq!(creds.acting(&SECRETS, pointers), own(OLD, None));
    };
    assert!(!Interrupted::at(0, || {}, work));
}

/// A server runs as root, and overrides with its client's credentials.
#[test]
fn an_override_cannot_be_swapped_or_undone() {
    let (creds, pointers) = task::<PlainStore>();
    creds.act_with(&SECRETS, pointers, NEW, TAG);
    for seal in [pointers.seal.load(Relaxed), 0, usize::MAX] {
        for swapped in [OLD, ROOT] {
            pointers.seal.store(seal, Relaxed);
            pointers.acting.store(swapped.0, Relaxed);
            assert_eq!(creds.acting(&SECRETS, pointers), Acting::Unknown(swapped));
        }
    }
}

#[test]
fn an_override_cannot_be_copied_from_another_task() {
    let [(lender, from), (creds, to)] = [task::<PlainStore>(), task()];
    lender.act_with(&SECRETS, from, ROOT, TAG);
    for (from, to) in [(from.acting, to.acting), (from.seal, to.seal)] {
        to.store(from.load(Relaxed), Relaxed);
    }
    assert_eq!(creds.acting(&SECRETS, to), Acting::Unknown(ROOT));
}

#[test]
fn a_reader_that_interrupts_a_commit_raises_no_alarm() {
    let interrupted = (0..).take_while(|&nth| {
        let (creds, pointers) = task::<Interrupted>();
        let reader = move || {
            let acting = creds.acting(&SECRETS, pointers);
            assert!([own(OLD, None), own(NEW, None)].contains(&acting));
        };
        Interrupted::at(nth, reader, || _ = creds.replace(pointers, NEW))
    });
    assert_eq!(interrupted.count(), 3);
}

#[test]
fn nor_does_one_on_another_cpu() {
    let (creds, pointers) = task::<PlainStore>();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for step in 1..300_000 {
                creds.replace(pointers, OLD.plus(step));
            }
        });
        while !writer.is_finished() {
            assert_eq!(creds.check(pointers.real).forged, None);
        }
    });
}

#[test]
fn only_the_author_hands_over_and_only_one_task_takes_over() {
    let author = Author::<PlainStore>::default();
    author.set(1);
    assert!(!author.take_over(2) && !author.hand_over(2) && !author.is(2));
    assert!(author.hand_over(1) && author.is(1));
    assert!(author.take_over(2) && !author.take_over(3));
    assert!(author.is(2) && !author.is(1));
}
