// SPDX-License-Identifier: GPL-2.0

//! Walking a list under RCU.
//!
//! A reader sees each entry that is on the list throughout its walk once, and in order. It never
//! reads an entry's word, which a writer may be changing, so that word cannot mislead it.

use crate::pool::Pool;
use crate::raw::access::{RcuHead, RcuMagazine, RcuSlot};
use crate::raw::platform::Platform;
use crate::refusal::Refusal;
use crate::reservation::Reservation;
use crate::slots::SLOTS;
use crate::walk::Cursor;

impl<P: Platform> Pool<P> {
    /// The first entry of a list with [`Reservation::Rcu`].
    #[inline(always)]
    pub fn rcu_first<'a>(&self, reader: RcuHead<'a>) -> Result<Option<Cursor<'a>>, Refusal> {
        let head = reader.link();
        let mut word = head.word();
        while word != head.tagged(Reservation::None) {
            let first = self.registry.magazine_at(word, &P::pin());
            match first.filter(|first| first.list_id() == head.address()) {
                Some(first) => return Ok(first_from(reader.enter(first), 0)),
                None => {
                    // A writer changes the head before it retires the first magazine.
                    let refused = core::mem::replace(&mut word, head.word());
                    if word == refused {
                        return Err(self.diagnose_head(word).at(head));
                    }
                }
            }
        }
        Ok(None)
    }

    /// The entry after the one in `slot`.
    #[inline(always)]
    pub fn rcu_step(slot: RcuSlot<'_, P>) -> Option<Cursor<'_>> {
        let (magazine, index) = slot.split();
        first_from(magazine, index + 1)
    }
}

/// Finds the first entry from slot `start` of `magazine` on.
#[inline(always)]
fn first_from<P: Platform>(
    mut magazine: RcuMagazine<'_, P>,
    mut start: usize,
) -> Option<Cursor<'_>> {
    loop {
        for index in start..SLOTS {
            if let Some((entry, slot)) = magazine.entry(index) {
                return Some(Cursor { entry, slot });
            }
        }
        (magazine, start) = (magazine.next()?, 0);
    }
}
