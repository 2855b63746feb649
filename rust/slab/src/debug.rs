// SPDX-License-Identifier: GPL-2.0

//! Caches that are being debugged.
//!
//! The fast paths know nothing of them. Such a cache has no sheaves, so each allocation takes the
//! slow path. Its live slots have a map entry of their own, so [`Heap::free`] refuses them, and the
//! platform tries [`Heap::free_debugged`] before it reports that.

pub(crate) mod check;
mod free_list;
pub(crate) mod layout;
pub(crate) mod marks;
pub(crate) mod options;
mod record;
pub(crate) mod track;

use crate::error::Refused;
use crate::raw::pinned::Claimed;
use crate::raw::types::{Cache, Heap, Platform};
use ironheap_base::Address;
use track::History;

impl<P: Platform> Heap<P> {
    /// [`Heap::free`] for the objects of debugged caches, and no others. Damage is reported and
    /// repaired, and the object is freed all the same.
    #[cold]
    pub fn free_debugged(
        &self,
        address: Address,
        expected: Option<&Cache<P>>,
        caller: Address,
    ) -> Result<(), Refused> {
        let pin = P::pin();
        let slot = self.slot_starting_at(address, expected, &pin);
        let slot = slot
            .and_then(|it| it.claim_intact_debugged())
            .ok_or(Refused)?;
        // A report may kill the task.
        drop(pin);
        check::take_back(&slot);

        let mut claimed = Claimed::new(slot);
        // The platform may still want to read the object.
        Self::show_if_watched(&mut claimed);
        if let Some(object) = claimed.slot().object() {
            marks::poison(&claimed.slab().cache, object);
        }
        self.put_away(claimed, caller);
        Ok(())
    }

    /// Checks every slab of `cache` outside the quarantine, if it is being debugged, and says how
    /// much damage there was. `cond_resched` is called now and then, with the task not pinned.
    pub fn validate(&self, cache: &Cache<P>, cond_resched: impl FnMut()) -> usize {
        if !cache.is_debugged {
            return 0;
        }
        let mut found = 0;
        self.for_each_slab(cond_resched, |slab| {
            // A rotation may have closed such a slab, and checks it first.
            if slab.cache.is_part_of(cache) && !slab.is_quarantined() {
                found += check::validate(slab);
            }
        });
        found
    }

    /// What was recorded of the slot that `address` is in.
    pub fn history(&self, address: Address) -> History {
        let pin = P::pin();
        let object = self.locate(address, &pin);
        object.map_or_else(History::default, |object| object.slot.history())
    }
}
