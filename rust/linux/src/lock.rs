// SPDX-License-Identifier: GPL-2.0

//! The allocator's lock: a raw spinlock, which may be taken under any other.

use crate::glue::{self, raw_spinlock_t};
use core::cell::UnsafeCell;
use core::ffi::c_ulong;
use core::mem::{align_of, MaybeUninit};
use ironheap_base::RawLock;

/// # Invariants
///
/// The spinlock is initialised. It holds no pointer to itself, so it can move while it is free.
pub(crate) struct Lock(UnsafeCell<MaybeUninit<raw_spinlock_t>>);

const _: () = assert!(align_of::<Lock>() <= 8, "metadata is aligned to 8 bytes");

// SAFETY: A spinlock is made to be shared.
unsafe impl Sync for Lock {}

// SAFETY: `raw_spin_lock_irqsave` excludes other CPUs and interrupts, and orders memory.
unsafe impl RawLock for Lock {
    type Saved = c_ulong;

    fn new() -> Self {
        let lock = Self(UnsafeCell::new(MaybeUninit::zeroed()));
        // SAFETY: The memory is ours to initialise.
        unsafe { glue::ironheap_lock_init(lock.0.get().cast()) };
        lock
    }

    #[inline(always)]
    fn lock(&self) -> c_ulong {
        // SAFETY: By the type's invariants.
        unsafe { glue::ironheap_lock(self.0.get().cast()) }
    }

    #[inline(always)]
    unsafe fn unlock(&self, flags: c_ulong) {
        // SAFETY: The caller holds the lock, and got `flags` with it.
        unsafe { glue::ironheap_unlock(self.0.get().cast(), flags) }
    }
}
