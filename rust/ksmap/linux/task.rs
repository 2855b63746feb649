// SPDX-License-Identifier: GPL-2.0

//! A task, and the way to its record.

use crate::arch;
use crate::gate::Gate;
use crate::glue::{self, gfp_t, ironheap_task};
use crate::started::Started;
use crate::state::State;
use core::ffi::c_ulong;
use core::mem::size_of;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_ksmap::{Mapping, Role};
use ironheap_linux::abi::Mirrors;

/// C reads its beginning inline, as `struct ksmap_task_creds`.
pub(crate) type Record = ironheap_ksmap::Record<Gate>;

const _: () = assert!(size_of::<Record>() == kernel::bindings::KSMAP_RECORD_SIZE as usize);

/// What a task says of itself, none of which is believed. Only C makes one.
///
/// # Invariants
///
/// The pointers lead to the fields of a `struct task_struct` that outlives it.
#[repr(transparent)]
pub(crate) struct Task(ironheap_task);

// SAFETY: It is transparent.
unsafe impl Mirrors<ironheap_task> for Task {}

impl Task {
    pub(crate) fn address(&self) -> Address {
        Address(self.0.address as usize)
    }

    /// Its `ksmap_record`.
    pub(crate) fn offset(&self) -> &AtomicU32 {
        // SAFETY: The field is an `unsigned int` of a task that outlives `self`.
        unsafe { &*self.0.offset.cast() }
    }

    /// Its `cred` or `real_cred`.
    pub(crate) fn pointer(&self, role: Role) -> &AtomicUsize {
        // SAFETY: The field is a pointer in a task that outlives `self`.
        unsafe { &*self.0.pointers[role as usize].cast() }
    }

    pub(crate) fn record(&self, layer: Started) -> Option<&'static Record> {
        (layer.state().tasks).find(self.address(), self.offset().load(Relaxed))
    }

    pub(crate) fn serial(&self, layer: Started) -> Option<usize> {
        Some(self.record(layer)?.serial())
    }
}

/// A record that is no task's. Fails if there is no memory.
pub(crate) fn take_record(state: &State, gfp: gfp_t) -> Option<&Record> {
    loop {
        if let Some(record) = state.tasks.take() {
            return Some(record);
        }
        grow_table(state, gfp)?;
    }
}

/// Adds a page of records, unless another CPU does first.
fn grow_table(state: &State, gfp: gfp_t) -> Option<()> {
    let place = state.tasks.next_place()?;
    // SAFETY: The address is in the table's part of the mappings.
    unsafe { glue::ironheap_ksmap_make_tables(place.0 as c_ulong, true, gfp) }.then_some(())?;
    let page = state.readable.take(0, gfp)?;
    // SAFETY: The page is new.
    unsafe { arch::zero(page.base, PAGE_SIZE) };
    // SAFETY: The place has its tables and no page. This one stays there, and zeroes are records.
    let map = || unsafe {
        glue::ironheap_ksmap_map_page_again(page.base.0 as c_ulong, place.0 as c_ulong);
        Mapping::new(place, PAGE_SIZE)
    };
    if !state.tasks.add_records(place, map) {
        // SAFETY: The page came from this pool, and was not mapped again.
        unsafe { state.readable.give_back(page) };
    }
    Some(())
}
