// SPDX-License-Identifier: GPL-2.0

//! The ownership of a value in the store, and queues of such values.

use super::list::{Linked, List};
use super::meta::{Held, Meta};
use core::marker::PhantomData;
use ironheap_base::{PlainStore, Store};

/// The sole right to put a value on a list, and in the end to free it. Dropping it leaks the value.
///
/// # Invariants
///
/// The value is on no list, is as `Stage` describes, and is freed only by consuming this.
#[must_use]
pub(crate) struct Owned<T, Stage>(Held<T>, PhantomData<Stage>);

impl<T, Stage> Owned<T, Stage> {
    /// # Safety
    ///
    /// `value` is on no list and is as `Stage` describes. Nobody else will list it or free it.
    #[inline(always)]
    pub(super) unsafe fn new(value: Meta<'_, T>) -> Self {
        // SAFETY: Only the result can free the value.
        Self(unsafe { value.hold() }, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Meta<'_, T> {
        self.0.meta()
    }
}

/// A queue of [`Owned`] values, whose head is in `S`.
///
/// # Invariants
///
/// Each member was an `Owned<T, Stage>`, which the queue has consumed.
pub(crate) struct Queue<T, Stage, S = PlainStore>(List<T, S>, PhantomData<Stage>);

impl<T, Stage> Queue<T, Stage> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(List::on_stack(), PhantomData)
    }
}

impl<T: Linked, Stage, S: Store> Queue<T, Stage, S> {
    /// # Safety
    ///
    /// The result is moved into the store before it is used.
    pub(super) unsafe fn for_store() -> Self {
        // SAFETY: The list moves into the store with the result.
        Self(unsafe { List::for_store() }, PhantomData)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub(crate) fn push(&self, value: Owned<T, Stage>) {
        // SAFETY: An owned value is on no list, and nothing can free it until `pop` returns it.
        unsafe { self.0.push_back(value.get()) }
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Owned<T, Stage>> {
        let first = self.0.pop_front()?;
        // SAFETY: The queue owned it at this stage, and has just taken it off the list.
        Some(unsafe { Owned::new(Meta::from_raw(first)) })
    }

    /// Takes the newest value that `is_wanted`, among the newest `most`.
    ///
    /// # Safety
    ///
    /// `is_wanted` leaves the queue alone.
    #[inline(always)]
    pub(super) unsafe fn take_newest_if(
        &self,
        most: usize,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Option<Owned<T, Stage>> {
        // SAFETY: The closure leaves the list alone. The queue owned the value at this stage, and
        // takes it off the list.
        unsafe {
            let found = Meta::from_raw(self.0.find_back(most, is_wanted)?);
            self.0.remove(found);
            Some(Owned::new(found))
        }
    }

    /// Moves all members of `other` to the back, in constant time.
    #[inline]
    pub(crate) fn append(&self, other: &Queue<T, Stage, impl Store>) {
        self.0.append(&other.0)
    }

    /// Exchanges the members of two queues.
    #[inline]
    pub(crate) fn swap(&self, other: &Queue<T, Stage, impl Store>) {
        self.0.swap(&other.0)
    }
}
