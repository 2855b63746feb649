// SPDX-License-Identifier: GPL-2.0

//! Objects of a cache as the items of [`crate::workqueue`].

use super::cache_ref::Keeper;
use super::{CacheArc, CacheBox, Release};
use crate::workqueue::{HasWork, RawWorkItem, Work, WorkItem, WorkItemPointer};
use core::pin::Pin;

/// # Safety
///
/// `value` points to a live `T`.
unsafe fn work_of<T: HasWork<T, ID>, const ID: u64>(value: *mut T) -> *mut bindings::work_struct {
    // SAFETY: The `T` is live, and so is its field.
    unsafe { Work::raw_get(T::raw_get_work(value)) }
}

// SAFETY: The queue has the share until `run` takes it back, so the work stays valid.
unsafe impl<T, R: Release<T>, C: Keeper, const ID: u64> RawWorkItem<ID> for CacheArc<T, R, C>
where
    T: WorkItem<ID, Pointer = Self> + HasWork<T, ID>,
{
    /// The share comes back if the work is pending already.
    type EnqueueOutput = Result<(), Self>;

    unsafe fn __enqueue<F>(self, queue: F) -> Result<(), Self>
    where
        F: FnOnce(*mut bindings::work_struct) -> bool,
    {
        let value = Self::into_raw(self);
        // SAFETY: The share keeps the value alive.
        if queue(unsafe { work_of::<T, ID>(value.cast_mut()) }) {
            return Ok(());
        }
        // SAFETY: The queue did not take the share.
        Err(unsafe { Self::from_raw(value) })
    }
}

// SAFETY: `Work::new` stores the `run` of `T::Pointer`, which is this type.
unsafe impl<T, R: Release<T>, C: Keeper, const ID: u64> WorkItemPointer<ID> for CacheArc<T, R, C>
where
    T: WorkItem<ID, Pointer = Self> + HasWork<T, ID>,
{
    unsafe extern "C" fn run(work: *mut bindings::work_struct) {
        // SAFETY: `work` is the field of a value whose share `__enqueue` gave up.
        T::run(unsafe { Self::from_raw(T::work_container_of(work.cast())) })
    }
}

// SAFETY: The queue has the box until `run` takes it back, so the work stays valid.
unsafe impl<T, C: Keeper, const ID: u64> RawWorkItem<ID> for Pin<CacheBox<T, C>>
where
    T: WorkItem<ID, Pointer = Self> + HasWork<T, ID>,
{
    type EnqueueOutput = ();

    unsafe fn __enqueue<F>(self, queue: F)
    where
        F: FnOnce(*mut bindings::work_struct) -> bool,
    {
        // Pending work would have the box, so this is never refused.
        // SAFETY: The value is alive, as its box is not dropped.
        queue(unsafe { work_of::<T, ID>(CacheBox::pinned_into_raw(self)) });
    }
}

// SAFETY: `Work::new` stores the `run` of `T::Pointer`, which is this type.
unsafe impl<T, C: Keeper, const ID: u64> WorkItemPointer<ID> for Pin<CacheBox<T, C>>
where
    T: WorkItem<ID, Pointer = Self> + HasWork<T, ID>,
{
    unsafe extern "C" fn run(work: *mut bindings::work_struct) {
        // SAFETY: `work` is the field of a value whose box `__enqueue` gave up.
        T::run(unsafe { CacheBox::from_raw(T::work_container_of(work.cast())) }.into())
    }
}
