// SPDX-License-Identifier: GPL-2.0

//! Doubly linked lists that run through metadata.

use super::meta::{Link, Meta};
use core::marker::PhantomData;
use core::ptr::NonNull;
use ironheap_base::{PlainStore, Store};

/// A member's place in a list.
pub(crate) struct Links<T, S> {
    next: Link<T, S>,
    previous: Link<T, S>,
}

impl<T, S: Store> Links<T, S> {
    /// # Safety
    ///
    /// The result is moved into the store before it is used.
    #[inline(always)]
    pub(super) unsafe fn for_store() -> Self {
        // SAFETY: Both links move into the store with the result.
        unsafe {
            Self {
                next: Link::for_store(),
                previous: Link::for_store(),
            }
        }
    }
}

/// What can be on one list at a time.
pub(crate) trait Linked: Sized {
    /// The store that members are in.
    type Store: Store;

    fn links(&self) -> &Links<Self, Self::Store>;
}

/// A ring, so that one word reaches both of its ends. `S` is the store that this word is in. It is
/// not `Sync`, so it is on one task's stack or behind a lock.
///
/// # Invariants
///
/// `first` and the links of the members lead only to members, and no member is freed.
pub(super) struct List<T, S> {
    first: Link<T, S>,
    not_sync: PhantomData<core::cell::Cell<()>>,
}

impl<T> List<T, PlainStore> {
    #[inline]
    pub(super) fn on_stack() -> Self {
        Self {
            first: Link::new(),
            not_sync: PhantomData,
        }
    }
}

impl<T: Linked, S: Store> List<T, S> {
    /// # Safety
    ///
    /// The result is moved into the store before it is used.
    #[inline]
    pub(super) unsafe fn for_store() -> Self {
        Self {
            // SAFETY: The link moves into the store with the result.
            first: unsafe { Link::for_store() },
            not_sync: PhantomData,
        }
    }

    #[inline]
    pub(super) fn first(&self) -> Option<NonNull<T>> {
        self.first.get()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first().is_none()
    }

    /// # Safety
    ///
    /// `member` is on no list, and is not freed until it has been taken off this one.
    #[inline]
    pub(super) unsafe fn push_back(&self, member: Meta<'_, T>) {
        // SAFETY: It is given only members, which are not freed.
        let links = |member| unsafe { Meta::<T>::from_raw(member) }.into_ref().links();
        let member = member.as_raw();
        let (first, last) = match self.first() {
            Some(first) => (first, links(first).previous.get().unwrap_or(first)),
            None => {
                self.first.set(Some(member));
                (member, member)
            }
        };
        links(member).next.set(Some(first));
        links(member).previous.set(Some(last));
        links(last).next.set(Some(member));
        links(first).previous.set(Some(member));
    }

    /// # Safety
    ///
    /// `member` is on no list, and is not freed until it has been taken off this one.
    #[inline]
    pub(super) unsafe fn push_front(&self, member: Meta<'_, T>) {
        // SAFETY: `member` is on no list, and stays while it is on this one.
        unsafe { self.push_back(member) };
        self.first.set(Some(member.as_raw()));
    }

    /// # Safety
    ///
    /// `member` is on this list.
    #[inline]
    pub(super) unsafe fn remove(&self, member: Meta<'_, T>) {
        // SAFETY: It is given only members, which are not freed.
        let links = |member| unsafe { Meta::<T>::from_raw(member) }.into_ref().links();
        let member = member.as_raw();
        let next = links(member).next.get().unwrap_or(member);
        if next == member {
            return self.first.set(None);
        }
        let previous = links(member).previous.get().unwrap_or(next);
        links(previous).next.set(Some(next));
        links(next).previous.set(Some(previous));
        if self.first() == Some(member) {
            self.first.set(Some(next));
        }
    }

    #[inline]
    pub(super) fn pop_front(&self) -> Option<NonNull<T>> {
        let first = self.first()?;
        // SAFETY: It is on this list, and so has not been freed.
        unsafe { self.remove(Meta::from_raw(first)) };
        Some(first)
    }

    /// The last member that `is_wanted`, among the last `most`.
    ///
    /// # Safety
    ///
    /// `is_wanted` leaves the list alone.
    #[inline(always)]
    pub(super) unsafe fn find_back(
        &self,
        most: usize,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Option<NonNull<T>> {
        let first = self.first()?;
        let mut member = first;
        for _ in 0..most {
            // SAFETY: The links lead only to members, which are not freed.
            unsafe {
                member = member.as_ref().links().previous.get()?;
                if is_wanted(member.as_ref()) {
                    return Some(member);
                }
            }
            if member == first {
                break;
            }
        }
        None
    }

    /// # Safety
    ///
    /// `visit` frees nothing that is or was on the list.
    #[inline]
    pub(super) unsafe fn for_each(&self, mut visit: impl FnMut(&T)) {
        // SAFETY: The condition is the same.
        unsafe {
            self.find(|member| {
                visit(member);
                false
            })
        };
    }

    /// The first member that `is_wanted`.
    ///
    /// # Safety
    ///
    /// `is_wanted` frees nothing that is or was on the list.
    #[inline]
    pub(super) unsafe fn find(&self, mut is_wanted: impl FnMut(&T) -> bool) -> Option<NonNull<T>> {
        let mut next = self.first();
        loop {
            // SAFETY: The list has led to it, and `is_wanted` does not free it.
            let member = unsafe { Meta::from_raw(next?) };
            if is_wanted(&member) {
                return next;
            }
            next = (member.links().next.get()).filter(|&after| Some(after) != self.first());
        }
    }

    /// Moves all members of `other` to the back of this one.
    #[inline]
    pub(super) fn append(&self, other: &List<T, impl Store>) {
        let (Some(first), Some(joint)) = (self.first(), other.first()) else {
            if self.is_empty() {
                self.swap(other);
            }
            return;
        };
        // SAFETY: It is given only members, which are not freed.
        let links = |member| unsafe { Meta::<T>::from_raw(member) }.into_ref().links();
        let before_joint = links(first).previous.get().unwrap_or(first);
        let last = links(joint).previous.get().unwrap_or(joint);
        links(before_joint).next.set(Some(joint));
        links(joint).previous.set(Some(before_joint));
        links(last).next.set(Some(first));
        links(first).previous.set(Some(last));
        other.first.set(None);
    }

    /// Exchanges the members of two lists.
    pub(super) fn swap(&self, other: &List<T, impl Store>) {
        let first = self.first();
        self.first.set(other.first());
        other.first.set(first);
    }
}
