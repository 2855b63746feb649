// SPDX-License-Identifier: GPL-2.0

//! Moving entries between slots, and merging sparse magazines.
//!
//! Two neighbours that would fit in one magazine are merged, so a long list averages more than
//! three entries a magazine. The first and last magazines are left alone: a queue would merge and
//! split them without end.
//!
//! No entry ever moves inside a magazine that RCU readers can see. They get a copy instead, and
//! those already in the old magazine finish there.

use crate::magazine::{Magazine, Slots};
use crate::ring::join;
use crate::{Link, Platform, Pool, Room, SLOTS};

/// An entry on its way to another slot.
#[derive(Clone, Copy)]
pub(crate) struct Moving {
    entry: usize,
    /// What the entry should hold now.
    word: usize,
}

/// The entries of a full magazine and one more, at most.
pub(crate) struct Batch {
    entries: [Moving; SLOTS + 1],
    len: usize,
}

impl Batch {
    pub(crate) fn new() -> Self {
        Self {
            entries: [Moving { entry: 0, word: 0 }; SLOTS + 1],
            len: 0,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: usize, word: usize) {
        self.entries[self.len] = Moving { entry, word };
        self.len += 1;
    }

    pub(crate) fn gather<P: Platform>(&mut self, magazine: Magazine<P>, slots: Slots) {
        for index in slots.indices() {
            self.push(magazine.entry(index), magazine.slot_address(index));
        }
    }

    #[inline]
    pub(crate) fn entries(&self) -> &[Moving] {
        &self.entries[..self.len]
    }
}

/// Makes `entries`, which are on a list that the caller may change, all that `magazine` holds. The
/// first goes into slot `start`.
pub(crate) fn fill<P: Platform>(magazine: Magazine<P>, start: usize, entries: &[Moving]) {
    for index in 0..SLOTS {
        let Some(moving) = entries.get(index.wrapping_sub(start)) else {
            magazine.set_entry(index, 0);
            continue;
        };
        magazine.set_entry(index, moving.entry);
        // SAFETY: An entry stays where it is while it is on a list.
        let link = unsafe { Link::at(moving.entry) };
        // A damaged entry may be another object by now. It is not written, and its next use is
        // refused.
        if link.word() == moving.word {
            link.set_word(magazine.slot_address(index));
        }
    }
    magazine.set_used(Slots::up_to(start + entries.len()).starting_at(start));
}

impl<P: Platform> Pool<P> {
    /// Merges `magazine`, which is on a list of kind `room`, with each neighbour that it fits with.
    /// Returns the magazine that then holds its entries.
    #[inline(never)]
    pub(crate) fn settle(&self, magazine: Magazine<P>, room: Room) -> Magazine<P> {
        if !magazine.is_inner() {
            return magazine;
        }
        let magazine = self.merge(magazine.prev(), room).unwrap_or(magazine);
        self.merge(magazine, room).unwrap_or(magazine)
    }

    /// Merges `left` with the magazine after it, if both are inner ones and they fit.
    fn merge(&self, left: Magazine<P>, room: Room) -> Option<Magazine<P>> {
        let right = left.next()?;
        let after = right.next()?;
        if left.used().len() + right.used().len() > SLOTS || left.is_first() {
            return None;
        }
        // With no spare magazine for the copy, the list stays sparse.
        let merged = match room {
            Room::Rcu => self.take_spare()?,
            _ => left,
        };
        let mut batch = Batch::new();
        batch.gather(left, left.used());
        batch.gather(right, right.used());
        fill(merged, 0, batch.entries());
        join(merged, after);
        if merged == left {
            right.wipe();
        } else {
            merged.set_label(left.label());
            join(left.prev(), merged);
            self.recycle(left, room);
        }
        self.recycle(right, room);
        Some(merged)
    }
}
