// SPDX-License-Identifier: GPL-2.0

//! The known bytes in and around an object.
//!
//! Each function does nothing in a cache without that kind of mark. Those that repair a mark say
//! where the first wrong byte was.

use crate::raw::debug::Bytes;
use crate::raw::slot::SlotRef;
use crate::raw::types::{Cache, Platform};
use ironheap_base::{Damage, Mistake};

// The values that people know from SLUB's dumps.
const RED: u8 = 0xcc;
const POISON: u8 = 0x6b;
const POISON_END: u8 = 0xa5;

pub(crate) fn paint_new_slot<P: Platform>(slot: SlotRef<'_, P>, object: Bytes<'_>) {
    for zone in slot.red_zones().iter().flatten() {
        zone.fill(RED);
    }
    poison(&slot.slab().cache, object);
}

pub(super) fn repair_red_zones<P: Platform>(slot: SlotRef<'_, P>) -> [Option<Mistake>; 2] {
    (slot.red_zones()).map_or([None; 2], |zones| zones.map(|zone| repair_red(&zone)))
}

/// How many bytes at the end of an object become red if only `size` were asked for.
#[inline]
pub(crate) fn tail_beyond<P: Platform>(cache: &Cache<P>, size: usize) -> Option<usize> {
    (cache.policy.debugging.red_zones && !cache.policy.construct)
        .then(|| cache.object_size.saturating_sub(size))
}

pub(crate) fn paint_tail(tail: Bytes<'_>) {
    tail.fill(RED);
}

pub(super) fn repair_tail(tail: Bytes<'_>) -> Option<Mistake> {
    repair_red(&tail)
}

/// Checks the tail, and readies it for the object's holder. They may have asked for zeros.
pub(super) fn clear_tail(tail: Bytes<'_>) -> Option<Mistake> {
    let damage = repair_red(&tail);
    tail.fill(0);
    damage
}

pub(super) fn poison<P: Platform>(cache: &Cache<P>, object: Bytes<'_>) {
    if cache.policy.debugging.poison {
        let [body, end] = object.split_last();
        body.fill(POISON);
        end.fill(POISON_END);
    }
}

pub(super) fn repair_poison<P: Platform>(cache: &Cache<P>, object: Bytes<'_>) -> Option<Mistake> {
    if !cache.policy.debugging.poison {
        return None;
    }
    let [body, end] = object.split_last();
    let (body, end) = (repair(&body, POISON), repair(&end, POISON_END));
    body.or(end).map(Mistake::OverwrittenPoison)
}

fn repair_red(bytes: &Bytes<'_>) -> Option<Mistake> {
    repair(bytes, RED).map(Mistake::OverwrittenRedZone)
}

fn repair(bytes: &Bytes<'_>, mark: u8) -> Option<Damage> {
    let damage = bytes.find_damage(mark)?;
    bytes.fill(mark);
    Some(damage)
}
