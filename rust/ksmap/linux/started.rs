// SPDX-License-Identifier: GPL-2.0

//! The proof that the layer is on, which spares each change to credentials some tests.

use crate::heap::{protected_heap, ProtectedHeap};
use crate::state::{state, State};

/// # Invariants
///
/// `ironheap_ksmap_start` has succeeded by the time that it is used.
#[derive(Clone, Copy)]
pub(crate) struct Started(());

impl Started {
    /// # Safety
    ///
    /// The result is used only after `ironheap_ksmap_start` has succeeded.
    pub(crate) const unsafe fn assume() -> Self {
        Self(())
    }

    #[inline(always)]
    pub(crate) fn state(self) -> &'static State {
        // SAFETY: `ironheap_ksmap_start` succeeds only once it has set this.
        unsafe { state().unwrap_unchecked() }
    }

    #[inline(always)]
    pub(crate) fn protected(self) -> &'static ProtectedHeap {
        // SAFETY: `ironheap_ksmap_start` succeeds only once it has set this.
        unsafe { protected_heap().unwrap_unchecked() }
    }
}
