// SPDX-License-Identifier: GPL-2.0

//! Statics that are rarely written, and read-only in between.

use core::cell::UnsafeCell;
use core::mem::{size_of, MaybeUninit};
use core::ptr;

/// Declares a static [`Rare`], which a stray write cannot change.
///
/// # Examples
///
/// ```
/// use kernel::ironheap::rare_static;
///
/// #[derive(Clone, Copy)]
/// struct Policy {
///     enforcing: bool,
///     limit: u32,
/// }
///
/// rare_static! {
///     static POLICY: Policy = Policy { enforcing: false, limit: 8 };
/// }
///
/// assert_eq!(POLICY.get().limit, 8);
/// POLICY.set(Policy { enforcing: true, limit: 16 });
/// let policy = POLICY.get();
/// assert!(policy.enforcing && policy.limit == 16);
/// ```
#[macro_export]
macro_rules! rare_static {
    ($(#[$attribute:meta])* $visibility:vis static $name:ident: $type:ty = $value:expr;) => {
        $(#[$attribute])*
        #[cfg_attr(MODULE, link_section = ".data..ro_after_init")]
        #[cfg_attr(not(MODULE), link_section = ".data..ksmap_rare")]
        $visibility static $name: $crate::ironheap::Rare<$type> =
            $crate::ironheap::Rare::__for_rare_static($value);
    };
}
pub use rare_static;

/// A value that is read-only once the kernel or its module has started, even if the layer is off.
///
/// Declare one with [`rare_static!`]. It lends no reference, so that it can change at any time.
///
/// # Invariants
///
/// The cell holds a `T`. Only `ksmap_rare_read` and `ksmap_rare_write` access it.
pub struct Rare<T: Copy>(UnsafeCell<T>);

// SAFETY: Threads only pass copies through it, and by the invariant no copy overlaps a write.
unsafe impl<T: Copy + Send> Sync for Rare<T> {}

impl<T: Copy> Rare<T> {
    #[doc(hidden)]
    pub const fn __for_rare_static(value: T) -> Self {
        // INVARIANT: The cell is private.
        Self(UnsafeCell::new(value))
    }

    /// A copy of the value, as one [`set`](Self::set) left it. It works in any context but NMI.
    pub fn get(&self) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        let (to, from) = (value.as_mut_ptr().cast(), self.0.get().cast());
        // SAFETY: Both the cell and `value` fit a `T`.
        unsafe { bindings::ksmap_rare_read(to, from, size_of::<T>()) };
        // SAFETY: It was just copied from a `T`, between two writes.
        unsafe { value.assume_init() }
    }

    /// Replaces the value. It may sleep, and is as slow as a change to the kernel's code.
    pub fn set(&self, value: T) {
        let (to, from) = (self.0.get().cast(), ptr::from_ref(&value).cast());
        // SAFETY: Both the cell and `value` fit a `T`. The call excludes every other access.
        let error = unsafe { bindings::ksmap_rare_write(to, from, size_of::<T>()) };
        assert!(error == 0, "this value is not from rare_static!");
    }
}
