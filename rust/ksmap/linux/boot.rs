// SPDX-License-Identifier: GPL-2.0

//! The layer's start.

use crate::glue::{self, gfp_t};
use crate::task::Task;
use crate::{heap, state, task_creds};
use ironheap_base::Address;
use ironheap_linux::export;
use ironheap_linux::glue::ironheap_machine;

export!(
    /// Makes protected memory, the heap of protected caches, and the record of the `first` task,
    /// which has `init_cred`. Returns where the records are, or null if there was no memory.
    ///
    /// # Safety
    ///
    /// It is called once, after `ironheap_start` and `ksmap_reserve_addresses()`, while one CPU
    /// runs. `machine` is true.
    unsafe fn ironheap_ksmap_start(
        machine: &ironheap_machine,
        first: &Task,
        init_cred: Address,
        gfp: gfp_t,
    ) -> Address {
        // SAFETY: This is the one call of each, one CPU runs, and the top page table exists.
        let start = || unsafe {
            let state = state::start(gfp)?;
            heap::start(machine, gfp)?;
            task_creds::start(state, first, init_cred, gfp)?;
            Some(state.records.base())
        };
        start().unwrap_or(Address(0))
    }
);
