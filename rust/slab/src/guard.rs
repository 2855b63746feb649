// SPDX-License-Identifier: GPL-2.0

//! Guarded caches, in which nothing of an object outlasts its free but who made and freed it.
//!
//! Pages come zeroed, and a free wipes its object. So zeros are checked for where a write after
//! free could lie: in a slot that has been used, as it is handed out, and in a whole slab, before
//! its pages are used again.

use crate::debug::check;
use crate::raw::slot::SlotRef;
use crate::raw::types::{Cache, Platform, Slot};
use ironheap_base::{Address, Damage, Mistake, Store, Violation};

/// Makes a slot live.
#[inline(always)]
pub(crate) fn hand_out<P: Platform>(cache: &Cache<P>, slot: Slot<P>, caller: Address) -> Address {
    match P::plain_caller(caller) {
        Some(caller) if is_untouched(&slot) && !cache.policy.construct => P::Store::batch(|| {
            slot.begin_record(caller, 0);
            slot.hand_out()
        }),
        _ => hand_out_slowly(cache, slot, caller),
    }
}

/// The same, and fetches the `next` object meanwhile. Unlike one just freed, that is in no cache.
#[inline(never)]
pub(crate) fn hand_out_before<P: Platform>(
    next: Address,
    cache: &Cache<P>,
    slot: Slot<P>,
    caller: Address,
) -> Address {
    P::prefetch(next);
    hand_out(cache, slot, caller)
}

#[inline(never)]
fn hand_out_slowly<P: Platform>(cache: &Cache<P>, slot: Slot<P>, caller: Address) -> Address {
    scrub_if_used(cache, &slot);
    begin_life(cache, &slot, caller);
    slot.hand_out()
}

/// Readies a slot of a debugged cache, which may be guarded too.
#[cold]
pub(crate) fn check_and_renew<P: Platform>(
    cache: &Cache<P>,
    slot: &Slot<P>,
    request: P::Request,
    caller: Address,
) {
    // First, as its report shows the record that the second replaces.
    if cache.is_guarded() {
        scrub_if_used(cache, slot);
    }
    check::check_unused(slot, request);
    if cache.is_guarded() {
        begin_life(cache, slot, caller);
    }
}

/// An overflow from the slot below would have begun with its first word.
#[inline(always)]
pub(crate) fn is_untouched<P: Platform>(slot: &Slot<P>) -> bool {
    slot.is_fresh() && slot.guarded_bytes().starts_blank()
}

/// Sees to it that a slot which has had an object holds nothing of it.
#[inline(always)]
pub(crate) fn scrub_if_used<P: Platform>(cache: &Cache<P>, slot: &Slot<P>) {
    if cache.policy.debugging.poison || is_untouched(slot) {
        return;
    }
    let object = slot.guarded_bytes();
    if cache.policy.has_late_readers {
        object.wipe()
    } else if let Some(damage) = object.find_written() {
        report(slot.as_ref(), damage);
        object.wipe()
    }
}

#[inline(always)]
fn begin_life<P: Platform>(cache: &Cache<P>, slot: &Slot<P>, caller: Address) {
    slot.begin_record(P::caller(caller), 0);
    if cache.policy.construct {
        slot.construct()
    }
}

#[cold]
pub(crate) fn report<P: Platform>(slot: SlotRef<'_, P>, damage: Damage) {
    let violation = Violation {
        mistake: Mistake::WriteAfterFree(damage),
        address: slot.address(),
        cache: Some(slot.slab().cache.name),
    };
    P::damaged(&violation, &slot.history())
}
