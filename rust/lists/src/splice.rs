// SPDX-License-Identifier: GPL-2.0

//! Moving all entries of a list to another.

use crate::list::List;
use crate::raw::magazine::Magazine;
use crate::raw::platform::Platform;
use crate::refusal::{Fault, Refusal};
use crate::reservation::Reservation;
use crate::ring::{join, Ring};
use crate::slots::End;
use core::iter::successors;

impl<'a, P: Platform> List<'a, P> {
    /// Moves the entries of `source`, in order, to `end` of this list. It needs no reservation, and
    /// takes time in proportion to the shorter of the two. Lists under RCU cannot be spliced.
    pub fn splice(&self, source: &List<'a, P>, end: End) -> Result<(), Refusal> {
        let Some(added) = source.open()? else {
            return Ok(());
        };
        let reservation = added.reservation;
        match self.open()? {
            _ if reservation == Reservation::Rcu => {
                return Err(Fault::WrongReservation.at(source.head))
            }
            None => added.move_to(self.head),
            Some(own) if own.reservation != reservation => {
                return Err(Fault::WrongReservation.at(source.head))
            }
            Some(own) if own.first == added.first => return Err(Fault::DoubleAdd.at(source.head)),
            Some(own) => match end {
                End::Front => self.concatenate(added, own),
                End::Back => self.concatenate(own, added),
            },
        }
        source.head.init();
        Ok(())
    }

    #[inline(never)]
    fn concatenate(&self, front: Ring<'a, P>, back: Ring<'a, P>) {
        let magazines = |ring: &Ring<'a, P>| successors(Some(ring.first), |at| at.next());
        let ends_first = magazines(&front).zip(magazines(&back)).last();
        let (shorter, longer) = match ends_first {
            Some((at, _)) if at == front.last => (&front, &back),
            _ => (&back, &front),
        };
        let list_id = longer.list_id(self.pool);
        magazines(shorter).for_each(|magazine: Magazine<P>| magazine.set_list_id(list_id));

        join(front.last, back.first);
        front.first.set_prev(back.last);
        back.last.terminate(self.head, front.reservation);
        self.head.set_word(front.first.address());

        // The two that were joined were ends, and so may be sparse.
        let merged = self.pool.merge_around(front.last, front.reservation);
        if let Some(next) = merged.next() {
            self.pool.merge_around(next, front.reservation);
        }
    }
}
