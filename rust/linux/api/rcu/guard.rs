// SPDX-License-Identifier: GPL-2.0

//! Read sections, and waiting for what they have held up.

use core::marker::PhantomData;

/// An RCU read section, which ends when this is dropped. Nothing may sleep meanwhile.
///
/// # Invariants
///
/// This task has called `rcu_read_lock()` for it.
#[must_use = "the read section ends as soon as the guard is dropped"]
pub struct ReadGuard {
    not_send: PhantomData<*mut ()>,
}

/// Begins a read section. They may nest.
#[inline]
pub fn read_lock() -> ReadGuard {
    // SAFETY: It works in any context.
    unsafe { bindings::ironheap_rcu_read_lock() };
    // INVARIANT: The guard cannot leave this task.
    ReadGuard {
        not_send: PhantomData,
    }
}

impl Drop for ReadGuard {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: By the type's invariants.
        unsafe { bindings::ironheap_rcu_read_unlock() }
    }
}

/// Sleeps until each object that has lost its last share by now is dropped and freed.
pub fn barrier() {
    // SAFETY: It only waits.
    unsafe { bindings::rcu_barrier() }
}
