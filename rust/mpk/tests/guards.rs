// SPDX-License-Identifier: MIT OR Apache-2.0

//! The Rust API. These hold on every backend, and the guests run them on each.

use mpk::{Error, Group, Options, Protection};
use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;

extern "C" {
    fn write(file: c_int, bytes: *const c_void, len: usize) -> isize;
}

fn group(len: usize) -> Group {
    Options::new().allow_fallback(true).init().unwrap();
    Group::new(len).unwrap()
}

/// The kernel obeys the thread's rights, and gives an error in place of a fault.
fn is_readable(address: *const u8) -> bool {
    let (_reader, writer) = std::io::pipe().unwrap();
    // SAFETY: The kernel checks the address.
    unsafe { write(writer.as_raw_fd(), address.cast(), 1) == 1 }
}

#[test]
fn a_group_is_open_only_while_a_guard_lives() {
    let mut group = group(1);
    let address = group.as_ptr();
    assert!(!is_readable(address));
    group.write().unwrap().copy_from(4090, b"secret").unwrap();
    assert!(!is_readable(address));
    let guard = group.read().unwrap();
    assert!(is_readable(address));
    assert_eq!(guard.to_vec(4090..).unwrap(), b"secret");
}

#[test]
fn guards_can_be_dropped_in_any_order() {
    let group = group(4096);
    let mut guards: Vec<_> = (0..100).map(|_| group.read().unwrap()).collect();
    while guards.len() > 1 {
        drop(guards.remove(0));
        assert_eq!(guards[0].get(0), Some(0));
    }
    guards.clear();
    assert!(!is_readable(group.as_ptr()));
}

#[test]
fn a_panic_closes_the_group() {
    let group = group(4096);
    let outcome = std::panic::catch_unwind(|| group.read().unwrap().get(4096).unwrap());
    assert!(outcome.is_err());
    assert!(!is_readable(group.as_ptr()));
}

#[test]
fn a_forgotten_guard_makes_no_later_one_fault() {
    let mut group = group(4096);
    std::mem::forget(group.read().unwrap());
    group.protect(Protection::NONE).unwrap();
    assert!(!is_readable(group.as_ptr()));
    group.write().unwrap().fill(.., 7).unwrap();
    let (first, second) = (group.read().unwrap(), group.read().unwrap());
    drop(first);
    assert_eq!(second.get(4095), Some(7));
}

#[test]
fn a_guard_that_is_taken_again_follows_the_groups_key_and_protection() {
    let mut groups: Vec<_> = (0..20).map(|_| group(4096)).collect();
    for protection in [Protection::NONE, Protection::READ, Protection::NONE] {
        // There are more groups than keys, so each has lost the key that it remembers.
        for group in &mut groups {
            group.protect(protection).unwrap();
            // The first is the slow path, and the others are the quick one.
            for value in 1..4 {
                group.write().unwrap().fill(.., value).unwrap();
                assert_eq!(group.read().unwrap().get(0), Some(value));
                assert_eq!(is_readable(group.as_ptr()), protection == Protection::READ);
            }
        }
    }
}

#[test]
fn ranges_and_offsets_are_checked() {
    let mut group = group(4096);
    assert_eq!(Group::new(0).unwrap_err(), Error::BadSize);
    let mut guard = group.write().unwrap();
    assert_eq!(guard.copy_from(4095, b"ab"), Err(Error::OutOfBounds));
    assert_eq!(guard.copy_to(usize::MAX, &mut [0]), Err(Error::OutOfBounds));
    assert_eq!(guard.fill(..=4096, 1), Err(Error::OutOfBounds));
    assert_eq!(guard.to_vec(..=usize::MAX), Err(Error::OutOfBounds));
    assert_eq!(guard.to_vec(..).unwrap(), [0; 4096]);
}

#[test]
fn blocks_are_offsets_into_their_group() {
    let group = group(4096);
    let (first, second) = (group.allocate(100).unwrap(), group.allocate(1).unwrap());
    assert!(first.end <= second.start || second.end <= first.start);
    assert_eq!(group.free(first.start + 16), Err(Error::BadPointer));
    assert_eq!(group.free(4096), Err(Error::BadPointer));
    assert_eq!(group.free(first.start), Ok(()));
    assert_eq!(group.free(first.start), Err(Error::BadPointer));
}

#[test]
fn threads_share_more_groups_than_there_are_keys() {
    let mut groups: Vec<_> = (0..40).map(|_| group(4096)).collect();
    for (number, group) in (0..).zip(&mut groups) {
        group.write().unwrap().fill(.., number).unwrap();
    }
    std::thread::scope(|scope| {
        for stride in [1, 3, 7] {
            let groups = &groups;
            scope.spawn(move || {
                for number in (0..80).map(|step| step * stride % groups.len()) {
                    assert_eq!(groups[number].read().unwrap().get(9), Some(number as u8));
                }
            });
        }
    });
}

#[test]
fn a_guard_outlasts_whatever_other_threads_do() {
    let mut held = group(4096);
    let mut guard = held.write().unwrap();
    std::thread::scope(|scope| {
        let other = scope.spawn(|| {
            // Large enough to keep its key when it is protected without the helper.
            let mut large = group(16 << 20);
            let mut small = Vec::new();
            for protection in [Protection::READ, Protection::NONE].repeat(10) {
                large.protect(protection).unwrap();
                small.push(group(4096));
                small
                    .last_mut()
                    .unwrap()
                    .write()
                    .unwrap()
                    .fill(.., 1)
                    .unwrap();
            }
        });
        for value in (0..=255).cycle().take_while(|_| !other.is_finished()) {
            guard.fill(.., value).unwrap();
            assert_eq!(guard.get(4095), Some(value));
            std::thread::yield_now();
        }
    });
}
