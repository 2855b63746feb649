// SPDX-License-Identifier: GPL-2.0

//! Walking a list under its lock.

use crate::list::Place;
use crate::magazine::Magazine;
use crate::{End, Fault, Link, List, Platform, Pool, Refusal};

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
        match end {
            End::Front => self.pool.outermost(ring.first, end),
            End::Back => self.pool.outermost(ring.last, end),
        }
    }

    /// The entry next to `entry`, on its side towards `side`.
    #[inline(always)]
    pub fn neighbour(&self, entry: &Link, side: End) -> Step<'a> {
        let (_, place) = self.find(entry, Fault::NotListed)?;
        self.pool.beside(place, side)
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
    ///
    /// # Safety
    ///
    /// `slot` is that of a cursor whose list has not changed since, and the conditions of
    /// [`Pool::list`] hold for that list throughout `'a`.
    #[inline(always)]
    pub unsafe fn step<'a>(&self, slot: usize, side: End) -> Step<'a> {
        // SAFETY: The magazine is still on the caller's list.
        let magazine = unsafe { Magazine::around(slot) };
        let index = Magazine::<P>::index_of(slot);
        self.beside(Place { magazine, index }, side)
    }

    #[inline(always)]
    fn beside<'a>(&self, Place { magazine, index }: Place<P>, side: End) -> Step<'a> {
        let (prev, used) = magazine.prev_and_used();
        match side {
            End::Back => match (used.starting_at(index + 1), magazine.next()) {
                (rest, _) if !rest.is_empty() => self.checked(magazine, rest.start()).map(Some),
                (_, Some(next)) => self.outermost(next, End::Front),
                (_, None) => Ok(None),
            },
            End::Front => match used.before(index).end().checked_sub(1) {
                Some(index) => self.checked(magazine, index).map(Some),
                None if prev.next().is_some() => self.outermost(prev, End::Back),
                None => Ok(None),
            },
        }
    }

    /// No magazine of a list is empty.
    #[inline(always)]
    fn outermost<'a>(&self, magazine: Magazine<P>, end: End) -> Step<'a> {
        let index = match end {
            End::Front => magazine.used().start(),
            End::Back => magazine.used().end().wrapping_sub(1),
        };
        self.checked(magazine, index).map(Some)
    }

    /// The entry in a used slot of the caller's list, if it leads back there.
    #[inline(always)]
    pub(crate) fn checked<'a>(
        &self,
        magazine: Magazine<P>,
        index: usize,
    ) -> Result<Cursor<'a>, Refusal> {
        // SAFETY: An entry stays where it is while it is on a list.
        let entry = unsafe { Link::at(magazine.entry(index)) };
        let slot = magazine.slot_address(index);
        if entry.word() != slot {
            let fault = self.diagnose(entry, Fault::NotListed, Fault::WrongList);
            return Err(fault.at(entry));
        }
        Ok(Cursor { entry, slot })
    }
}
