// SPDX-License-Identifier: GPL-2.0

//! Values that are settled while the kernel boots.

use core::cell::UnsafeCell;

/// A static that may be replaced during boot, and so can lie in `.data..ro_after_init`. One that
/// has no value before that holds an `Option`.
pub struct SetAtBoot<T>(UnsafeCell<T>);

// SAFETY: It is only shared, but for `set`, during which nothing else uses it.
unsafe impl<T: Sync> Sync for SetAtBoot<T> {}

impl<T> SetAtBoot<T> {
    /// With the value that it has until it is set.
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// Forgets the old value.
    ///
    /// # Safety
    ///
    /// The kernel is booting. No reference from [`SetAtBoot::get`] exists, or is made during the
    /// call.
    pub unsafe fn set(&self, value: T) {
        // SAFETY: Nothing else refers to the value, whose section can still be written.
        unsafe { self.0.get().write(value) }
    }

    /// The value.
    #[inline(always)]
    pub fn get(&self) -> &T {
        // SAFETY: It is always initialised, and is not set while this reference exists.
        unsafe { &*self.0.get() }
    }
}
