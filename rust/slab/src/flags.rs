// SPDX-License-Identifier: GPL-2.0

//! A slab's node and flags, which share one word.

use crate::policy::{Policy, Reuse};
use ironheap_base::Node;

/// A slab's node, and a flag for each reason why its objects cannot go straight back into a sheaf.
///
/// A free compares this with its sheaf's node, so one comparison covers NUMA, the reserves, large
/// objects and every policy, and those that do not apply cost nothing. Only
/// [`SlabFlags::WATCHED`] changes during a slab's life.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SlabFlags(pub(crate) u16);

impl SlabFlags {
    const NODE: u16 = Node::LIMIT as u16 - 1;

    /// The platform wants to see each free.
    pub(crate) const WATCHED: u16 = 1 << 10;
    /// The pages came from the reserves.
    pub(crate) const RESERVES: u16 = 1 << 11;
    /// The block is one object.
    pub(crate) const LARGE: u16 = 1 << 12;
    /// A freed slot becomes dead.
    pub(crate) const DELAYED: u16 = 1 << 13;
    /// A freed slot becomes dead and is counted, and the slab ends in the quarantine.
    pub(crate) const SCANNED: u16 = 1 << 14;

    /// The flags that follow from a slab's cache.
    #[inline]
    pub(crate) fn for_cache(policy: &Policy, is_large: bool) -> u16 {
        let flags = [
            (is_large, Self::LARGE),
            (policy.watch_frees, Self::WATCHED),
            (policy.reuse == Reuse::Delayed, Self::DELAYED),
            (policy.reuse == Reuse::Scanned, Self::SCANNED),
        ];
        flags.iter().map(|&(on, bit)| u16::from(on) * bit).sum()
    }

    /// Those of a slab on `node` that has no flag.
    #[inline(always)]
    pub(crate) fn plain(node: Node) -> Self {
        Self(node.0)
    }

    #[inline(always)]
    pub(crate) fn node(self) -> Node {
        Node(self.0 & Self::NODE)
    }

    /// Whether it has any of `flags`.
    #[inline(always)]
    pub(crate) fn has(self, flags: u16) -> bool {
        self.0 & flags != 0
    }

    /// Whether it has `flags` and no others.
    #[inline(always)]
    pub(crate) fn has_only(self, flags: u16) -> bool {
        self.0 & !Self::NODE == flags
    }

    /// Whether the slab counts its dead slots, and ends when all are dead.
    #[inline(always)]
    pub(crate) fn counts_dead(self) -> bool {
        self.0 & (Self::SCANNED | Self::LARGE) == Self::SCANNED
    }
}

const _: () = assert!(SlabFlags::NODE < SlabFlags::WATCHED);
