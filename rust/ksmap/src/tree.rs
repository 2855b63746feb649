// SPDX-License-Identifier: GPL-2.0

//! A complete binary tree of bytes, each the largest free size below it.

use core::marker::PhantomData;
use core::ptr::NonNull;
use ironheap_base::{Address, Store};

/// A store whose memory may be unreadable except through its gate.
///
/// # Safety
///
/// [`Peek::peek`] returns what the store last wrote there.
pub unsafe trait Peek: Store {
    /// Reads one byte.
    ///
    /// # Safety
    ///
    /// `place` is in the store, has been written, and is not being written.
    unsafe fn peek(place: NonNull<u8>) -> u8;
}

/// Zero if nothing is free, and otherwise one more than the largest free order.
pub(crate) type Rank = u8;

/// Node 1 is the root, and the children of node `n` are `2n` and `2n + 1`.
///
/// # Invariants
///
/// The `2 * leaves` bytes at `at` are in the store, and nobody else uses them.
pub(crate) struct Tree<S> {
    at: Address,
    leaves: usize,
    store: PhantomData<fn() -> S>,
}

impl<S: Peek> Tree<S> {
    /// # Safety
    ///
    /// The invariants hold while the result is used, and no node is read before it is written.
    pub(crate) unsafe fn at(at: Address, leaves: usize) -> Self {
        Self {
            at,
            leaves,
            store: PhantomData,
        }
    }

    fn place(&self, node: usize) -> NonNull<u8> {
        let place = self.at.plus(node % (2 * self.leaves));
        // SAFETY: It is in the store, which is not at address zero.
        unsafe { NonNull::new_unchecked(place.0 as *mut u8) }
    }

    pub(crate) fn get(&self, node: usize) -> Rank {
        // SAFETY: By the type's invariants.
        unsafe { S::peek(self.place(node)) }
    }

    pub(crate) fn set(&self, node: usize, rank: Rank) {
        // SAFETY: By the type's invariants.
        unsafe { S::initialize(self.place(node), rank) }
    }

    pub(crate) fn children(&self, node: usize) -> (Rank, Rank) {
        (self.get(2 * node), self.get(2 * node + 1))
    }

    /// A node, `levels` below the root, that has `wanted`. The root must have it. The tighter
    /// child is taken at each step, which keeps large free runs whole.
    pub(crate) fn tightest(&self, wanted: Rank, levels: u32) -> usize {
        (0..levels).fold(1, |node, _| {
            let (left, right) = self.children(node);
            2 * node + usize::from(left < wanted || (wanted..left).contains(&right))
        })
    }

    /// Sets `node`, and then each node above it to what `combine` makes of that node's height
    /// and children.
    pub(crate) fn update(
        &self,
        mut node: usize,
        rank: Rank,
        combine: impl Fn(u8, Rank, Rank) -> Rank,
    ) {
        self.set(node, rank);
        while node > 1 {
            node /= 2;
            let (left, right) = self.children(node);
            let combined = combine(self.height(node), left, right);
            if combined == self.get(node) {
                return;
            }
            self.set(node, combined);
        }
    }

    /// Zero for a leaf.
    pub(crate) fn height(&self, node: usize) -> u8 {
        (self.leaves.ilog2() - node.ilog2()) as u8
    }
}
