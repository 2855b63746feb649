// SPDX-License-Identifier: GPL-2.0

//! The layer's start.

use crate::glue::{self, gfp_t};
use crate::{heap, state, task_creds};
use ironheap_base::Address;
use ironheap_linux::export;
use ironheap_linux::glue::ironheap_machine;

export!(
    /// Makes protected memory and the heap of protected caches. Returns where the tasks' records
    /// are, or null if there was no memory.
    ///
    /// # Safety
    ///
    /// It is called once, after `ironheap_start` and `ksmap_reserve_addresses()`, while one CPU
    /// runs. `machine` is true.
    unsafe fn ironheap_ksmap_start(
        machine: &ironheap_machine,
        init_cred: Address,
        gfp: gfp_t,
    ) -> Address {
        // SAFETY: This is the one call of each, one CPU runs, and the top page table exists.
        let started = unsafe {
            task_creds::set_init_cred(init_cred);
            state::start(gfp).filter(|_| heap::start(machine, gfp).is_some())
        };
        started.map_or(Address(0), |state| state.tasks.base())
    }
);
