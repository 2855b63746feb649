// SPDX-License-Identifier: GPL-2.0

//! A complete binary tree of bytes, each the largest free size below it.

use crate::raw::extent::{ByteStore, Extent};

/// Zero if nothing is free, and otherwise one more than the largest free order.
pub(crate) type Rank = u8;

/// Node 1 is the root, and the children of node `n` are `2n` and `2n + 1`.
pub(crate) struct Tree<'a, S> {
    pub(crate) memory: &'a Extent<[u8], S>,
    /// Where in that its `2 * leaves` bytes are.
    pub(crate) offset: usize,
    pub(crate) leaves: usize,
}

impl<S: ByteStore> Tree<'_, S> {
    pub(crate) fn get(&self, node: usize) -> Rank {
        self.memory.read(self.offset + node)
    }

    pub(crate) fn set(&self, node: usize, rank: Rank) {
        self.memory.write(self.offset + node, rank)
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
