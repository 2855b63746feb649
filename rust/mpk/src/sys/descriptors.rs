// SPDX-License-Identifier: MIT OR Apache-2.0

//! Opening files in a process whose table of descriptors is full.

use super::{call, errno, Pages};
use crate::error::{Error, Result};
use libc::{c_int, c_void};

const STACK: usize = 64 << 10;

struct Call<'a> {
    job: &'a mut dyn FnMut() -> Result<()>,
    result: Result<()>,
}

extern "C" fn run(shared: *mut c_void) -> c_int {
    // SAFETY: It points to the `Call` of a thread that sleeps until this one exits.
    let shared = unsafe { &mut *shared.cast::<Call>() };
    let everything = [0, u32::MAX as usize, libc::CLOSE_RANGE_UNSHARE as usize];
    // SAFETY: It leaves the process's table first, and so closes none of the program's files.
    shared.result = unsafe { call(libc::SYS_close_range, everything) }.and_then(|_| (shared.job)());
    0
}

fn swap_signal_mask(mask: u64) -> Result<u64> {
    let (how, mut old) = (libc::SIG_SETMASK as usize, 0);
    let arguments = [how, &raw const mask as usize, &raw mut old as usize, 8];
    // SAFETY: Both masks have that size.
    unsafe { call(libc::SYS_rt_sigprocmask, arguments) }.map(|_| old)
}

/// Runs `job` on a short-lived thread with an empty table of its own. That borrows the caller's
/// thread-local storage, and takes no signal.
#[cold]
pub(crate) fn with_an_empty_table(job: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    use libc::{CLONE_FILES, CLONE_FS, CLONE_SIGHAND, CLONE_THREAD, CLONE_VFORK, CLONE_VM};
    const FLAGS: c_int =
        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK;

    let stack = Pages::allocate(STACK)?;
    let result = swap_signal_mask(!0).and_then(|mask| {
        let (top, result) = ((stack.start + stack.len) as *mut c_void, Ok(()));
        let mut shared = Call { job, result };
        // SAFETY: The stack is new. `CLONE_VFORK` stops this thread until the other has exited, so
        // the two never use `shared` or the thread-local storage at once.
        if unsafe { libc::clone(run, top, FLAGS, (&raw mut shared).cast()) } < 0 {
            shared.result = Err(Error::Os(errno()));
        }
        swap_signal_mask(mask).and(shared.result)
    });
    // SAFETY: Its thread has exited.
    let _ = unsafe { stack.unmap() };
    result
}
