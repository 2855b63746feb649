// SPDX-License-Identifier: GPL-2.0

//! Objects that stay live for good, since something that was refused may still lead to them.

use crate::raw::types::{Heap, Platform};
use crate::state::MapEntry;
use ironheap_base::Address;

impl<P: Platform> Heap<P> {
    /// Has every later free of the live object around `address` refused. Says whether there is
    /// such an object.
    #[cold]
    pub fn leak(&self, address: Address) -> bool {
        let pin = P::pin();
        (self.locate(address, &pin)).is_some_and(|object| object.slot.leak())
    }

    /// Whether `address` is the start of a leaked object, whose refused free is no mistake.
    #[cold]
    pub fn is_leaked(&self, address: Address) -> bool {
        let pin = P::pin();
        (self.slot_starting_at(address, None, &pin))
            .is_some_and(|slot| slot.entry() == MapEntry::LEAKED)
    }
}
