// SPDX-License-Identifier: GPL-2.0

//! Walking a list under its lock.

use crate::link::Link;
use crate::list::List;
use crate::pool::Pool;
use crate::raw::access::LockedSlot;
use crate::raw::place::Place;
use crate::raw::platform::Platform;
use crate::refusal::{Fault, Refusal};
use crate::ring::Ring;
use crate::slots::End;

/// An entry and its slot.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub(crate) entry: &'a Link,
    pub(crate) slot: usize,
}

impl<'a> Cursor<'a> {
    /// The entry.
    #[inline(always)]
    pub fn entry(self) -> &'a Link {
        self.entry
    }

    /// The address of the slot.
    #[inline(always)]
    pub fn slot(self) -> usize {
        self.slot
    }
}

/// The next entry of a walk, if there is one. A walk cannot pass a damaged entry.
type Step<'a> = Result<Option<Cursor<'a>>, Refusal>;

impl<'a, P: Platform> List<'a, P> {
    /// The entry at `end`.
    #[inline(always)]
    pub fn peek(&self, end: End) -> Step<'a> {
        let Some(ring) = self.open()? else {
            return Ok(None);
        };
        self.pool.checked(Some(ring.outermost(end)))
    }

    /// The entry next to `entry`, on its side towards `side`.
    #[inline(always)]
    pub fn neighbour(&self, entry: &Link, side: End) -> Step<'a> {
        let (_, place) = self.find(entry, Fault::NotListed)?;
        self.pool.checked(place.beside(side))
    }

    /// Whether there is just one entry. It may run beside the addition of a list's first entry.
    #[inline(always)]
    pub fn is_singular(&self) -> Result<bool, Refusal> {
        Ok(self.open()?.is_some_and(|ring| {
            let used = ring.first.used();
            ring.first == ring.last && used.without(used.start()).is_empty()
        }))
    }

    /// Counts the entries without looking at them.
    pub fn count(&self) -> Result<usize, Refusal> {
        let first = self.open()?.map(|ring| ring.first);
        let magazines = core::iter::successors(first, |magazine| magazine.next());
        Ok(magazines.map(|magazine| magazine.used().len()).sum())
    }
}

impl<P: Platform> Pool<P> {
    /// Like [`List::neighbour`], but faster, since it need not find the entry.
    #[inline(always)]
    pub fn step<'a>(&self, slot: LockedSlot<'a, P>, side: End) -> Step<'a> {
        self.checked(Place::from(slot).beside(side))
    }

    #[inline(always)]
    pub(crate) fn checked<'a>(&self, place: Option<Place<P>>) -> Step<'a> {
        place.map(Place::cursor).transpose().map_err(|entry| {
            let fault = self.diagnose(entry, Fault::NotListed, Fault::WrongList);
            fault.at(entry)
        })
    }
}

impl<P: Platform> Ring<'_, P> {
    #[inline(always)]
    pub(crate) fn outermost(&self, end: End) -> Place<P> {
        match end {
            End::Front => Place::outermost(self.first, end),
            End::Back => Place::outermost(self.last, end),
        }
    }
}

impl<P: Platform> Place<P> {
    /// Fails, with the entry, if that does not lead back here.
    #[inline(always)]
    pub(crate) fn cursor<'a>(self) -> Result<Cursor<'a>, &'a Link> {
        let slot = self.address();
        let entry = self.entry();
        match entry.word() == slot {
            true => Ok(Cursor { entry, slot }),
            false => Err(entry),
        }
    }
}
