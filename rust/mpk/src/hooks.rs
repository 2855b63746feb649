// SPDX-License-Identifier: MIT OR Apache-2.0

//! What happens when a thread exits, and when the process forks.

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::local::local;
use crate::metadata::{Guard, Locked, ROOT};
use crate::thread::Record;
use crate::{cache, fallback, sync};
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

/// Asks glibc to tell us of exits and forks.
pub(crate) fn install() -> Result<()> {
    let check = |errno| (errno == 0).then_some(()).ok_or(Error::Os(errno));
    let mut key = 0;
    // SAFETY: The functions stay loaded, and do nothing while the library has not started.
    unsafe {
        check(libc::pthread_key_create(&mut key, Some(on_exit)))?;
        ROOT.exit_key.store(key, Relaxed);
        check(libc::pthread_atfork(
            Some(before_fork),
            Some(in_parent),
            Some(in_child),
        ))
    }
}

/// Ends whatever the thread left open.
extern "C" fn on_exit(value: *mut c_void) {
    // A destructor that runs after this one may own a guard, or be about to call `end`.
    if !local().exit_deferred.swap(true, Relaxed) {
        // SAFETY: The key was created at initialisation.
        if unsafe { libc::pthread_setspecific(ROOT.exit_key.load(Relaxed), value) } == 0 {
            return;
        }
    }
    let (Ok(locked), Some(record)) = (Locked::acquire(), Record::current()) else {
        return;
    };
    if locked.backend != Backend::Mprotect {
        locked.live.common_rights().apply();
    }
    Record::forget_current();
    release(&locked, record);
    cache::give_back_borrowed(&locked);
}

extern "C" fn before_fork() {
    if let Ok(guard) = Guard::acquire() {
        local().forking.store(true, Relaxed);
        std::mem::forget(guard);
    }
}

fn guard_of_fork() -> Option<Guard> {
    // SAFETY: `before_fork` set the flag when it forgot its guard.
    (local().forking.swap(false, Relaxed)).then(|| unsafe { Guard::recover() })
}

extern "C" fn in_parent() {
    drop(guard_of_fork());
}

/// The child has only the thread that forked, so the others' keys are free again.
extern "C" fn in_child() {
    let Some(Ok(locked)) = guard_of_fork().map(Locked::under) else {
        return;
    };
    Record::of_other_threads().for_each(|record| release(&locked, record));
    cache::give_back_borrowed(&locked);
    if locked.backend == Backend::Helper {
        // If this fails, the next change of a key tries again.
        let _ = sync::attach(locked.live);
    }
}

/// Closes what the record's thread left open, and lets another thread have the record.
fn release(locked: &Locked, record: &Record) {
    record.unpin_all();
    if locked.backend == Backend::Mprotect {
        fallback::forget_thread(locked, record);
    }
    record.set_unused(locked);
}
