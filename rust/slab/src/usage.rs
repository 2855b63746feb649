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
        let mut free = 0;
        for shard in (self.parts().flat_map(|it| it.shards(None))).map(|shard| shard.lock()) {
            usage.slabs += shard.slabs.get();
            usage.slots += shard.slots.get();
            free += shard.free_slots.get();
        }
        let sheaves = self.parts().flat_map(Self::all_sheaves);
        usage.cached = sheaves.map(|sheaf| sheaf.len()).sum();
        usage.in_use = usage.slots.saturating_sub(free + usage.cached);
        usage
    }

    /// [`Platform::count_dead`]. A large object is never a dead slot: its slab ends with it.
    #[inline(always)]
    pub(crate) fn count_dead(&self, bytes: usize) {
        if let Some(owner) = &self.owner {
            P::count_dead(owner, bytes)
        }
    }

    /// Whether `cpu` had slots in its sheaf a moment ago.
    pub fn has_cached_on(&self, cpu: usize) -> bool {
        (self.parts().filter_map(|it| it.sheaf_of(cpu))).any(|sheaf| sheaf.len() != 0)
    }

    /// Walks the node's shards, each under its lock. A node that there cannot be has nothing.
    pub fn usage_on(&self, node: Node) -> NodeUsage {
        let mut usage = NodeUsage::default();
        for shard in (self.parts().flat_map(|it| it.shards(Some(node)))).map(|shard| shard.lock()) {
            let (partial_slabs, taken_in_partial) = shard.count_listed();
            usage.slabs += shard.slabs.get();
            usage.partial_slabs += partial_slabs;
            usage.taken_in_partial += taken_in_partial;
        }
        usage
    }
}
