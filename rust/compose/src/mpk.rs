// SPDX-License-Identifier: GPL-2.0

//! The helper for libmpk: a protection key's rights, set for all threads of the caller's process.
//!
//! A change marks the key stale in each other thread and queues task work there. A thread that is
//! running gets an IPI; one that sleeps is left alone, and sees the change when it next runs.
//! Sets of keys are in PKRU's layout, with both bits of each key set.

mod process;
mod thread;

use core::ffi::{c_int, c_ulong};
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU64;
use process::{Attach, Change, Process, KEYS};
use thread::{Stamp, Thread};

/// Checks a request to attach, and initialises `state` from it.
///
/// # Safety
///
/// `tags` must stay valid for as long as `state` is used.
#[no_mangle]
unsafe extern "C" fn ironheap_mpk_start(
    state: &mut MaybeUninit<Process>,
    request: &Attach,
    tags: *const [AtomicU64; KEYS],
    random: u64,
) -> c_int {
    // SAFETY: By this function's contract.
    match unsafe { Process::new(request, tags, random) } {
        Ok(process) => {
            state.write(process);
            0
        }
        Err(error) => error.to_errno(),
    }
}

/// `IRONHEAP_MPK_SET_KEY`.
///
/// # Safety
///
/// `caller` is the current thread, and holds its process's lock.
#[no_mangle]
unsafe extern "C" fn ironheap_mpk_set_key(
    caller: &Thread,
    key: c_ulong,
    rights: c_ulong,
    tag: u64,
) -> c_int {
    match Change::new(key, rights, tag) {
        Ok(change) => {
            // SAFETY: By this function's contract.
            unsafe { caller.broadcast(&change) };
            0
        }
        Err(error) => error.to_errno(),
    }
}

/// Brings the current thread's PKRU up to date, in any context.
#[no_mangle]
extern "C" fn ironheap_mpk_refresh(current: &Thread) {
    current.refresh();
}

/// The task work. Returns where the current thread, stopped at `ip`, goes on in user mode.
#[no_mangle]
extern "C" fn ironheap_mpk_resume(current: &Thread, ip: c_ulong) -> c_ulong {
    current.resume(ip)
}

/// Gives a new thread or a signal handler the process's rights and no others.
#[no_mangle]
extern "C" fn ironheap_mpk_reset(thread: &Thread) {
    thread.mark_stale(thread.process().keys());
}

/// For the signal frame in which the current thread's PKRU was just saved.
#[no_mangle]
extern "C" fn ironheap_mpk_stamp(current: &Thread) -> Stamp {
    current.stamp()
}

/// Redoes what the PKRU in a signal frame has missed, once that is restored.
#[no_mangle]
extern "C" fn ironheap_mpk_catch_up(current: &Thread, stamp: &Stamp) {
    current.catch_up(stamp);
}
