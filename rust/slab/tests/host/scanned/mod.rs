// SPDX-License-Identifier: GPL-2.0

//! Slots and slabs under [`Reuse::Scanned`].

mod debts;
mod guarded;
mod lifetimes;
mod model;
mod quarantines;
mod ranges;
mod reports;

use crate::machine::debug::{overwrite, read};
use crate::machine::{boot, heap, is_pinned, pages, without_interrupts, Config, Host};
use crate::support::*;
use ironheap_base::{Address, Frame};
use ironheap_slab::{CacheSpec, OwnedCache, Policy, Reuse};
use std::ops::Range;

const SIZE: usize = 512;

/// What an object's holder fills it with.
const SECRET: u8 = 0x5e;

fn scanned_spec(size: usize) -> CacheSpec<u32> {
    CacheSpec {
        policy: Policy {
            reuse: Reuse::Scanned,
            ..Policy::default()
        },
        ..spec("scanned", size)
    }
}

fn guarded_spec(size: usize) -> CacheSpec<u32> {
    let mut spec = scanned_spec(size);
    spec.policy.is_guarded = true;
    spec
}

/// Boots a machine that has a guarded cache of [`SIZE`], with that change to its policy.
fn boot_guarded(change: impl FnOnce(&mut Policy)) -> OwnedCache<Host> {
    boot(Config {
        scan_large: true,
        ..Config::default()
    });
    let mut spec = guarded_spec(SIZE);
    change(&mut spec.policy);
    create(spec)
}

fn type_safe(policy: &mut Policy) {
    policy.has_late_readers = true;
    policy.defer_release = true;
}

/// Allocates as many objects as a slab has, and fills them with [`SECRET`]. The lowest is first.
fn fill_slab(cache: &OwnedCache<Host>) -> Vec<Address> {
    let mut objects = alloc_many(cache, objects_per_slab(cache));
    objects.sort();
    (objects.iter()).for_each(|&object| overwrite(object, cache.usable_size(), SECRET));
    objects
}

/// Whether all those bytes have `value`.
fn is_all(start: Address, bytes: usize, value: u8) -> bool {
    read(start, bytes) == vec![value; bytes]
}

/// Frees an object of any cache, debugged or not.
fn free_from(object: Address, caller: Address) {
    if heap().free(object, None, caller).is_err() {
        assert_eq!(heap().free_refused(object, None, caller), Ok(()));
    }
}

/// All that the cache can hand out without new pages.
fn exhaust(cache: &OwnedCache<Host>) -> Vec<Address> {
    pages(|pages| pages.refuse(|_| true));
    std::iter::from_fn(|| heap().alloc(cache, None, ORDINARY, CALLER)).collect()
}

fn all_frames() -> Range<Frame> {
    Frame(0)..heap().frame_limit()
}

/// Marks the candidates, and returns them with the size of the holes.
fn mark() -> (Vec<Range<Address>>, usize) {
    let mut slots = Vec::new();
    let visit = |slot| {
        assert!(is_pinned());
        slots.push(slot)
    };
    let holes = heap().mark_candidates(all_frames(), || assert!(!is_pinned()), visit);
    (slots, holes)
}

/// The reading of a scan that finds these `pointers`.
fn note_pointers(pointers: impl IntoIterator<Item = Address>) {
    without_interrupts(|| (pointers.into_iter()).for_each(|it| heap().note_pointer(it)));
}

fn sweep() -> usize {
    heap().free_candidates(all_frames(), || assert!(!is_pinned()))
}

/// Returns the size of the slots that it has freed.
pub fn scan(pointers: impl IntoIterator<Item = Address>) -> usize {
    mark();
    note_pointers(pointers);
    sweep()
}
