// SPDX-License-Identifier: GPL-2.0

//! Rust's tasks, as `crew.c` runs them on other CPUs.

use crate::glue;
use core::ffi::{c_uint, c_void};
use core::ptr;
use ironheap_linux::export;
use ironheap_temporal::Crew;

/// C passes it on by its address.
type Task<'a> = &'a (dyn Fn(usize) + Sync);

/// [`ironheap_temporal::Machine::run_crew`]
pub(crate) fn run(crew: Crew, task: Task<'_>) {
    let (task, size) = (ptr::addr_of!(task).cast(), crew.size as c_uint);
    // SAFETY: The caller may sleep, and is the only one with that kind of crew. The task outlives
    // the call.
    unsafe { glue::ironheap_run_crew(task, size, crew.is_urgent, crew.is_for_scan) }
}

/// [`ironheap_temporal::Ram::stop_machine`]
pub(crate) fn stop_machine(task: Task<'_>) {
    // SAFETY: The caller has locked the tables, and so keeps CPUs from coming and going. The task
    // outlives the call.
    unsafe { glue::ironheap_stop_machine(ptr::addr_of!(task).cast()) }
}

export!(
    /// # Safety
    ///
    /// `task` was given to a call in `crew.c` that has yet to return.
    unsafe fn ironheap_do_task(task: *const c_void, number: c_uint) {
        // SAFETY: That call was given a `Task`.
        unsafe { (*task.cast::<Task<'_>>())(number as usize) }
    }
);
