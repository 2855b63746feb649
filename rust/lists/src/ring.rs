// SPDX-License-Identifier: GPL-2.0

//! Chaining the magazines of one list.
//!
//! Readers under RCU follow only the head and `next` words, so each change writes one of those
//! last.

use crate::magazine::Magazine;
use crate::{End, Link, Platform, Pool, Room};

/// The magazines of a list that is not empty, as they were when its head was checked. A change to
/// the chain consumes it.
pub(crate) struct Ring<'a, P> {
    pub(crate) head: &'a Link,
    pub(crate) first: Magazine<P>,
    pub(crate) last: Magazine<P>,
    pub(crate) room: Room,
}

impl<'a, P: Platform> Ring<'a, P> {
    /// Makes `only`, whose `prev` is itself, the one magazine of the empty list at `head`.
    #[inline(always)]
    pub(crate) fn start(head: &'a Link, only: Magazine<P>, room: Room) {
        if room == Room::Rcu {
            only.set_label(head.address());
        }
        only.set_next_word(head.tagged(room));
        head.set_word(only.address());
    }

    /// Hands the magazines to the empty list at `head`.
    #[inline(always)]
    pub(crate) fn move_to(self, head: &Link) {
        self.last.set_next_word(head.tagged(self.room));
        head.set_word(self.first.address());
    }

    /// The label that every magazine of the list has. A lone magazine gets a new one.
    pub(crate) fn label(&self, pool: &Pool<P>) -> usize {
        if self.first == self.last && self.room != Room::Rcu {
            self.first.set_label(pool.new_label(self.room));
        }
        self.first.label()
    }

    /// Puts `new`, which is labelled, next to `magazine`, on its side towards `side`.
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
        new.set_next_word(magazine.next_word());
        magazine.next().unwrap_or(self.first).set_prev(new);
        magazine.set_next_word(new.address());
    }

    #[inline(always)]
    fn link_before(self, magazine: Magazine<P>, new: Magazine<P>) {
        new.set_prev(magazine.prev());
        new.set_next_word(magazine.address());
        magazine.set_prev(new);
        self.lead_to(new, magazine == self.first);
    }

    /// Puts the chain from `start` to `end`, which is labelled, in the place of `old`.
    pub(crate) fn substitute(self, old: Magazine<P>, start: Magazine<P>, end: Magazine<P>) {
        let at_front = old == self.first;
        start.set_prev(old.prev());
        end.set_next_word(old.next_word());
        let first = if at_front { start } else { self.first };
        old.next().unwrap_or(first).set_prev(end);
        self.lead_to(start, at_front);
    }

    #[inline(always)]
    pub(crate) fn unlink(self, magazine: Magazine<P>) {
        if self.first == self.last {
            return self.head.init();
        }
        let (prev, next) = (magazine.prev(), magazine.next_word());
        magazine.next().unwrap_or(self.first).set_prev(prev);
        match magazine == self.first {
            true => self.head.set_word(next),
            false => prev.set_next_word(next),
        }
    }

    #[inline(always)]
    fn lead_to(&self, magazine: Magazine<P>, at_front: bool) {
        match at_front {
            true => self.head.set_word(magazine.address()),
            false => magazine.prev().set_next_word(magazine.address()),
        }
    }
}

/// Makes `right` follow `left`.
pub(crate) fn join<P: Platform>(left: Magazine<P>, right: Magazine<P>) {
    right.set_prev(left);
    left.set_next_word(right.address());
}
