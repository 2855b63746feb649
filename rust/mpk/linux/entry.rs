// SPDX-License-Identifier: GPL-2.0

//! What C calls.

use crate::glue::{self, ironheap_mpk_attach, ironheap_mpk_stamp, ironheap_mpk_state};
use crate::record::{Caller, Link, UserThread};
use crate::registry::{Child, Leaving, NewProcess};
use core::ffi::c_int;
use ironheap_linux::export;
use ironheap_mpk::thread::{self, Stamp};
use ironheap_mpk::{registry, Error, Request};
use kernel::bindings::task_struct;
use kernel::error::code::{EEXIST, EINVAL, ENOMEM};

#[inline]
fn to_errno(result: Result<(), Error>) -> c_int {
    match result {
        Ok(()) => 0,
        Err(Error::Invalid) => EINVAL.to_errno(),
        Err(Error::OutOfMemory) => ENOMEM.to_errno(),
        Err(Error::AlreadyAttached) => EEXIST.to_errno(),
    }
}

export!(
    /// `IRONHEAP_MPK_ATTACH`.
    ///
    /// # Safety
    ///
    /// The caller is in `prctl`, on a CPU with protection keys. It has just allocated `state`, and
    /// gives it up whatever the result.
    unsafe fn ironheap_mpk_start(
        state: *mut ironheap_mpk_state,
        request: &ironheap_mpk_attach,
        random: u64,
    ) -> c_int {
        let request = Request {
            restart: request.restart_start..request.restart_end,
            keys: request.keys,
            rights: request.rights,
        };
        // SAFETY: The thread is attaching, in `prctl`.
        let current = unsafe { UserThread::current() };
        // SAFETY: C has given up the new state.
        let process = unsafe { NewProcess::new(&current, state, request, random) };
        to_errno(process.and_then(|process| registry::attach(&current, process)))
    }

    /// `IRONHEAP_MPK_SET_KEY`.
    ///
    /// # Safety
    ///
    /// `link` is the current thread's. That is in `prctl`, and holds its process's lock.
    unsafe fn ironheap_mpk_set_key(link: &Link, key: usize, rights: usize, tag: u64) -> c_int {
        // SAFETY: The thread has this record, is in `prctl`, and holds the lock until we return.
        let (current, caller) = unsafe { (UserThread::current(), Caller::new(link)) };
        to_errno(thread::set_key(&current, &caller, key, rights, tag))
    }

    /// At a task switch and in the IPI.
    ///
    /// # Safety
    ///
    /// `link` is the current thread's.
    unsafe fn ironheap_mpk_refresh(link: &Link) {
        // SAFETY: The thread has a record, and `refresh` only updates PKRU.
        thread::refresh(&unsafe { UserThread::current() }, link);
    }

    /// Returns where the thread, stopped at `ip`, goes on in user mode.
    ///
    /// # Safety
    ///
    /// The caller is the task work of `link`.
    unsafe fn ironheap_mpk_resume(link: &Link, ip: u64) -> u64 {
        // SAFETY: Task work runs in the record's own thread, and `resume` only updates PKRU.
        thread::resume(&unsafe { UserThread::current() }, link, ip)
    }

    /// When a signal handler starts, or its frame cannot be read.
    fn ironheap_mpk_reset(link: &Link) {
        thread::reset(link);
    }

    /// When a signal frame is made.
    fn ironheap_mpk_make_stamp(link: &Link) -> ironheap_mpk_stamp {
        let Stamp { sequence, stale } = thread::stamp(link);
        let stale = stale.into();
        ironheap_mpk_stamp { sequence, stale }
    }

    /// In `sigreturn`.
    fn ironheap_mpk_catch_up(link: &Link, stamp: &ironheap_mpk_stamp) {
        let (sequence, stale) = (stamp.sequence, stamp.stale as u32);
        thread::catch_up(link, Stamp { sequence, stale });
    }

    /// # Safety
    ///
    /// The caller is `copy_process`, which has listed `child` and cannot fail any more.
    unsafe fn ironheap_mpk_forked(child: *mut task_struct) {
        // SAFETY: `copy_process` returns only after we do.
        registry::forked(&unsafe { Child::new(child) });
    }

    /// # Safety
    ///
    /// The caller is releasing `task`, or is `task` and the only thread in `execve`.
    unsafe fn ironheap_mpk_detach(task: *mut task_struct) {
        // SAFETY: The release or the `execve` goes on only after we return.
        if let Some(leaving) = unsafe { Leaving::find(task) } {
            registry::detach(leaving);
        }
    }
);
