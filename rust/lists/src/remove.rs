// SPDX-License-Identifier: GPL-2.0

//! Deleting and replacing entries. None of this asks the platform for memory.

use crate::cpu_cache::reservation_of_list;
use crate::link::Link;
use crate::list::List;
use crate::pool::Pool;
use crate::raw::access::LockedEntry;
use crate::raw::magazine::Magazine;
use crate::raw::place::Place;
use crate::raw::platform::Platform;
use crate::refusal::{Fault, Refusal};
use crate::reservation::Reservation;
use crate::ring::join;
use crate::slots::Slots;

/// Empties the slot of `entry`, and says whether its magazine is empty now.
#[inline(always)]
pub(crate) fn vacate<P: Platform>(
    place: &Place<P>,
    entry: &Link,
    reservation: Reservation,
) -> bool {
    let (prev, used) = place.magazine().prev_and_used();
    let used = used.without(place.index());
    place.magazine().clear_entry(place.index());
    place.magazine().set_prev_and_used(prev, used);
    entry.set_idle(reservation.after_deletion());
    used.is_empty()
}

impl<P: Platform> List<'_, P> {
    /// Deletes `entry` from this list.
    pub fn remove(&self, entry: &Link) -> Result<(), Refusal> {
        let (ring, place) = self.find(entry, Fault::DoubleDelete)?;
        let (magazine, reservation) = (place.magazine(), ring.reservation);
        let emptied = vacate(&place, entry, reservation);
        if magazine != ring.first && magazine != ring.last {
            self.pool.compact(magazine, reservation);
        } else if emptied {
            ring.unlink(magazine);
            self.pool.recycle(magazine, reservation);
        }
        Ok(())
    }

    /// Puts `new`, which is on no list, in the place of `old`. That needs no reservation: `old`
    /// leaves with whatever `new` had reserved.
    pub fn replace(&self, old: &Link, new: &Link) -> Result<(), Refusal> {
        let (_, place) = self.find(old, Fault::DoubleDelete)?;
        let reservation = self.pool.idle(new, Fault::DoubleAdd)?;
        new.set_word(place.address());
        place.magazine().set_entry(place.index(), new);
        old.set_idle(reservation);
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
            for place in Place::among(magazine, Slots::ALL) {
                let index = place.index();
                match place.cursor() {
                    Ok(cursor) => cursor.entry().set_idle(ring.reservation.after_deletion()),
                    Err(entry) => first_damaged = first_damaged.or(Some(entry)),
                }
                magazine.clear_entry(index);
            }
            self.pool.recycle(magazine, ring.reservation);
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
            .filter(|place| !place.magazine().used().is_empty())
            .ok_or_else(|| self.diagnose(entry, if_idle, Fault::Stale).at(entry))
    }

    /// Deletes `entry` from whichever list it is on.
    pub fn unlink(&self, locked: LockedEntry<'_>) -> Result<(), Refusal> {
        let entry = locked.link();
        let place = self.place_in_any_list(entry, Fault::DoubleDelete)?;
        let magazine = place.magazine();
        if let Some(head) = locked.head_beside(magazine) {
            return self.list(head).remove(entry);
        }
        let reservation = reservation_of_list(magazine.list_id());
        vacate(&place, entry, reservation);
        self.compact(magazine, reservation);
        Ok(())
    }

    /// Deals with an inner magazine that has lost an entry.
    #[inline(never)]
    fn compact(&self, magazine: Magazine<P>, reservation: Reservation) {
        match magazine.next() {
            Some(next) if magazine.used().is_empty() => {
                join(magazine.prev(), next);
                self.recycle(magazine, reservation);
            }
            _ => {
                self.merge_around(magazine, reservation);
            }
        }
    }
}
