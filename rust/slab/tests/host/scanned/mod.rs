// SPDX-License-Identifier: GPL-2.0

//! Slots and slabs under [`Reuse::Scanned`].

mod lifetimes;
mod model;
mod ranges;

use crate::machine::{heap, without_interrupts, Host};
use crate::support::spec;
use ironheap_base::{Address, Cpus};
use ironheap_slab::{CacheSpec, Policy, Reuse};

fn scanned_spec(size: usize) -> CacheSpec<u32> {
    CacheSpec {
        policy: Policy {
            reuse: Reuse::Scanned,
            ..Policy::default()
        },
        ..spec("scanned", size)
    }
}

/// The pause of a scan that finds these `pointers`.
fn note_pointers(pointers: impl IntoIterator<Item = Address>) {
    without_interrupts(|| {
        let pin = Host::pin();
        (pointers.into_iter()).for_each(|pointer| _ = heap().note_pointer(pointer, &pin));
    });
}

fn scan(pointers: impl IntoIterator<Item = Address>) {
    heap().mark_candidates(|| ());
    note_pointers(pointers);
    heap().free_candidates(|| ());
}
