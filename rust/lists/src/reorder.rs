// SPDX-License-Identifier: GPL-2.0

//! Moving entries that are on a list. A move may take a magazine, so it needs
//! [`Reservation::Reusable`].

use crate::link::Link;
use crate::list::List;
use crate::raw::platform::Platform;
use crate::refusal::{Fault, Refusal};
use crate::reservation::Reservation;
use crate::slots::End;

impl<'a, P: Platform> List<'a, P> {
    /// Moves `entry` from this list to `end` of `target`, which may be the same list.
    pub fn transfer(&self, entry: &Link, target: &List<'a, P>, end: End) -> Result<(), Refusal> {
        self.check_transfer(entry, target)?;
        self.remove(entry)?;
        target.push(entry, end)
    }

    /// Moves the entries from `first` to `last`, in order, to the back of `target`, which may be
    /// the same list.
    pub fn transfer_range(
        &self,
        first: &Link,
        last: &Link,
        target: &List<'a, P>,
    ) -> Result<(), Refusal> {
        self.check_transfer(first, target)?;
        // The first pass only checks, so that a refusal leaves both lists as they were.
        for moving in [false, true] {
            let mut entry = first;
            while entry.address() != last.address() {
                let next = self.neighbour(entry, End::Back)?;
                let next = next.ok_or(Fault::WrongList.at(last))?.entry();
                if moving {
                    self.transfer(entry, target, End::Back)?;
                }
                entry = next;
            }
        }
        self.transfer(last, target, End::Back)
    }

    /// Exchanges the places of `entry`, on this list, and `other`, on `others`. It needs no
    /// reservation.
    pub fn swap(&self, entry: &Link, others: &List<'a, P>, other: &Link) -> Result<(), Refusal> {
        let (ring, here) = self.find(entry, Fault::NotListed)?;
        let (other_ring, there) = others.find(other, Fault::NotListed)?;
        // A reader under RCU could see one of them twice.
        if ring.reservation != other_ring.reservation || ring.reservation == Reservation::Rcu {
            return Err(Fault::WrongReservation.at(entry));
        }
        for (link, place) in [(entry, there), (other, here)] {
            place.magazine().set_entry(place.index(), link);
            link.set_word(place.address());
        }
        Ok(())
    }

    fn check_transfer(&self, entry: &Link, target: &List<'a, P>) -> Result<(), Refusal> {
        let (ring, _) = self.find(entry, Fault::DoubleDelete)?;
        let target_kind = target
            .open()?
            .map_or(Reservation::Reusable, |ring| ring.reservation);
        match (ring.reservation, target_kind) {
            (Reservation::Reusable, Reservation::Reusable) => Ok(()),
            _ => Err(Fault::WrongReservation.at(entry)),
        }
    }
}
