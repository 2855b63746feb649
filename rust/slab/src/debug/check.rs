// SPDX-License-Identifier: GPL-2.0

//! What is checked at each point in the life of a debugged object.

use super::{free_list, marks};
use crate::raw::pinned::PinnedSlab;
use crate::raw::slot::SlotRef;
use crate::raw::types::{Platform, SlabRef, Slot};
use crate::state::MapEntry;
use ironheap_base::{Mistake, Violation};

/// Checks a slot of a debugged cache that is about to be handed out.
#[cold]
pub(crate) fn check_unused<P: Platform>(held: &Slot<P>, request: P::Request) {
    let slot = held.as_ref();
    let slab = slot.slab();
    let list = free_list::check(slab);
    let poison = (held.object()).and_then(|object| marks::repair_poison(&slab.cache, object));
    report(slot, [list, poison]);
    report(slot, marks::repair_red_zones(slot));
    if let Some(record) = (slot.record()).filter(|_| slab.cache.policy.debugging.store_user) {
        record.note_allocation(P::track(Some(request)));
    }
}

/// Checks a slot whose object has just been freed.
pub(super) fn take_back<P: Platform>(held: &Slot<P>) {
    let slot = held.as_ref();
    let slab = slot.slab();
    let tail = slot.take_tail(marks::repair_tail);
    report(slot, [free_list::check(slab), tail]);
    report(slot, marks::repair_red_zones(slot));
    if let Some(record) = (slot.record()).filter(|_| slab.cache.policy.debugging.store_user) {
        record.note_free(P::track(None));
    }
}

/// Checks every slot of a debugged cache's slab, and says how much damage there was.
#[cold]
pub(crate) fn validate<P: Platform>(slab: SlabRef<'_, P>) -> usize {
    let mut found = 0;
    for slot in slab.slots() {
        let poison = slot.if_unused(|object| marks::repair_poison(&slab.cache, object));
        let list = (slot.index() == 0).then(|| free_list::check(slab));
        found += report(slot, [list.flatten(), poison]);
        found += report(slot, marks::repair_red_zones(slot));
    }
    found
}

/// The usable size of an object that [`MapEntry::LIVE`] does not describe, if it is live.
#[cold]
pub(crate) fn usable_size<P: Platform>(pinned: PinnedSlab<P>, index: usize) -> Option<usize> {
    let slot = pinned.slab().slot_at(index)?;
    if slot.entry() != MapEntry::LIVE_DEBUGGED {
        return None;
    }
    let damage = slot.take_tail(marks::clear_tail);
    let violation = damage.map(|mistake| violation(slot, mistake));
    let (size, history) = (slot.slab().cache.object_size, slot.history());
    drop(pinned);
    (violation.iter()).for_each(|violation| P::damaged(violation, &history));
    Some(size)
}

fn report<P: Platform>(slot: SlotRef<'_, P>, damage: [Option<Mistake>; 2]) -> usize {
    let found = damage.into_iter().flatten();
    (found.clone()).for_each(|mistake| P::damaged(&violation(slot, mistake), &slot.history()));
    found.count()
}

fn violation<P: Platform>(slot: SlotRef<'_, P>, mistake: Mistake) -> Violation {
    Violation {
        mistake,
        address: slot.address(),
        cache: Some(slot.slab().cache.name),
    }
}
