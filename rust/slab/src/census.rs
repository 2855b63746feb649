// SPDX-License-Identifier: GPL-2.0

//! How a cache's slabs on one node are filled.

use crate::cache::Cache;
use crate::platform::Platform;
use ironheap_base::Node;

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
    /// Walks the node's lists under its lock. A node that there cannot be has nothing.
    pub fn usage_on(&self, node: Node) -> NodeUsage {
        let mut usage = NodeUsage::default();
        if let Some(node) = self.all_nodes().get(usize::from(node.0)) {
            let node = node.lock();
            usage.slabs = node.slabs.get();
            node.for_each_listed(|slab| {
                usage.partial_slabs += 1;
                usage.taken_in_partial += usize::from(slab.taken());
            });
        }
        usage
    }
}
