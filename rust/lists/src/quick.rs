// SPDX-License-Identifier: GPL-2.0

//! The commonest cases of the commonest operations, with the same checks, but with no call and so
//! with few registers to save.
//!
//! Each method is named after the one that it stands in for. It does all that that one would, or
//! does nothing and gives `None`. The caller then falls back on the other, which also finds out
//! what is wrong, if anything is.

use crate::insert::{occupy, opening_slot};
use crate::link::Link;
use crate::list::List;
use crate::pool::Pool;
use crate::raw::access::LockedSlot;
use crate::raw::magazine::Magazine;
use crate::raw::place::Place;
use crate::raw::platform::Platform;
use crate::remove::vacate;
use crate::reservation::Reservation;
use crate::ring::Ring;
use crate::slots::{End, Slots, SLOTS};
use crate::walk::Cursor;

#[inline(always)]
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

#[inline(always)]
fn cursor<'a, P: Platform>(place: Option<Place<P>>) -> Option<Option<Cursor<'a>>> {
    place.map(Place::cursor).transpose().ok()
}

impl<P: Platform> Pool<P> {
    /// [`Pool::reserve`], for an entry with no reservation.
    #[inline(always)]
    pub fn quick_reserve(&self, entry: &Link, reservation: Reservation) -> Option<()> {
        require(entry.word() == entry.tagged(Reservation::None))?;
        let pin = P::pin();
        require(self.cpu_cache(&pin).withdraw(reservation.credits()))?;
        entry.set_idle(reservation);
        Some(())
    }

    /// [`Pool::step`]
    #[inline(always)]
    pub fn quick_step(slot: LockedSlot<'_, P>, side: End) -> Option<Option<Cursor<'_>>> {
        cursor(Place::from(slot).beside(side))
    }
}

impl<'a, P: Platform> List<'a, P> {
    /// [`List::push`], unless it shifts entries or gives a list its second magazine.
    #[inline(always)]
    pub fn quick_push(&self, entry: &Link, end: End) -> Option<()> {
        // Each arm gets a copy in which the reservation is a constant.
        match entry.word().wrapping_sub(entry.address()) {
            tag if tag == Reservation::Once as usize => {
                self.push_with(Reservation::Once, entry, end)
            }
            tag if tag == Reservation::Reusable as usize => {
                self.push_with(Reservation::Reusable, entry, end)
            }
            tag if tag == Reservation::Rcu as usize => self.push_with(Reservation::Rcu, entry, end),
            _ => None,
        }
    }

    #[inline(always)]
    fn push_with(&self, reservation: Reservation, entry: &Link, end: End) -> Option<()> {
        let (word, pin) = (self.head.word(), P::pin());
        if word == self.head.tagged(Reservation::None) {
            let only = self.magazine_for(reservation, &pin)?;
            occupy(only, opening_slot(end), entry);
            Ring::start(self.head, only, reservation);
            return Some(());
        }
        let first = self.pool.registry.magazine_at(word, &pin)?;
        let last = first.prev();
        require(
            last.next_word() == self.head.tagged(reservation)
                && !self.is_retired(first, reservation),
        )?;
        let (magazine, index) = match end {
            End::Front => (first, first.used().start().wrapping_sub(1)),
            End::Back => (last, last.used().end()),
        };
        if index >= SLOTS {
            require(first != last && magazine.used() == Slots::ALL)?;
            let new = self.magazine_for(reservation, &pin)?;
            new.set_list_id(magazine.list_id());
            occupy(new, opening_slot(end), entry);
            let head = self.head;
            Ring {
                head,
                first,
                last,
                reservation,
            }
            .link_beside(magazine, end, new);
            return Some(());
        }
        require(
            reservation == Reservation::Reusable
                || self.pool.cpu_cache(&pin).try_deposit(reservation.credits()),
        )?;
        occupy(magazine, index, entry);
        Some(())
    }

    /// Exchanges all of an entry's reservation for a magazine at hand.
    #[inline(always)]
    fn magazine_for(&self, reservation: Reservation, pin: &P::Pin) -> Option<Magazine<P>> {
        let cpu_cache = self.pool.cpu_cache(pin);
        require(!cpu_cache.magazines.is_empty() && cpu_cache.try_deposit(reservation.credits()))?;
        cpu_cache.magazines.pop()
    }

    /// [`List::remove`], from the first or last magazine.
    #[inline(always)]
    pub fn quick_remove(&self, entry: &Link) -> Option<()> {
        let pin = P::pin();
        let first = self.pool.registry.magazine_at(self.head.word(), &pin)?;
        let last = first.prev();
        let with = |reservation| Ring {
            head: self.head,
            first,
            last,
            reservation,
        };
        match last.next_word().wrapping_sub(self.head.address()) {
            tag if tag == Reservation::Once as usize => {
                self.remove_with(with(Reservation::Once), entry, &pin)
            }
            tag if tag == Reservation::Reusable as usize => {
                self.remove_with(with(Reservation::Reusable), entry, &pin)
            }
            tag if tag == Reservation::Rcu as usize => {
                self.remove_with(with(Reservation::Rcu), entry, &pin)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn remove_with(&self, ring: Ring<'a, P>, entry: &Link, pin: &P::Pin) -> Option<()> {
        let Ring {
            first,
            last,
            reservation,
            ..
        } = ring;
        require(!self.is_retired(first, reservation))?;
        let word = entry.word();
        let place = Place::holding(entry, word, first.either_around(last, word)?)?;
        if !place.magazine().used().without(place.index()).is_empty() {
            vacate(&place, entry, reservation);
            return Some(());
        }
        let cpu_cache = self.pool.cpu_cache(pin);
        require(reservation != Reservation::Rcu && cpu_cache.has_space())?;
        require(reservation == Reservation::Once || cpu_cache.withdraw(1))?;
        let magazine = place.magazine();
        ring.unlink(magazine);
        magazine.clear_entry(place.index());
        magazine.set_prev_and_used(magazine, Slots::NONE);
        entry.set_idle(reservation.after_deletion());
        cpu_cache.magazines.push(magazine);
        Some(())
    }

    /// [`List::splice`], into an empty list.
    #[inline(always)]
    pub fn quick_splice(&self, source: &List<'a, P>) -> Option<()> {
        require(self.is_empty())?;
        let added = source.checked_ring(source.head.word(), &P::pin())?;
        require(added.reservation != Reservation::Rcu)?;
        added.move_to(self.head);
        source.head.init();
        Some(())
    }

    /// [`List::peek`], at a list that is not empty.
    #[inline(always)]
    pub fn quick_peek(&self, end: End) -> Option<Option<Cursor<'a>>> {
        let ring = self.checked_ring(self.head.word(), &P::pin())?;
        cursor(Some(ring.outermost(end)))
    }

    /// [`List::neighbour`], of an entry in the first magazine.
    #[inline(always)]
    pub fn quick_neighbour(&self, entry: &Link, side: End) -> Option<Option<Cursor<'a>>> {
        let first = self.checked_ring(self.head.word(), &P::pin())?.first;
        let word = entry.word();
        require(first.contains(word))?;
        cursor(Place::holding(entry, word, first)?.beside(side))
    }
}
