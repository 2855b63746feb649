// SPDX-License-Identifier: GPL-2.0

//! An opening of the gates that are not SMAP. One is dear, so many writes share it.

use crate::glue;
use crate::mode::uses_smap;
use core::ffi::c_ulong;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;

/// While it exists, this CPU can reach the writable mapping, and has interrupts off. Under SMAP,
/// and inside another, it does nothing.
///
/// # Invariants
///
/// The word is zero, or is from a `ksmap_begin_batch()` on this CPU that has not been ended.
#[must_use]
pub(crate) struct Window(c_ulong, PhantomData<*const ()>);

impl Window {
    #[inline(always)]
    pub(crate) fn open() -> Self {
        match uses_smap() {
            true => Self::none(),
            // SAFETY: It can be called in any context that may write to protected memory.
            false => Self(unsafe { glue::ksmap_begin_batch() }, PhantomData),
        }
    }

    #[inline(always)]
    pub(crate) fn none() -> Self {
        Self(0, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn into_raw(self) -> c_ulong {
        ManuallyDrop::new(self).0
    }

    /// # Safety
    ///
    /// `raw` is from [`Window::into_raw`] on this CPU, and is used once.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(raw: c_ulong) -> Self {
        Self(raw, PhantomData)
    }
}

impl Drop for Window {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0 != 0 {
            // SAFETY: The word is from the call that opened this window.
            unsafe { glue::ksmap_end_batch(self.0) }
        }
    }
}

/// Runs `work` with the gate shut. Linux's code writes by pointers that lie in ordinary memory, and
/// a stray write could aim one at the writable mapping. Interrupts stay as they are.
#[inline(always)]
pub(crate) fn outside_window<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: It can be called in any context that may write to protected memory.
    let was_open = !uses_smap() && unsafe { glue::ksmap_suspend_window() };
    let result = work();
    if was_open {
        // SAFETY: Interrupts have been off since this CPU's window was suspended.
        unsafe { glue::ksmap_resume_window() }
    }
    result
}
