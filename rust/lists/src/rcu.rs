// SPDX-License-Identifier: GPL-2.0

//! Walking a list under RCU.
//!
//! A reader sees each entry that is on the list throughout its walk once, and in order. It never
//! reads an entry's word, which a writer may be changing, so that word cannot mislead it.

use crate::magazine::Magazine;
use crate::{Cursor, Link, Platform, Pool, Refusal, Room, SLOTS};

impl<P: Platform> Pool<P> {
    /// The first entry of a list with [`Room::Rcu`].
    ///
    /// # Safety
    ///
    /// The caller is an RCU reader throughout `'a`, and a deleted entry stays where it is for a
    /// grace period.
    #[inline(always)]
    pub unsafe fn rcu_first<'a>(&self, head: &Link) -> Result<Option<Cursor<'a>>, Refusal> {
        let mut word = head.word();
        while word != head.tagged(Room::None) {
            let first = self.registry.magazine_at(word, &P::pin());
            match first.filter(|first| first.label() == head.address()) {
                // SAFETY: The magazine was on the list after the reader began.
                Some(first) => return Ok(unsafe { scan(first, 0) }),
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
    ///
    /// # Safety
    ///
    /// As for [`Pool::rcu_first`], and `slot` is that of a cursor from the same read-side section.
    #[inline(always)]
    pub unsafe fn rcu_step<'a>(slot: usize) -> Option<Cursor<'a>> {
        // SAFETY: The caller vouches for it.
        unsafe { scan::<P>(Magazine::around(slot), Magazine::<P>::index_of(slot) + 1) }
    }
}

/// Finds the first entry from slot `start` of `magazine` on.
///
/// # Safety
///
/// As for [`Pool::rcu_first`], and `magazine` was on the list at some time since the reader began.
#[inline(always)]
unsafe fn scan<'a, P: Platform>(mut magazine: Magazine<P>, mut start: usize) -> Option<Cursor<'a>> {
    loop {
        for index in start..SLOTS {
            let address = magazine.entry(index);
            if address != 0 {
                // SAFETY: The entry was deleted, if at all, after the reader began.
                let entry = unsafe { Link::at(address) };
                let slot = magazine.slot_address(index);
                return Some(Cursor { entry, slot });
            }
        }
        (magazine, start) = (magazine.next()?, 0);
    }
}
