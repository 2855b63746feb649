// SPDX-License-Identifier: MIT OR Apache-2.0

//! The library's thread-local variables. Like a thread's record, they are only hints.

use std::arch::{asm, global_asm};
use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// Thread-local, and shared with the thread's signal handlers. It starts as zeros.
#[repr(C)]
pub(crate) struct Local {
    /// Null or the thread's `Record`. Only `thread.rs` uses it. It is first, for `record`.
    pub(crate) record: AtomicPtr<()>,
    pub(crate) last_error: AtomicPtr<c_char>,
    /// It holds or waits for the library's lock.
    pub(crate) locking: AtomicBool,
    /// It holds that lock for the sake of `fork`.
    pub(crate) forking: AtomicBool,
    /// It is exiting, and has left its groups open for one round of destructors.
    pub(crate) exit_deferred: AtomicBool,
    /// The stack may have signal frames, which the next change must divert.
    pub(crate) maybe_in_handler: AtomicBool,
}

// `thread_local!` in a shared library calls `__tls_get_addr`, which is slower and can allocate.
global_asm!(
    ".pushsection .tbss.ironheap_mpk_local, \"awT\", @nobits",
    ".globl ironheap_mpk_local",
    ".hidden ironheap_mpk_local",
    ".type ironheap_mpk_local, @tls_object",
    ".p2align 3",
    "ironheap_mpk_local: .zero {size}",
    ".size ironheap_mpk_local, {size}",
    ".popsection",
    size = const size_of::<Local>(),
);

/// Callers keep the reference on this thread.
#[inline]
pub(crate) fn local() -> &'static Local {
    let address: *const Local;
    // SAFETY: This is the ABI's initial-exec sequence, and zeros are a valid `Local`.
    unsafe {
        asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + ironheap_mpk_local@gottpoff]",
            out(reg) address,
            options(nostack, pure, readonly),
        );
        &*address
    }
}

/// `local().record`, without the load of the thread's address that would come first.
#[inline(always)]
pub(crate) fn record() -> *mut () {
    let record;
    // SAFETY: This is the ABI's initial-exec sequence, and it reads the first field of `Local`.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + ironheap_mpk_local@gottpoff]",
            "mov {0}, qword ptr fs:[{0}]",
            out(reg) record,
            options(nostack, pure, readonly, preserves_flags),
        );
    }
    record
}
