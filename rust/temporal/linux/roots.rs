// SPDX-License-Identifier: GPL-2.0

//! The outsiders, which `outsiders.c` keeps. [`ironheap_temporal::Roots`] describes each function.

use crate::glue;
use core::ffi::{c_ulong, c_void};
use core::ops::Range;
use core::ptr;
use ironheap_base::{Address, Frame};
use ironheap_linux::export;

/// C passes it on by its address.
type AddTarget<'a> = &'a dyn Fn(Range<Address>);

/// # Safety
///
/// The caller has the right to scan.
pub unsafe fn mark_outsiders(visit: AddTarget<'_>) {
    // SAFETY: So the caller may sleep, and no other scan is under way. `visit` outlives the call.
    unsafe { glue::ironheap_mark_outsiders(ptr::addr_of!(visit).cast()) }
}

/// # Safety
///
/// A scan has marked the outsiders and has yet to sweep them, and `source` is RAM.
#[inline]
pub unsafe fn note_outsider(address: Address, source: Frame) {
    // SAFETY: The conditions are the same.
    unsafe { glue::ironheap_note_outsider(address.0 as c_ulong, source.0 as c_ulong) }
}

/// # Safety
///
/// The caller has the right to scan, and has looked for all pointers since it marked them.
pub unsafe fn sweep_outsiders() {
    // SAFETY: The conditions are the same.
    unsafe { glue::ironheap_sweep_outsiders() }
}

export!(
    /// # Safety
    ///
    /// `targets` was given to a call of `ironheap_mark_outsiders` that has yet to return.
    unsafe fn ironheap_add_target(targets: *const c_void, start: Address, bytes: usize) {
        // SAFETY: That call was given an `AddTarget`.
        unsafe { (*targets.cast::<AddTarget<'_>>())(start..start.plus(bytes)) }
    }
);
