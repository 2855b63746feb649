// SPDX-License-Identifier: GPL-2.0

//! What the scripts for debuggers are told of the heaps and the layers.

use super::HEAPS;
use crate::heaps::with_heap;
use core::ffi::{c_ulong, CStr};
use ironheap_linux::{export, glue};

export!(
    /// Passes each fact to `ironheap_note_fact`.
    ///
    /// # Safety
    ///
    /// It is called once, during boot, after the layers have started.
    unsafe fn ironheap_tell_facts() {
        let note = |group: &CStr, (name, value): (&CStr, usize)| {
            // SAFETY: Both are strings, and the boot is not over.
            unsafe { glue::ironheap_note_fact(group.as_ptr(), name.as_ptr(), value as c_ulong) }
        };
        for fact in with_heap!(HEAPS, |heap| heap.facts()) {
            note(c"heap", fact);
        }
        #[cfg(CONFIG_IRONHEAP_KSMAP)]
        if let Some(heap) = HEAPS.protected_objects() {
            note(c"protected", (c"start", ironheap_ksmap_linux::READ_ONLY.0));
            for fact in heap.facts() {
                note(c"protected", fact);
            }
        }
        #[cfg(CONFIG_IRONHEAP_TEMPORAL)]
        for fact in crate::temporal::state::TEMPORAL.facts() {
            note(c"closed", fact);
        }
    }
);
