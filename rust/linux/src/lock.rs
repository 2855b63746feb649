// SPDX-License-Identifier: GPL-2.0

//! The allocator's lock: a raw spinlock, which may be taken under any other.

use crate::glue;
use core::cell::UnsafeCell;
use core::ffi::c_ulong;
use core::mem::{align_of, MaybeUninit};
use ironheap_base::RawLock;
use kernel::bindings::raw_spinlock_t;

/// # Invariants
///
/// The spinlock is initialised. It holds no pointer to itself, so it can move while it is free.
pub struct Lock(UnsafeCell<MaybeUninit<raw_spinlock_t>>);

const _: () = assert!(align_of::<Lock>() <= 8, "metadata is aligned to 8 bytes");

impl Default for Lock {
    #[inline]
    fn default() -> Self {
        let lock = Self(UnsafeCell::new(MaybeUninit::zeroed()));
        // SAFETY: The memory is ours to initialise.
        unsafe { glue::ironheap_lock_init(lock.0.get().cast()) };
        lock
    }
}

// SAFETY: A spinlock is made to be shared.
unsafe impl Sync for Lock {}

// SAFETY: `raw_spin_lock_irqsave` excludes other CPUs and interrupts, and orders memory.
unsafe impl RawLock for Lock {
    type Saved = c_ulong;

    #[inline]
    unsafe fn for_store() -> Self {
        Self::default()
    }

    #[inline(always)]
    fn lock(&self) -> c_ulong {
        // SAFETY: `default` has initialised the spinlock.
        unsafe { glue::ironheap_lock(self.0.get().cast()) }
    }

    #[inline(always)]
    unsafe fn unlock(&self, flags: c_ulong) {
        // SAFETY: The caller holds the lock, and got `flags` with it.
        unsafe { glue::ironheap_unlock(self.0.get().cast(), flags) }
    }
}
