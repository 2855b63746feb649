// SPDX-License-Identifier: GPL-2.0

//! What an access to a window, or a free there, has done wrong.

use crate::raw::machine::Machine;
use crate::windows::{Alias, Windows};
use ironheap_base::{Address, Mistake, Violation};

impl<M: Machine> Windows<M> {
    /// Whether `address` led to a slab, and now faults.
    #[inline]
    pub fn is_closed(&self, address: Address) -> bool {
        matches!(self.alias(address), Some(Alias::Closed(_)))
    }

    /// Explains a fault, unless it is outside the windows or a slab is mapped there.
    pub fn explain_fault(&self, address: Address, is_write: bool) -> Option<Violation> {
        let (cache, reason) = match (self.alias(address)?, is_write) {
            (Alias::Closed(cache), false) => (cache, "a read after free"),
            (Alias::Closed(cache), true) => (cache, "a write after free"),
            (Alias::Clean, false) => (None, "a read between slabs"),
            (Alias::Clean, true) => (None, "a write between slabs"),
            (Alias::Live, _) => return None,
        };
        Some(Violation {
            mistake: Mistake::BlockedAccess { reason },
            address,
            cache,
        })
    }

    /// Explains a refused free, if the slab that had `address` has left the heap.
    pub fn explain_stale_free(&self, address: Address, frame_has_slab: bool) -> Option<Violation> {
        let cache = match self.alias(address)? {
            Alias::Closed(cache) => cache,
            // A rotation has taken the slab, and is about to close it.
            Alias::Live if !frame_has_slab => None,
            Alias::Live | Alias::Clean => return None,
        };
        Some(Violation {
            mistake: Mistake::DoubleFree,
            address,
            cache,
        })
    }
}
