// SPDX-License-Identifier: GPL-2.0

//! Moving all entries of a list to another.

use crate::magazine::Magazine;
use crate::ring::{join, Ring};
use crate::{End, Fault, List, Platform, Refusal, Room};
use core::iter::successors;

impl<'a, P: Platform> List<'a, P> {
    /// Moves the entries of `source`, in order, to `end` of this list. It needs no room, and takes
    /// time in proportion to the shorter of the two. Lists under RCU cannot be spliced.
    pub fn splice(&self, source: &List<'a, P>, end: End) -> Result<(), Refusal> {
        let Some(added) = source.open()? else {
            return Ok(());
        };
        let room = added.room;
        match self.open()? {
            _ if room == Room::Rcu => return Err(Fault::WrongRoom.at(source.head)),
            None => added.move_to(self.head),
            Some(own) if own.room != room => return Err(Fault::WrongRoom.at(source.head)),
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
        let label = longer.label(self.pool);
        magazines(shorter).for_each(|magazine: Magazine<P>| magazine.set_label(label));

        join(front.last, back.first);
        front.first.set_prev(back.last);
        back.last.set_next_word(self.head.tagged(front.room));
        self.head.set_word(front.first.address());

        // The two at the seam were ends, and so may be sparse.
        let settled = self.pool.settle(front.last, front.room);
        if let Some(next) = settled.next() {
            self.pool.settle(next, front.room);
        }
    }
}
