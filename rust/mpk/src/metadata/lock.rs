// SPDX-License-Identifier: MIT OR Apache-2.0

//! The library's one lock.

use crate::error::{Error, Result};
use crate::local::local;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::sync::atomic::compiler_fence;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// glibc's mutex, because a child of `fork` can unlock it.
struct Mutex(UnsafeCell<libc::pthread_mutex_t>);

// SAFETY: A mutex is made to be shared.
unsafe impl Sync for Mutex {}

static MUTEX: Mutex = Mutex(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER));

/// Proof that this thread holds the lock.
pub(crate) struct Guard(PhantomData<*const ()>);

impl Guard {
    #[inline]
    pub(crate) fn acquire() -> Result<Self> {
        let locking = &local().locking;
        if locking.load(Relaxed) {
            return Err(Error::Reentered);
        }
        locking.store(true, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: The mutex is initialised, and this thread does not hold it.
        unsafe { libc::pthread_mutex_lock(MUTEX.0.get()) };
        Ok(Self(PhantomData))
    }

    /// # Safety
    ///
    /// This thread has forgotten a guard.
    pub(crate) unsafe fn recover() -> Self {
        Self(PhantomData)
    }
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: This thread holds it.
        unsafe { libc::pthread_mutex_unlock(MUTEX.0.get()) };
        local().locking.store(false, Release);
    }
}
