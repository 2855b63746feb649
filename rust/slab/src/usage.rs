// SPDX-License-Identifier: GPL-2.0

//! How a cache's slabs are filled.

use crate::raw::types::{Cache, Platform};
use ironheap_base::Node;

/// How much a cache holds. It is exact while nobody allocates or frees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Its slabs.
    pub slabs: usize,
    /// The slots in them.
    pub slots: usize,
    /// The slots in sheaves.
    pub cached: usize,
    /// The slots that are live or dead.
    pub in_use: usize,
}

/// What a cache holds on one node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeUsage {
    /// Its slabs.
    pub slabs: usize,
    /// Those of them that have a free slot.
    pub partial_slabs: usize,
    /// The slots of those that are not free.
    pub taken_in_partial: usize,
}

impl<P: Platform> Cache<P> {
    /// Counts its slabs and slots.
    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for node in self.nodes.iter().map(|node| node.lock()) {
            usage.slabs += node.slabs.get();
            usage.slots += node.slots.get();
            usage.in_use += node.slots.get() - node.free_slots.get();
        }
        usage.cached = self.all_sheaves().map(|sheaf| sheaf.len()).sum();
        usage.in_use = usage.in_use.saturating_sub(usage.cached);
        usage
    }

    /// Whether `cpu` had slots in its sheaf a moment ago.
    pub fn has_cached_on(&self, cpu: usize) -> bool {
        self.sheaf_of(cpu).is_some_and(|sheaf| sheaf.len() != 0)
    }

    /// Walks the node's lists under its lock. A node that there cannot be has nothing.
    pub fn usage_on(&self, node: Node) -> NodeUsage {
        let Some(node) = self.nodes.get(usize::from(node.0)) else {
            return NodeUsage::default();
        };
        let node = node.lock();
        let (partial_slabs, taken_in_partial) = node.count_listed();
        NodeUsage {
            slabs: node.slabs.get(),
            partial_slabs,
            taken_in_partial,
        }
    }
}
