// SPDX-License-Identifier: GPL-2.0

//! Two lists of objects in the store, under one lock.

use super::for_store::ForStore;
use super::lock::{Interrupts, SpinLock};
use core::ptr::{self, NonNull};
use ironheap_base::{Address, Cell, Guard, Locked, Store};

/// The word by which an object is on a list.
#[repr(transparent)]
pub struct Link<S>(Cell<*mut Link<S>, S>);

/// An object that is on no list.
///
/// # Invariants
///
/// The link is in `S`, and is this value's alone.
pub struct Unlinked<S>(NonNull<Link<S>>);

impl<S> Unlinked<S> {
    /// Lends an object's link.
    ///
    /// # Safety
    ///
    /// `link` is an aligned word in `S`. It stays there, and nobody else uses it, until the result
    /// is dropped or [`Unlinked::into_address`] is called for that link.
    pub unsafe fn new(link: NonNull<Link<S>>) -> Self {
        Self(link)
    }

    /// Gives the link back.
    pub fn into_address(self) -> Address {
        Address(self.0.as_ptr() as usize)
    }
}

/// # Invariants
///
/// Each head is null or leads to a list of links, each from an [`Unlinked`] that was given up.
pub(crate) struct ListPair<S: Store, I>(Locked<[Link<S>; 2], SpinLock<S, I>>);

/// One of the two lists.
#[derive(Clone, Copy)]
pub(crate) enum Which {
    Front,
    Back,
}

/// Both lists, with their lock held.
pub(crate) struct Held<'a, S: Store, I: Interrupts>(Guard<'a, [Link<S>; 2], SpinLock<S, I>>);

/// A list that has left its pair.
///
/// # Invariants
///
/// It is null or leads to a list of links that are this value's alone.
pub(crate) struct Detached<S>(*mut Link<S>);

impl<S: Store, I: Interrupts> ListPair<S, I> {
    pub(crate) fn new(for_store: &ForStore<S>) -> Self {
        let empty = || Link(for_store.cell(ptr::null_mut()));
        Self(for_store.locked([empty(), empty()]))
    }

    pub(crate) fn lock(&self) -> Held<'_, S, I> {
        Held(self.0.lock())
    }
}

impl<S: Store, I: Interrupts> Held<'_, S, I> {
    pub(crate) fn is_empty(&self, which: Which) -> bool {
        self.0[which as usize].0.get().is_null()
    }

    pub(crate) fn push(&mut self, which: Which, object: Unlinked<S>) {
        let head = &self.0[which as usize].0;
        // SAFETY: The link is a word in the store, and `object` alone had it.
        unsafe { object.0.as_ref() }.0.set(head.get());
        head.set(object.0.as_ptr());
    }

    /// Takes the front list out, and moves the back one to its place.
    pub(crate) fn shift(&mut self) -> Detached<S> {
        let [front, back] = &*self.0;
        let detached = Detached(front.0.get());
        front.0.set(back.0.get());
        back.0.set(ptr::null_mut());
        detached
    }
}

impl<S: Store> Iterator for Detached<S> {
    type Item = Unlinked<S>;

    fn next(&mut self) -> Option<Unlinked<S>> {
        let first = NonNull::new(self.0)?;
        // SAFETY: The link is on this list, so it has not been given back.
        self.0 = unsafe { first.as_ref() }.0.get();
        Some(Unlinked(first))
    }
}
