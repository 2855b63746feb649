// SPDX-License-Identifier: GPL-2.0

//! Walking a list under its lock.

use crate::list::Place;
use crate::magazine::{Magazine, Slots};
use crate::ring::Ring;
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
    ///
    /// # Safety
    ///
    /// `slot` is that of a cursor whose list has not changed since, and the conditions of
    /// [`Pool::list`] hold for that list throughout `'a`.
    #[inline(always)]
    pub unsafe fn step<'a>(&self, slot: usize, side: End) -> Step<'a> {
        // SAFETY: The caller vouches for it.
        self.checked(unsafe { Place::at(slot) }.beside(side))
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
    /// # Safety
    ///
    /// `slot` is the address of a used slot on the caller's list.
    #[inline(always)]
    pub(crate) unsafe fn at(slot: usize) -> Self {
        Self {
            // SAFETY: The caller vouches for it.
            magazine: unsafe { Magazine::around(slot) },
            index: Magazine::<P>::index_of(slot),
        }
    }

    /// No magazine of a list is empty.
    #[inline(always)]
    fn outermost(magazine: Magazine<P>, end: End) -> Self {
        let index = match end {
            End::Front => magazine.used().start(),
            End::Back => magazine.used().end().wrapping_sub(1),
        };
        Self { magazine, index }
    }

    #[inline(always)]
    pub(crate) fn beside(self, side: End) -> Option<Self> {
        let Self { magazine, index } = self;
        let (prev, used) = magazine.prev_and_used();
        let index = match side {
            End::Back => match used.starting_at(index.wrapping_add(1)) {
                Slots::NONE => return Some(Self::outermost(magazine.next()?, End::Front)),
                rest => rest.start(),
            },
            End::Front => match used.before(index) {
                Slots::NONE => return prev.next().map(|_| Self::outermost(prev, End::Back)),
                rest => rest.end().wrapping_sub(1),
            },
        };
        Some(Self { magazine, index })
    }

    /// Fails, with the entry, if that does not lead back here.
    #[inline(always)]
    pub(crate) fn cursor<'a>(self) -> Result<Cursor<'a>, &'a Link> {
        // SAFETY: An entry stays where it is while it is on a list.
        let entry = unsafe { Link::at(self.magazine.entry(self.index)) };
        let slot = self.magazine.slot_address(self.index);
        match entry.word() == slot {
            true => Ok(Cursor { entry, slot }),
            false => Err(entry),
        }
    }
}
