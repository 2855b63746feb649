// SPDX-License-Identifier: GPL-2.0

//! Reporting refusals. `caller` is the instruction to blame.

use core::ffi::c_ulong;
use ironheap_linux::report::report_at;
use ironheap_lists::Refusal;

#[cold]
#[inline(never)]
pub(crate) fn report(refusal: Refusal, caller: c_ulong) {
    report_at(refusal.fault.mistake(), refusal.link, caller)
}

#[inline(always)]
pub(crate) fn unless_refused<T>(result: Result<T, Refusal>, caller: c_ulong) -> Option<T> {
    result.map_err(|refusal| report(refusal, caller)).ok()
}
