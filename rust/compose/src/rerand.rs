// SPDX-License-Identifier: GPL-2.0

//! The mover of `rerand`, with its records in [`Memory`]. [`Rerand`] documents each entry point.

use crate::memory::Memory;
use core::ffi::{c_int, c_void};
use ironheap_linux::export;
use ironheap_rerand_linux::glue::{
    self, load_info, rerand_boot_info, rerand_outcome, rerand_statistic,
};
use ironheap_rerand_linux::Rerand;
use kernel::bindings::module;

#[link_section = ".data..ro_after_init"]
static RERAND: Rerand<Memory> = Rerand::off();

// The gate is inlined into these, and the build allows it only under a name with `ironheap`.
export!(
    /// # Safety
    ///
    /// As for [`Rerand::start`].
    unsafe fn ironheap_rerand_start(info: &rerand_boot_info) -> rerand_outcome {
        // SAFETY: Its one caller is a core initcall, which precedes modules and the layer's files.
        unsafe { RERAND.start(info) }
    }

    /// # Safety
    ///
    /// As for [`Rerand::add_module`].
    unsafe fn ironheap_rerand_add_module(module: *mut module, info: *const load_info) -> bool {
        // SAFETY: `load_module()` calls it between applying the plan and running the module, and
        // `free_mod_mem()` removes every module.
        unsafe { RERAND.add_module(module, info) }
    }

    /// # Safety
    ///
    /// As for [`Rerand::remove_module`].
    unsafe fn ironheap_rerand_remove_module(module: *mut module) {
        // SAFETY: `free_mod_mem()` calls it, just before it frees the code.
        unsafe { RERAND.remove_module(module) }
    }

    fn ironheap_rerand_run_mover(_unused: *mut c_void) -> c_int {
        loop {
            RERAND.work_and_sleep();
        }
    }

    fn ironheap_rerand_move_now() {
        RERAND.move_now()
    }

    fn ironheap_rerand_read_statistic(which: rerand_statistic) -> u64 {
        RERAND.statistic(which)
    }

    /// # Safety
    ///
    /// As for [`Rerand::list_modules`].
    unsafe fn ironheap_rerand_list_modules(file: *mut c_void) {
        // SAFETY: The `show` function of a `seq_file` passes its own argument.
        unsafe { RERAND.list_modules(file) }
    }
);
