// SPDX-License-Identifier: GPL-2.0

//! A complete binary tree of bytes, each of which sums up the leaves below it.

use crate::raw::extent::{ByteStore, Header};

/// Zero if nothing is free, and otherwise one more than the largest free order.
pub(crate) type Rank = u8;

/// Node 1 is the root, and the children of node `n` are `2n` and `2n + 1`.
pub(crate) struct Tree<'a, S> {
    pub(crate) memory: Header<'a, S>,
    /// Where in that its `2 * leaves` bytes are.
    pub(crate) offset: usize,
    pub(crate) leaves: usize,
}

impl<S: ByteStore> Tree<'_, S> {
    pub(crate) fn get(&self, node: usize) -> u8 {
        self.memory.read(self.offset + node)
    }

    pub(crate) fn set(&self, node: usize, value: u8) {
        self.memory.write(self.offset + node, value)
    }

    pub(crate) fn children(&self, node: usize) -> (u8, u8) {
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

    /// The number of the first leaf from number `from` on that `is_wanted`. That must hold of a
    /// node exactly if it does of a child.
    pub(crate) fn first(&self, from: usize, is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
        let mut node = self.leaves + from;
        if from >= self.leaves {
            return None;
        }
        loop {
            // The largest subtree that starts with the same leaf.
            node >>= node.trailing_zeros();
            if is_wanted(self.get(node)) {
                return Some(self.descend(node, |left| !is_wanted(self.get(left))));
            }
            node += 1;
            if node.is_power_of_two() {
                return None;
            }
        }
    }

    /// As [`Tree::first`], but the last of all.
    pub(crate) fn last(&self, is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
        is_wanted(self.get(1)).then(|| self.descend(1, |left| is_wanted(self.get(left + 1))))
    }

    /// The number of a leaf below `node`. `goes_right` is given the left child at each step.
    fn descend(&self, mut node: usize, goes_right: impl Fn(usize) -> bool) -> usize {
        while node < self.leaves {
            node = 2 * node + usize::from(goes_right(2 * node));
        }
        node - self.leaves
    }

    /// Sets `node`, and then each node above it to what `combine` makes of that node's height
    /// and children.
    pub(crate) fn update(&self, mut node: usize, value: u8, combine: impl Fn(u8, u8, u8) -> u8) {
        self.set(node, value);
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
