// SPDX-License-Identifier: GPL-2.0

//! The commonest cases of the commonest operations, with the same checks, but with no call and so
//! with few registers to save.
//!
//! Each method is named after the one that it stands in for. It does all that that one would, or
//! does nothing and gives `None`. The caller then falls back on the other, which also finds out what
//! is wrong, if anything is.

use crate::insert::{occupy, opening_slot};
use crate::list::Place;
use crate::magazine::{Magazine, Slots};
use crate::remove::vacate;
use crate::ring::Ring;
use crate::{Cursor, End, Link, List, Platform, Pool, Room, SLOTS};

#[inline(always)]
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

#[inline(always)]
fn cursor<'a, P: Platform>(place: Option<Place<P>>) -> Option<Option<Cursor<'a>>> {
    place.map(Place::cursor).transpose().ok()
}

impl<P: Platform> Pool<P> {
    /// [`Pool::reserve`], for an entry with no room.
    #[inline(always)]
    pub fn quick_reserve(&self, entry: &Link, room: Room) -> Option<()> {
        require(entry.word() == entry.tagged(Room::None))?;
        let pin = P::pin();
        require(self.stock(&pin).withdraw(room.credits()))?;
        entry.set_idle(room);
        Some(())
    }

    /// [`Pool::step`]
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    pub unsafe fn quick_step<'a>(slot: usize, side: End) -> Option<Option<Cursor<'a>>> {
        // SAFETY: The caller vouches for it.
        cursor(unsafe { Place::<P>::at(slot) }.beside(side))
    }
}

impl<'a, P: Platform> List<'a, P> {
    /// [`List::push`], unless it shifts entries or gives a list its second magazine.
    #[inline(always)]
    pub fn quick_push(&self, entry: &Link, end: End) -> Option<()> {
        // Each arm gets a copy in which the room is a constant.
        match entry.word().wrapping_sub(entry.address()) {
            tag if tag == Room::Once as usize => self.push_with(Room::Once, entry, end),
            tag if tag == Room::Kept as usize => self.push_with(Room::Kept, entry, end),
            tag if tag == Room::Rcu as usize => self.push_with(Room::Rcu, entry, end),
            _ => None,
        }
    }

    #[inline(always)]
    fn push_with(&self, room: Room, entry: &Link, end: End) -> Option<()> {
        let (word, pin) = (self.head.word(), P::pin());
        if word == self.head.tagged(Room::None) {
            let only = self.magazine_for(room, &pin)?;
            occupy(only, opening_slot(end), entry);
            Ring::start(self.head, only, room);
            return Some(());
        }
        let first = self.pool.registry.magazine_at(word, &pin)?;
        let last = first.prev();
        require(last.next_word() == self.head.tagged(room) && !self.is_retired(first, room))?;
        let (magazine, index) = match end {
            End::Front => (first, first.used().start().wrapping_sub(1)),
            End::Back => (last, last.used().end()),
        };
        if index >= SLOTS {
            require(first != last && magazine.used() == Slots::up_to(SLOTS))?;
            let new = self.magazine_for(room, &pin)?;
            new.set_label(magazine.label());
            occupy(new, opening_slot(end), entry);
            let head = self.head;
            Ring {
                head,
                first,
                last,
                room,
            }
            .link_beside(magazine, end, new);
            return Some(());
        }
        require(room == Room::Kept || self.pool.stock(&pin).try_deposit(room.credits()))?;
        occupy(magazine, index, entry);
        Some(())
    }

    /// Exchanges all of an entry's room for a magazine at hand.
    #[inline(always)]
    fn magazine_for(&self, room: Room, pin: &P::Pin) -> Option<Magazine<P>> {
        let stock = self.pool.stock(pin);
        require(!stock.magazines.is_empty() && stock.try_deposit(room.credits()))?;
        stock.magazines.pop()
    }

    /// [`List::remove`], from the first or last magazine.
    #[inline(always)]
    pub fn quick_remove(&self, entry: &Link) -> Option<()> {
        let pin = P::pin();
        let first = self.pool.registry.magazine_at(self.head.word(), &pin)?;
        let last = first.prev();
        let with = |room| Ring {
            head: self.head,
            first,
            last,
            room,
        };
        match last.next_word().wrapping_sub(self.head.address()) {
            tag if tag == Room::Once as usize => self.remove_with(with(Room::Once), entry, &pin),
            tag if tag == Room::Kept as usize => self.remove_with(with(Room::Kept), entry, &pin),
            tag if tag == Room::Rcu as usize => self.remove_with(with(Room::Rcu), entry, &pin),
            _ => None,
        }
    }

    #[inline(always)]
    fn remove_with(&self, ring: Ring<'a, P>, entry: &Link, pin: &P::Pin) -> Option<()> {
        let Ring {
            first, last, room, ..
        } = ring;
        require(!self.is_retired(first, room))?;
        let word = entry.word();
        require(first.contains(word) || last.contains(word))?;
        // SAFETY: It is one of those two.
        let place = Place::holding(entry, word, unsafe { Magazine::<P>::around(word) })?;
        if !place.magazine.used().without(place.index).is_empty() {
            vacate(&place, entry, room);
            return Some(());
        }
        let stock = self.pool.stock(pin);
        require(room != Room::Rcu && stock.has_space())?;
        require(room == Room::Once || stock.withdraw(1))?;
        let magazine = place.magazine;
        ring.unlink(magazine);
        magazine.set_entry(place.index, 0);
        magazine.set_prev_and_used(magazine, Slots::NONE);
        entry.set_idle(room.after_deletion());
        stock.magazines.push(magazine);
        Some(())
    }

    /// [`List::splice`], into an empty list.
    #[inline(always)]
    pub fn quick_splice(&self, source: &List<'a, P>) -> Option<()> {
        require(self.is_empty())?;
        let added = source.sealed_ring(source.head.word(), &P::pin())?;
        require(added.room != Room::Rcu)?;
        added.move_to(self.head);
        source.head.init();
        Some(())
    }

    /// [`List::peek`], at a list that is not empty.
    #[inline(always)]
    pub fn quick_peek(&self, end: End) -> Option<Option<Cursor<'a>>> {
        let ring = self.sealed_ring(self.head.word(), &P::pin())?;
        cursor(Some(ring.outermost(end)))
    }

    /// [`List::neighbour`], of an entry in the first magazine.
    #[inline(always)]
    pub fn quick_neighbour(&self, entry: &Link, side: End) -> Option<Option<Cursor<'a>>> {
        let first = self.sealed_ring(self.head.word(), &P::pin())?.first;
        let word = entry.word();
        require(first.contains(word))?;
        cursor(Place::holding(entry, word, first)?.beside(side))
    }
}
