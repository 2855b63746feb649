// SPDX-License-Identifier: GPL-2.0

//! Values that the CPU reads and writes whole.

#[cfg(not(loom))]
pub(crate) use core::sync::atomic;
#[cfg(loom)]
pub(crate) use loom::sync::atomic;

use atomic::{AtomicPtr, AtomicU16, AtomicU32, AtomicU8, AtomicUsize, Ordering};

#[allow(unreachable_pub)]
mod sealed {
    pub trait Sealed {}
}

/// An integer or pointer with an atomic counterpart of the same size. A store's unsafe code counts
/// on that, so no other crate can implement it.
pub trait Word: Copy + PartialEq + sealed::Sealed {
    /// The counterpart.
    type Atomic: Sync;

    /// Wraps the value.
    fn into_atomic(self) -> Self::Atomic;

    /// Reads `atomic` with relaxed ordering, the only one defined for read-only memory.
    fn load(atomic: &Self::Atomic) -> Self;

    /// Writes `atomic`.
    fn store(atomic: &Self::Atomic, value: Self, order: Ordering);

    /// Writes `new` if `atomic` holds `old`, with acquire and release ordering.
    fn compare_and_swap(atomic: &Self::Atomic, old: Self, new: Self) -> bool;
}

macro_rules! word {
    ($word:ty, $atomic:ty $(, $generic:ident)?) => {
        impl$(<$generic>)? sealed::Sealed for $word {}

        impl$(<$generic>)? Word for $word {
            type Atomic = $atomic;

            #[inline(always)]
            fn into_atomic(self) -> $atomic {
                <$atomic>::new(self)
            }

            #[inline(always)]
            fn load(atomic: &$atomic) -> Self {
                atomic.load(Ordering::Relaxed)
            }

            #[inline(always)]
            fn store(atomic: &$atomic, value: Self, order: Ordering) {
                atomic.store(value, order)
            }

            #[inline(always)]
            fn compare_and_swap(atomic: &$atomic, old: Self, new: Self) -> bool {
                atomic
                    .compare_exchange(old, new, Ordering::AcqRel, Ordering::Relaxed)
                    .is_ok()
            }
        }
    };
}

word!(u8, AtomicU8);
word!(u16, AtomicU16);
word!(u32, AtomicU32);
word!(usize, AtomicUsize);
word!(*mut T, AtomicPtr<T>, T);
