// SPDX-License-Identifier: GPL-2.0

//! The entry points of `temporal` that depend on the heaps' types, or on where its state lies.

mod roots;
pub(crate) mod state;

use crate::heaps::{with_heap, Heaps};
use core::ffi::c_ulong;
use ironheap_base::{Address, Frame};
use ironheap_linux::export;
use ironheap_linux::glue::ironheap_window_plan;
use ironheap_temporal::{Rotating, Scanning};
use ironheap_temporal_linux::glue::{
    self, gfp_t, ironheap_method, ironheap_rotation, ironheap_scan_kind, ironheap_statistic,
};
use roots::KernelRoots;
use state::TEMPORAL;

// SAFETY: C calls the functions below only after the allocator has started.
const HEAPS: Heaps = unsafe { Heaps::assume_started() };

/// Evaluates `$body` with the roots of the heap that serves `kmalloc`.
macro_rules! with_roots {
    (|$roots:ident| $body:expr) => {
        with_heap!(HEAPS, |heap| ({
            // SAFETY: This is that heap, and each use gives the roots to the layer.
            let $roots = &unsafe { KernelRoots::new(HEAPS, heap) };
            $body
        }))
    };
}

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

    /// Says whether there was memory. It sleeps.
    ///
    /// # Safety
    ///
    /// As for [`ironheap_temporal_linux::layer::Layer::add_ram`].
    unsafe fn ironheap_add_ram(pfn: usize, pages: usize, gfp: gfp_t) -> bool {
        // SAFETY: The conditions are the same.
        unsafe { TEMPORAL.add_ram(Frame(pfn)..Frame(pfn + pages), gfp) }.is_some()
    }

    fn ironheap_remove_ram(pfn: usize, pages: usize) {
        TEMPORAL.remove_ram(Frame(pfn)..Frame(pfn + pages))
    }

    fn ironheap_note_written(pfn: usize, pages: usize) {
        TEMPORAL.note_written(Frame(pfn), pages)
    }

    fn ironheap_is_worth_splitting(pfn: usize) -> bool {
        TEMPORAL.is_worth_splitting(Frame(pfn))
    }

    /// # Safety
    ///
    /// The caller may sleep, holds the rotations' lock, and keeps CPUs from coming and going.
    unsafe fn ironheap_rotate(rotation: ironheap_rotation) {
        // SAFETY: The lock keeps all other rotations out.
        let right = &mut unsafe { Rotating::assume() };
        with_roots!(|roots| TEMPORAL.rotate(rotation, roots, right))
    }

    /// Returns the nanoseconds after which to ask again whether one is due, or all ones for never.
    ///
    /// # Safety
    ///
    /// The caller may sleep, and holds the scans' lock.
    unsafe fn ironheap_scan(scan: ironheap_scan_kind) -> u64 {
        // SAFETY: The lock keeps all other scans out.
        let right = &mut unsafe { Scanning::assume() };
        with_roots!(|roots| TEMPORAL.scan(scan, roots, right)).unwrap_or(u64::MAX)
    }

    fn ironheap_poll() -> usize {
        TEMPORAL.poll()
    }

    fn ironheap_is_overrun() -> bool {
        TEMPORAL.is_overrun()
    }

    /// Reads so much for the scan under way, if the task and `gfp` allow that.
    fn ironheap_help_scan(bytes: usize, gfp: gfp_t) {
        // SAFETY: It only looks at the flags and the current task.
        if unsafe { glue::ironheap_may_help(gfp) } {
            with_roots!(|roots| TEMPORAL.help(roots, bytes))
        }
    }

    fn ironheap_report_outsider_free(address: Address, caller: c_ulong) {
        TEMPORAL.report_free_of_area(address, caller)
    }

    /// # Safety
    ///
    /// `page` can be read, and nothing else reaches it.
    unsafe fn ironheap_report_outsider_write(
        area: Address,
        offset: usize,
        page: *const core::ffi::c_void,
    ) {
        // SAFETY: The conditions are the same.
        TEMPORAL.report_write_to_area(area, offset, unsafe {
            &*page.cast::<[u8; ironheap_base::PAGE_SIZE]>()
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
        with_roots!(|roots| TEMPORAL.statistic(statistic, roots))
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
            Some(_) => with_heap!(HEAPS, |heap| heap.quarantine_address()).unwrap_or(Address(0)),
        }
    }
);
