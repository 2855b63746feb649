// SPDX-License-Identifier: GPL-2.0

//! A list, and the checks that stand between an object's word and a magazine.

use crate::link::Link;
use crate::pool::Pool;
use crate::raw::access::LockedHead;
use crate::raw::magazine::{Magazine, MAGAZINE_BYTES, WORD};
use crate::raw::place::Place;
use crate::raw::platform::Platform;
use crate::raw::tag::reservation_in;
use crate::refusal::{Fault, Refusal};
use crate::reservation::Reservation;
use crate::ring::Ring;
use crate::slots::SLOTS;

/// A locked list. Each operation checks every link that it follows, and changes nothing
/// if it is refused.
pub struct List<'a, P: Platform> {
    pub(crate) pool: &'a Pool<P>,
    pub(crate) head: &'a Link,
}

impl<P: Platform> Pool<P> {
    /// The list that `head` stands for.
    #[inline(always)]
    pub fn list<'a>(&'a self, head: LockedHead<'a>) -> List<'a, P> {
        let head = head.link();
        List { pool: self, head }
    }

    /// The reservation of an entry that must be on no list. If it is on one, that is `if_listed`.
    #[inline(always)]
    pub(crate) fn idle(&self, entry: &Link, if_listed: Fault) -> Result<Reservation, Refusal> {
        let reservation = entry.idle();
        reservation.ok_or_else(|| self.diagnose(entry, if_listed, if_listed).at(entry))
    }

    /// Finds the slot that `word` leads to, if it holds `entry`.
    #[inline(always)]
    pub(crate) fn slot_of(&self, entry: &Link, word: usize, pin: &P::Pin) -> Option<Place<P>> {
        Place::holding(entry, word, self.magazine_around(word, pin)?)
    }

    #[inline(always)]
    fn magazine_around(&self, word: usize, pin: &P::Pin) -> Option<Magazine<P>> {
        self.registry.magazine_at(word - word % MAGAZINE_BYTES, pin)
    }

    /// Says why `entry` failed a check.
    #[cold]
    #[inline(never)]
    pub(crate) fn diagnose(&self, entry: &Link, if_idle: Fault, if_listed: Fault) -> Fault {
        let (word, pin) = (entry.word(), P::pin());
        if reservation_in(word, entry.address()).is_some() {
            return if_idle;
        }
        let index = Magazine::<P>::index_of(word);
        match self.magazine_around(word, &pin) {
            Some(magazine) if word % WORD == 0 && index < SLOTS => match magazine.entry(index) {
                _ if magazine.used().is_empty() => Fault::Stale,
                0 => Fault::Stale,
                found if found == entry.address() => if_listed,
                _ => Fault::Borrowed,
            },
            _ if word == 0 => Fault::Zeroed,
            _ => Fault::Forged,
        }
    }

    /// Says why a head that holds `word` failed its check.
    #[cold]
    #[inline(never)]
    pub(crate) fn diagnose_head(&self, word: usize) -> Fault {
        let pin = P::pin();
        match self.registry.magazine_at(word, &pin) {
            Some(magazine) if magazine.used().is_empty() => Fault::Stale,
            Some(_) => Fault::Borrowed,
            _ if word == 0 => Fault::Zeroed,
            _ => Fault::Forged,
        }
    }
}

impl<'a, P: Platform> List<'a, P> {
    /// Whether the head says that there is no entry. A damaged head does not.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.head.word() == self.head.tagged(Reservation::None)
    }

    /// The list's magazines, unless it is empty.
    #[inline(always)]
    pub(crate) fn open(&self) -> Result<Option<Ring<'a, P>>, Refusal> {
        let word = self.head.word();
        if word == self.head.tagged(Reservation::None) {
            return Ok(None);
        }
        match self.checked_ring(word, &P::pin()) {
            Some(ring) => Ok(Some(ring)),
            None => Err(self.pool.diagnose_head(word).at(self.head)),
        }
    }

    /// Only the first magazine of this list has a `prev` that holds this head's terminator.
    #[inline(always)]
    pub(crate) fn checked_ring(&self, word: usize, pin: &P::Pin) -> Option<Ring<'a, P>> {
        let first = self.pool.registry.magazine_at(word, pin)?;
        let last = first.prev();
        let reservation = reservation_in(last.next_word(), self.head.address())?;
        if self.is_retired(first, reservation) {
            return None;
        }
        Some(Ring {
            head: self.head,
            first,
            last,
            reservation,
        })
    }

    /// A retired magazine keeps its terminator for the readers, but not its list ID.
    #[inline(always)]
    pub(crate) fn is_retired(&self, first: Magazine<P>, reservation: Reservation) -> bool {
        reservation == Reservation::Rcu && first.list_id() != self.head.address()
    }

    /// Finds `entry` on this list. If it is on none, that is `if_idle`.
    #[inline(always)]
    pub(crate) fn find(
        &self,
        entry: &Link,
        if_idle: Fault,
    ) -> Result<(Ring<'a, P>, Place<P>), Refusal> {
        let found = self.open()?.and_then(|ring| {
            let place = self.place_in(&ring, entry)?;
            Some((ring, place))
        });
        found.ok_or_else(|| {
            let fault = self.pool.diagnose(entry, if_idle, Fault::WrongList);
            fault.at(entry)
        })
    }

    #[inline(always)]
    fn place_in(&self, ring: &Ring<'a, P>, entry: &Link) -> Option<Place<P>> {
        let word = entry.word();
        if ring.first.contains(word) {
            return Place::holding(entry, word, ring.first);
        }
        let pin = P::pin();
        let place = self.pool.slot_of(entry, word, &pin)?;
        let has_id = ring.first != ring.last && place.magazine().prev() != place.magazine();
        (has_id && place.magazine().list_id() == ring.first.list_id()).then_some(place)
    }
}
