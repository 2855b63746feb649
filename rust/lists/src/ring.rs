// SPDX-License-Identifier: GPL-2.0

//! Chaining the magazines of one list.
//!
//! Readers under RCU follow only the head and `next` words, so each change writes one of those
//! last.

use crate::link::Link;
use crate::pool::Pool;
use crate::raw::magazine::Magazine;
use crate::raw::platform::Platform;
use crate::reservation::Reservation;
use crate::slots::End;

/// The magazines of a list that is not empty, as they were when its head was checked. A change to
/// the chain consumes it.
pub(crate) struct Ring<'a, P> {
    pub(crate) head: &'a Link,
    pub(crate) first: Magazine<P>,
    pub(crate) last: Magazine<P>,
    pub(crate) reservation: Reservation,
}

impl<'a, P: Platform> Ring<'a, P> {
    /// Makes `only`, whose `prev` is itself, the one magazine of the empty list at `head`.
    #[inline(always)]
    pub(crate) fn start(head: &'a Link, only: Magazine<P>, reservation: Reservation) {
        if reservation == Reservation::Rcu {
            only.set_list_id(head.address());
        }
        only.terminate(head, reservation);
        head.set_word(only.address());
    }

    /// Hands the magazines to the empty list at `head`.
    #[inline(always)]
    pub(crate) fn move_to(self, head: &Link) {
        self.last.terminate(head, self.reservation);
        head.set_word(self.first.address());
    }

    /// The ID that every magazine of the list has. A lone magazine gets a new one.
    pub(crate) fn list_id(&self, pool: &Pool<P>) -> usize {
        if self.first == self.last && self.reservation != Reservation::Rcu {
            self.first.set_list_id(pool.new_list_id(self.reservation));
        }
        self.first.list_id()
    }

    /// Puts `new`, which has the list's ID, next to `magazine`, on its side towards `side`.
    #[inline(always)]
    pub(crate) fn link_beside(self, magazine: Magazine<P>, side: End, new: Magazine<P>) {
        match side {
            End::Front => self.link_before(magazine, new),
            End::Back => self.link_after(magazine, new),
        }
    }

    #[inline(always)]
    fn link_after(self, magazine: Magazine<P>, new: Magazine<P>) {
        new.set_prev(magazine);
        new.set_successor(magazine.successor());
        magazine.next().unwrap_or(self.first).set_prev(new);
        magazine.set_next(new);
    }

    #[inline(always)]
    fn link_before(self, magazine: Magazine<P>, new: Magazine<P>) {
        new.set_prev(magazine.prev());
        new.set_next(magazine);
        magazine.set_prev(new);
        self.lead_to(new, magazine == self.first);
    }

    /// Puts the chain from `start` to `end`, which has the list's ID, in the place of `old`.
    pub(crate) fn substitute(self, old: Magazine<P>, start: Magazine<P>, end: Magazine<P>) {
        let at_front = old == self.first;
        start.set_prev(old.prev());
        end.set_successor(old.successor());
        let first = if at_front { start } else { self.first };
        old.next().unwrap_or(first).set_prev(end);
        self.lead_to(start, at_front);
    }

    #[inline(always)]
    pub(crate) fn unlink(self, magazine: Magazine<P>) {
        if self.first == self.last {
            return self.head.init();
        }
        let (prev, next) = (magazine.prev(), magazine.successor());
        magazine.next().unwrap_or(self.first).set_prev(prev);
        match magazine == self.first {
            true => self.head.set_word(next.word()),
            false => prev.set_successor(next),
        }
    }

    #[inline(always)]
    fn lead_to(&self, magazine: Magazine<P>, at_front: bool) {
        match at_front {
            true => self.head.set_word(magazine.address()),
            false => magazine.prev().set_next(magazine),
        }
    }
}

/// Makes `right` follow `left`.
pub(crate) fn join<P: Platform>(left: Magazine<P>, right: Magazine<P>) {
    right.set_prev(left);
    left.set_next(right);
}
