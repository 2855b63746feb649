// SPDX-License-Identifier: GPL-2.0

//! Adding entries.

use crate::link::Link;
use crate::list::List;
use crate::pack::{fill, Batch, Moving};
use crate::raw::magazine::Magazine;
use crate::raw::platform::Platform;
use crate::refusal::{Fault, Refusal};
use crate::reservation::Reservation;
use crate::ring::{join, Ring};
use crate::slots::{End, Slots, SLOTS};

/// Puts `entry` into the free slot `index`.
#[inline(always)]
pub(crate) fn occupy<P: Platform>(magazine: Magazine<P>, index: usize, entry: &Link) {
    let (prev, used) = magazine.prev_and_used();
    entry.set_word(magazine.slot_address(index));
    magazine.set_prev_and_used(prev, used.with(index));
    magazine.set_entry(index, entry);
}

/// The slot for the first entry of a magazine that will grow towards `end`.
#[inline(always)]
pub(crate) fn opening_slot(end: End) -> usize {
    match end {
        End::Front => SLOTS - 1,
        End::Back => 0,
    }
}

impl<'a, P: Platform> List<'a, P> {
    /// Adds `entry`, which has a reservation, at `end`.
    pub fn push(&self, entry: &Link, end: End) -> Result<(), Refusal> {
        let reservation = self.reservation_of(entry)?;
        let Some(ring) = self.open()? else {
            let only = self.pool.redeem().ok_or(Fault::NoReservation.at(entry))?;
            occupy(only, opening_slot(end), entry);
            Ring::start(self.head, only, reservation);
            self.refund(reservation, 1);
            return Ok(());
        };
        match end {
            End::Front => self.insert_at(ring.first, 0, ring, entry, reservation),
            End::Back => self.insert_at(ring.last, SLOTS, ring, entry, reservation),
        }
    }

    /// Adds `entry`, which has a reservation, next to `neighbour`, on its side towards `side`.
    pub fn insert(&self, entry: &Link, neighbour: &Link, side: End) -> Result<(), Refusal> {
        let reservation = self.reservation_of(entry)?;
        let (ring, place) = self.find(neighbour, Fault::NotListed)?;
        let gap = place.index() + usize::from(side == End::Back);
        self.insert_at(place.magazine(), gap, ring, entry, reservation)
    }

    #[inline(always)]
    fn reservation_of(&self, entry: &Link) -> Result<Reservation, Refusal> {
        match self.pool.idle(entry, Fault::DoubleAdd)? {
            Reservation::None => Err(Fault::NoReservation.at(entry)),
            reservation => Ok(reservation),
        }
    }

    /// Gives back the credits that an insertion which took `taken` magazines has left.
    #[inline(always)]
    fn refund(&self, reservation: Reservation, taken: usize) {
        if reservation != Reservation::Reusable && reservation.credits() > taken {
            self.pool.put_credits(reservation.credits() - taken);
        }
    }

    /// Adds `entry` after the slots before `gap`, and before the rest.
    #[inline(always)]
    fn insert_at(
        &self,
        magazine: Magazine<P>,
        gap: usize,
        ring: Ring<'a, P>,
        entry: &Link,
        reservation: Reservation,
    ) -> Result<(), Refusal> {
        if reservation != ring.reservation {
            return Err(Fault::WrongReservation.at(entry));
        }
        let used = magazine.used();
        let holes = match gap {
            0 => 0..used.start(),
            SLOTS => used.end()..SLOTS,
            _ => used.before(gap).end()..used.starting_at(gap).start(),
        };
        if holes.is_empty() {
            let added = self.insert_without_hole(magazine, gap, ring, entry);
            return added.ok_or(Fault::NoReservation.at(entry));
        }
        let index = if gap == 0 { holes.end - 1 } else { holes.start };
        occupy(magazine, index, entry);
        self.refund(reservation, 0);
        Ok(())
    }

    /// Adds `entry` at a gap with no free slot.
    #[inline(never)]
    fn insert_without_hole(
        &self,
        magazine: Magazine<P>,
        gap: usize,
        ring: Ring<'a, P>,
        entry: &Link,
    ) -> Option<()> {
        // A lone magazine will still be at an end, where it may be sparse.
        let keep_whole = ring.first == ring.last || magazine.used() == Slots::ALL;
        match gap {
            0 if keep_whole => self.extend(magazine, End::Front, ring, entry),
            SLOTS if keep_whole => self.extend(magazine, End::Back, ring, entry),
            _ => self.repack(magazine, gap, ring, entry),
        }
    }

    /// Gives `entry` a magazine of its own beside `magazine`.
    fn extend(
        &self,
        magazine: Magazine<P>,
        side: End,
        ring: Ring<'a, P>,
        entry: &Link,
    ) -> Option<()> {
        let (new, reservation) = (self.pool.redeem()?, ring.reservation);
        new.set_list_id(ring.list_id(self.pool));
        occupy(new, opening_slot(side), entry);
        ring.link_beside(magazine, side, new);
        self.refund(reservation, 1);
        self.pool.merge_around(new, reservation);
        Some(())
    }

    /// Shifts the entries of `magazine` aside, or splits it if it is full.
    fn repack(
        &self,
        magazine: Magazine<P>,
        gap: usize,
        ring: Ring<'a, P>,
        entry: &Link,
    ) -> Option<()> {
        let (used, reservation) = (magazine.used(), ring.reservation);
        let mut batch = Batch::new(entry);
        batch.gather(magazine, used.before(gap));
        batch.push(Moving::idle(entry, reservation));
        batch.gather(magazine, used.starting_at(gap));
        let entries = batch.entries();
        let (copy, split) = (reservation == Reservation::Rcu, entries.len() > SLOTS);

        let left = if copy { self.pool.redeem()? } else { magazine };
        let Some(right) = (if split {
            self.pool.redeem()
        } else {
            Some(left)
        }) else {
            if copy {
                self.pool.recycle(left, Reservation::Once);
            }
            return None;
        };
        if split {
            let (front, back) = entries.split_at(entries.len() / 2);
            fill(left, 0, front);
            fill(right, 0, back);
            right.set_list_id(ring.list_id(self.pool));
        } else {
            fill(
                left,
                if gap == 0 { SLOTS - entries.len() } else { 0 },
                entries,
            );
        }
        if copy {
            left.set_list_id(magazine.list_id());
            if split {
                join(left, right);
            }
            ring.substitute(magazine, left, right);
            self.pool.recycle(magazine, reservation);
        } else if split {
            ring.link_beside(left, End::Back, right);
        }
        self.refund(reservation, usize::from(copy) + usize::from(split));
        if split {
            // The halves do not fit together, so merging one leaves the other where it is.
            self.pool.merge_around(left, reservation);
            self.pool.merge_around(right, reservation);
        }
        Some(())
    }
}
