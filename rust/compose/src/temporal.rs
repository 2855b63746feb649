// SPDX-License-Identifier: GPL-2.0

//! The entry points of `temporal` that depend on the heaps' types, or on where its state lies.

mod roots;
pub(crate) mod state;

use crate::heaps::{with_heap, Heaps};
use core::ffi::c_ulong;
use ironheap_base::Address;
use ironheap_linux::export;
use ironheap_temporal_linux::glue::{
    self, gfp_t, ironheap_method, ironheap_statistic, ironheap_window_plan, ironheap_work,
};
use roots::KernelRoots;
use state::TEMPORAL;

// SAFETY: C calls the functions below only after the allocator has started.
const HEAPS: Heaps = unsafe { Heaps::assume_started() };

export!(
    /// Says whether there was memory.
    ///
    /// # Safety
    ///
    /// As for [`ironheap_temporal_linux::layer::Layer::start`].
    unsafe fn ironheap_temporal_start(
        method: ironheap_method,
        plan: &ironheap_window_plan,
        rights: &mut u32,
        gfp: gfp_t,
    ) -> bool {
        // SAFETY: The conditions are the same.
        unsafe { TEMPORAL.start(method, plan, rights, gfp) }.is_some()
    }

    /// # Safety
    ///
    /// The caller may sleep, holds the collector's lock, and keeps CPUs from coming and going.
    unsafe fn ironheap_collect(work: ironheap_work) {
        // SAFETY: The conditions are the same, and this is the heap that serves `kmalloc`.
        with_heap!(HEAPS, |heap| unsafe {
            TEMPORAL.collect(work, &KernelRoots::new(HEAPS, heap))
        })
    }

    fn ironheap_report_alias_fault(
        address: Address,
        is_write: bool,
        caller: c_ulong,
        is_fatal: bool,
    ) -> bool {
        TEMPORAL.report_fault(address, is_write, caller, is_fatal)
    }

    fn ironheap_temporal_statistic(statistic: ironheap_statistic) -> usize {
        TEMPORAL.statistic(statistic)
    }

    /// For tests.
    fn ironheap_is_closed_alias(address: Address) -> bool {
        TEMPORAL.is_closed(address)
    }

    /// For tests of their protection: where the windows' state or the quarantine's head is. Null
    /// while the layer is off.
    fn ironheap_temporal_state(of_windows: bool) -> Address {
        match TEMPORAL.state_address() {
            None => Address(0),
            Some(windows) if of_windows => windows,
            Some(_) => with_heap!(HEAPS, |heap| heap.quarantine_address()),
        }
    }
);
