// SPDX-License-Identifier: GPL-2.0

//! Chains of pages that one task appends to, and that pinned tasks can read meanwhile.

use super::machine::Machine;
use super::pages::{Kind, Plain, Zeroable};
use core::marker::PhantomData;
use core::mem::size_of;
use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use ironheap_base::{Address, PAGE_SIZE};

const WORDS: usize = PAGE_SIZE / size_of::<u64>() - 2;

/// Debuggers count on the order.
#[repr(C)]
struct Page {
    older: AtomicPtr<Page>,
    len: AtomicUsize,
    words: [AtomicU64; WORDS],
}

/// # Invariants
///
/// It is null, or leads to pages of [`Plain`], newest first. They are freed only by [`Retired`].
pub(crate) struct Chain<M>(AtomicPtr<Page>, PhantomData<fn() -> M>);

// SAFETY: Null is an empty chain.
unsafe impl<M> Zeroable for Chain<M> {}

impl<M: Machine> Chain<M> {
    /// Adds `count` words that stay together, and that `fill` writes. Returns the size of the page
    /// that it has had to add, or nothing if there was no memory. Two tasks that append at once get
    /// garbage.
    #[inline]
    pub(crate) fn append(&self, count: usize, fill: impl FnOnce(&[AtomicU64])) -> Option<usize> {
        let pin = M::pin();
        let has_room = |page: &&Page| page.len.load(Relaxed) + count <= WORDS;
        let (page, added) = match self.newest(&pin).filter(has_room) {
            Some(page) => (page, 0),
            None => (self.add_page(&pin)?, PAGE_SIZE),
        };
        let len = page.len.load(Relaxed);
        fill(page.words.get(len..len + count)?);
        page.len.store(len + count, Release);
        Some(added)
    }

    #[cold]
    fn add_page<'a>(&self, pin: &'a M::Pin) -> Option<&'a Page> {
        let new = Plain::<M>::get(0, M::IF_PLENTIFUL)?.0 as *mut Page;
        // It cannot fail, as the closure always has a value.
        let _ = self.0.fetch_update(AcqRel, Acquire, |older| {
            // SAFETY: The page is zeroed, and nobody else has seen it.
            unsafe { &*new }.older.store(older, Relaxed);
            Some(new)
        });
        self.newest(pin)
    }

    #[inline(always)]
    fn newest<'a>(&self, _: &'a M::Pin) -> Option<&'a Page> {
        // SAFETY: The grace period that comes before its freeing cannot end under this pin.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// The words of each page.
    pub(crate) fn pages<'a>(&self, pin: &'a M::Pin) -> impl Iterator<Item = &'a [AtomicU64]> {
        // SAFETY: A page is freed only with the newer ones.
        let older = |page: &&'a Page| unsafe { page.older.load(Acquire).as_ref() };
        core::iter::successors(self.newest(pin), older).map(Page::contents)
    }

    /// Moves all pages to `other`, which should be empty. What it had is leaked.
    pub(crate) fn move_to(&self, other: &Self) {
        other.0.store(self.0.swap(ptr::null_mut(), AcqRel), Release);
    }

    /// Shows the words of each page with the task not pinned, and then empties the chain.
    pub(crate) fn retire(&self, into: &Retired<M>, mut visit: impl FnMut(&[AtomicU64])) {
        let first = self.0.swap(ptr::null_mut(), AcqRel);
        let mut next = first;
        // SAFETY: The swap has made the pages this task's to free.
        while let Some(page) = unsafe { next.as_ref() } {
            visit(page.contents());
            M::cond_resched();
            next = page.older.load(Acquire);
            if next.is_null() {
                let _ = into.0.fetch_update(AcqRel, Acquire, |others| {
                    page.older.store(others, Release);
                    Some(first)
                });
            }
        }
    }
}

impl Page {
    fn contents(&self) -> &[AtomicU64] {
        self.words.get(..self.len.load(Acquire)).unwrap_or_default()
    }
}

/// Pages that have left their chains.
///
/// # Invariants
///
/// They are of [`Plain`], and only pinned readers can still be looking at them.
#[must_use]
pub(crate) struct Retired<M>(AtomicPtr<Page>, PhantomData<fn() -> M>);

impl<M: Machine> Retired<M> {
    pub(crate) fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// Waits for the readers, frees the pages, and returns their size.
    pub(crate) fn free(self) -> usize {
        let (mut next, mut bytes) = (self.0.into_inner(), 0);
        if !next.is_null() {
            M::wait_for_readers();
        }
        while !next.is_null() {
            let page = Address(next as usize);
            // SAFETY: Nobody else can reach the page any more.
            unsafe {
                next = (*next).older.load(Relaxed);
                Plain::<M>::put(page);
            }
            bytes += PAGE_SIZE;
            M::cond_resched();
        }
        bytes
    }
}
