// SPDX-License-Identifier: GPL-2.0

//! Moving entries between slots, and merging sparse magazines.
//!
//! Two neighbours that would fit in one magazine are merged, so a long list averages more than
//! three entries a magazine. The first and last magazines are left alone: a queue would merge and
//! split them without end.
//!
//! No entry ever moves inside a magazine that RCU readers can see. They get a copy instead, and
//! those already in the old magazine finish there.

use crate::link::Link;
use crate::pool::Pool;
use crate::raw::magazine::Magazine;
use crate::raw::place::Place;
use crate::raw::platform::Platform;
use crate::reservation::Reservation;
use crate::ring::join;
use crate::slots::{Slots, SLOTS};

/// An entry on its way to another slot.
#[derive(Clone, Copy)]
pub(crate) struct Moving<'a> {
    entry: &'a Link,
    /// What the entry should hold now.
    word: usize,
}

impl<'a> Moving<'a> {
    /// An entry that is being added.
    #[inline(always)]
    pub(crate) fn idle(entry: &'a Link, reservation: Reservation) -> Self {
        let word = entry.tagged(reservation);
        Self { entry, word }
    }

    #[inline(always)]
    fn listed<P: Platform>(place: Place<P>) -> Self {
        let word = place.address();
        let entry = place.entry();
        Self { entry, word }
    }
}

/// The entries of a full magazine and one more, at most.
pub(crate) struct Batch<'a> {
    entries: [Moving<'a>; SLOTS + 1],
    len: usize,
}

impl<'a> Batch<'a> {
    /// An empty batch. `filler` only stands in the unused elements.
    #[inline(always)]
    pub(crate) fn new(filler: &'a Link) -> Self {
        Self {
            entries: [Moving {
                entry: filler,
                word: 0,
            }; SLOTS + 1],
            len: 0,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, moving: Moving<'a>) {
        self.entries[self.len] = moving;
        self.len += 1;
    }

    #[inline(always)]
    pub(crate) fn gather<P: Platform>(&mut self, magazine: Magazine<P>, slots: Slots) {
        for place in Place::among(magazine, slots) {
            self.push(Moving::listed(place));
        }
    }

    #[inline]
    pub(crate) fn entries(&self) -> &[Moving<'a>] {
        &self.entries[..self.len]
    }
}

/// Makes `entries`, which are on a list that the caller may change, all that `magazine` holds. The
/// first goes into slot `start`.
pub(crate) fn fill<P: Platform>(magazine: Magazine<P>, start: usize, entries: &[Moving<'_>]) {
    for index in 0..SLOTS {
        let Some(moving) = entries.get(index.wrapping_sub(start)) else {
            magazine.clear_entry(index);
            continue;
        };
        magazine.set_entry(index, moving.entry);
        // A damaged entry may be another object by now. It is not written, and its next use is
        // refused.
        if moving.entry.word() == moving.word {
            moving.entry.set_word(magazine.slot_address(index));
        }
    }
    magazine.set_used(Slots::up_to(start + entries.len()).starting_at(start));
}

impl<P: Platform> Pool<P> {
    /// Merges `magazine`, which is on a list of kind `reservation`, with each neighbour that it
    /// fits with. Returns the magazine that then holds its entries.
    #[inline(never)]
    pub(crate) fn merge_around(
        &self,
        magazine: Magazine<P>,
        reservation: Reservation,
    ) -> Magazine<P> {
        if !magazine.is_inner() {
            return magazine;
        }
        let magazine = self.merge(magazine.prev(), reservation).unwrap_or(magazine);
        self.merge(magazine, reservation).unwrap_or(magazine)
    }

    /// Merges `left` with the magazine after it, if both are inner ones and they fit.
    fn merge(&self, left: Magazine<P>, reservation: Reservation) -> Option<Magazine<P>> {
        let right = left.next()?;
        let after = right.next()?;
        if left.used().len() + right.used().len() > SLOTS || left.is_first() {
            return None;
        }
        // With no spare magazine for the copy, the list stays sparse.
        let merged = match reservation {
            Reservation::Rcu => self.take_spare()?,
            _ => left,
        };
        let filler = Link::zeroed();
        let mut batch = Batch::new(&filler);
        batch.gather(left, Slots::ALL);
        batch.gather(right, Slots::ALL);
        fill(merged, 0, batch.entries());
        join(merged, after);
        if merged == left {
            right.wipe();
        } else {
            merged.set_list_id(left.list_id());
            join(left.prev(), merged);
            self.recycle(left, reservation);
        }
        self.recycle(right, reservation);
        Some(merged)
    }
}
