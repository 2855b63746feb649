// SPDX-License-Identifier: GPL-2.0

//! A table from the handles that callers hold to the protected state that they stand for.
//!
//! A handle lies in ordinary memory and may have been overwritten. Only its address is used.

use ironheap_base::{Address, Cell, Store, WritesAnywhere};

const UNUSED: usize = 0;
const REMOVED: usize = 1;
const BEING_ADDED: usize = 2;

#[repr(C)]
struct Entry<S> {
    handle: Cell<usize, S>,
    state: Cell<usize, S>,
}

/// A table for `N` handles, a power of two. It is empty when all its bytes are zero, and takes
/// no lock.
#[repr(transparent)]
pub struct Registry<S, const N: usize>([Entry<S>; N]);

impl<S: WritesAnywhere, const N: usize> Default for Registry<S, N> {
    fn default() -> Self {
        Self(core::array::from_fn(|_| Entry {
            handle: Cell::new(UNUSED),
            state: Cell::new(0),
        }))
    }
}

impl<S: Store, const N: usize> Registry<S, N> {
    /// What `handle` stands for.
    pub fn find(&self, handle: Address) -> Option<Address> {
        Some(Address(self.search(handle)?.state.get()))
    }

    /// [`Registry::find`] for the many handles that are in the first place where they could be.
    #[inline(always)]
    pub fn find_at_once(&self, handle: Address) -> Option<Address> {
        let first = &self.0[Self::hash(handle)];
        (first.handle.acquire() == handle.0 && handle.0 > BEING_ADDED)
            .then(|| Address(first.state.get()))
    }

    /// Fails if it is full, or `handle` is there already. No two add one handle at once.
    #[must_use]
    pub fn add(&self, handle: Address, state: Address) -> bool {
        if handle.0 <= BEING_ADDED || self.search(handle).is_some() {
            return false;
        }
        let claimed = self.probe(handle).find(|entry| {
            let old = entry.handle.get();
            old <= REMOVED && entry.handle.compare_and_swap(old, BEING_ADDED)
        });
        let Some(entry) = claimed else { return false };
        entry.state.set(state.0);
        entry.handle.publish(handle.0);
        true
    }

    /// Forgets `handle`.
    pub fn remove(&self, handle: Address) {
        if let Some(entry) = self.search(handle) {
            entry.handle.set(REMOVED);
        }
    }

    fn search(&self, handle: Address) -> Option<&Entry<S>> {
        self.probe(handle)
            .take_while(|entry| entry.handle.get() != UNUSED)
            .find(|entry| entry.handle.acquire() == handle.0 && handle.0 > BEING_ADDED)
    }

    fn probe(&self, handle: Address) -> impl Iterator<Item = &Entry<S>> {
        let (before, from) = self.0.split_at(Self::hash(handle));
        from.iter().chain(before)
    }

    #[inline(always)]
    fn hash(handle: Address) -> usize {
        ((handle.0 as u32).wrapping_mul(0x9e37_79b1) >> (u32::BITS - N.ilog2())) as usize
    }
}
