// SPDX-License-Identifier: GPL-2.0

//! Deleting and replacing entries. None of this asks the platform for memory.

use crate::list::Place;
use crate::magazine::Magazine;
use crate::ring::join;
use crate::stock::room_of_label;
use crate::{Fault, Link, List, Platform, Pool, Refusal, Room};

/// Empties the slot of `entry`, and says whether its magazine is empty now.
#[inline(always)]
pub(crate) fn vacate<P: Platform>(place: &Place<P>, entry: &Link, room: Room) -> bool {
    let (prev, used) = place.magazine.prev_and_used();
    let used = used.without(place.index);
    place.magazine.set_entry(place.index, 0);
    place.magazine.set_prev_and_used(prev, used);
    entry.set_idle(room.after_deletion());
    used.is_empty()
}

impl<P: Platform> List<'_, P> {
    /// Deletes `entry` from this list.
    pub fn remove(&self, entry: &Link) -> Result<(), Refusal> {
        let (ring, place) = self.find(entry, Fault::DoubleDelete)?;
        let (magazine, room) = (place.magazine, ring.room);
        let emptied = vacate(&place, entry, room);
        if magazine != ring.first && magazine != ring.last {
            self.pool.close_up(magazine, room);
        } else if emptied {
            ring.unlink(magazine);
            self.pool.recycle(magazine, room);
        }
        Ok(())
    }

    /// Puts `new`, which is on no list, in the place of `old`. That needs no room: `old` leaves with
    /// whatever `new` had reserved.
    pub fn replace(&self, old: &Link, new: &Link) -> Result<(), Refusal> {
        let (_, place) = self.find(old, Fault::DoubleDelete)?;
        let room = self.pool.idle(new, Fault::DoubleAdd)?;
        new.set_word(place.magazine.slot_address(place.index));
        place.magazine.set_entry(place.index, new.address());
        old.set_idle(room);
        Ok(())
    }

    /// Deletes every entry. One that is damaged is left as it is, and passed to `damaged` once the
    /// list is empty.
    pub fn clear(&self, damaged: impl FnOnce(Refusal)) -> Result<(), Refusal> {
        let Some(ring) = self.open()? else {
            return Ok(());
        };
        self.head.init();
        let (mut rest, mut first_damaged) = (Some(ring.first), None);
        while let Some(magazine) = rest {
            rest = magazine.next();
            for index in magazine.used().indices() {
                match (Place { magazine, index }).cursor() {
                    Ok(cursor) => cursor.entry().set_idle(ring.room.after_deletion()),
                    Err(entry) => first_damaged = first_damaged.or(Some(entry)),
                }
                magazine.set_entry(index, 0);
            }
            self.pool.recycle(magazine, ring.room);
        }
        if let Some(entry) = first_damaged {
            let fault = self
                .pool
                .diagnose(entry, Fault::NotListed, Fault::WrongList);
            damaged(fault.at(entry));
        }
        Ok(())
    }
}

impl<P: Platform> Pool<P> {
    /// Checks that `entry` is on a list, and does not just look so. Nobody changes that list
    /// meanwhile, or a sound entry may be refused.
    pub fn check_linked(&self, entry: &Link) -> Result<(), Refusal> {
        self.place_in_any_list(entry, Fault::NotListed).map(drop)
    }

    /// `if_idle` is the fault of an entry that is on no list.
    #[inline(always)]
    fn place_in_any_list(&self, entry: &Link, if_idle: Fault) -> Result<Place<P>, Refusal> {
        let pin = P::pin();
        // A retired magazine still has its slots.
        (self.slot_of(entry, entry.word(), &pin))
            .filter(|place| !place.magazine.used().is_empty())
            .ok_or_else(|| self.diagnose(entry, if_idle, Fault::Stale).at(entry))
    }

    /// Deletes `entry` from whichever list it is on.
    ///
    /// # Safety
    ///
    /// The conditions of [`Pool::list`] hold for that list.
    pub unsafe fn unlink(&self, entry: &Link) -> Result<(), Refusal> {
        let place = self.place_in_any_list(entry, Fault::DoubleDelete)?;
        let magazine = place.magazine;
        if magazine.is_inner() {
            let room = room_of_label(magazine.label());
            vacate(&place, entry, room);
            self.close_up(magazine, room);
            return Ok(());
        }
        let last = if magazine.is_first() {
            magazine.prev()
        } else {
            magazine
        };
        // SAFETY: A seal is its head's address with a tag below 8. The caller vouches for the rest.
        unsafe { self.list(Link::at(last.next_word() & !7)) }.remove(entry)
    }

    /// Deals with an inner magazine that has lost an entry.
    #[inline(never)]
    fn close_up(&self, magazine: Magazine<P>, room: Room) {
        match magazine.next() {
            Some(next) if magazine.used().is_empty() => {
                join(magazine.prev(), next);
                self.recycle(magazine, room);
            }
            _ => {
                self.settle(magazine, room);
            }
        }
    }
}
