// SPDX-License-Identifier: GPL-2.0

//! State that a layer keeps for good.

use super::{get_pages, MetaStore};
use crate::glue::gfp_t;
use core::cell::UnsafeCell;
use core::mem::size_of;
use core::ptr::NonNull;
use ironheap_base::{Address, Block, Kept, Store, PAGE_SIZE};

/// Pages of the store that are never given back.
pub(crate) fn get_zeroed(order: u8, gfp: gfp_t) -> Option<Address> {
    let start = get_pages(order, gfp)?.base;
    for offset in (0..PAGE_SIZE << order).step_by(size_of::<[u64; 2]>()) {
        let place = NonNull::new(start.plus(offset).0 as *mut [u64; 2])?;
        // SAFETY: The pages are new.
        unsafe { MetaStore::initialize(place, [0; 2]) };
    }
    Some(start)
}

/// Leads to a value in the store, and can itself be read-only once the kernel has booted.
pub(crate) struct Root<T>(UnsafeCell<Option<Kept<T, MetaStore>>>);

// SAFETY: The callers of its methods keep each other out.
unsafe impl<T> Sync for Root<T> {}

impl<T> Root<T> {
    pub(crate) const fn unset() -> Self {
        Self(UnsafeCell::new(None))
    }

    /// Fails if there is no memory.
    ///
    /// # Safety
    ///
    /// The kernel is booting, and nobody else uses the root.
    pub(crate) unsafe fn set(&self, value: T, gfp: gfp_t) -> Option<()> {
        let start = get_zeroed(Block::order_for(size_of::<T>())?, gfp)?;
        let place = NonNull::new(start.0 as *mut T)?;
        // SAFETY: The pages are new, and the value is used only while it is edited.
        unsafe { self.0.get().write(Some(Kept::new(place, value))) };
        Some(())
    }

    /// Does nothing if it was never set.
    ///
    /// # Safety
    ///
    /// Nobody else uses the root meanwhile.
    pub(crate) unsafe fn edit<R>(&self, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        // SAFETY: The caller has the only access, so this copy of the pointer stands in for it.
        unsafe { self.0.get().read() }.map(|mut kept| kept.edit(change))
    }
}
