// SPDX-License-Identifier: GPL-2.0

//! Slots that are known to hold an entry.

use crate::link::Link;
use crate::raw::access::LockedSlot;
use crate::raw::magazine::{Magazine, WORD};
use crate::raw::platform::Platform;
use crate::slots::{End, Slots, SLOTS};

/// A magazine and the index of one of its slots.
///
/// # Invariants
///
/// The slot was in use when the value was made: it was seen to hold an entry, or was in the
/// magazine's set of used slots.
pub(crate) struct Place<P> {
    magazine: Magazine<P>,
    index: usize,
}

impl<P: Platform> From<LockedSlot<'_, P>> for Place<P> {
    #[inline(always)]
    fn from(slot: LockedSlot<'_, P>) -> Self {
        let slot = slot.address();
        Self {
            // SAFETY: A cursor's slot is in a magazine, which is still on the locked list.
            magazine: unsafe { Magazine::around(slot) },
            index: Magazine::<P>::index_of(slot),
        }
    }
}

impl<P: Platform> Place<P> {
    /// The slot of `magazine` that `word` leads to, if it holds `entry`.
    #[inline(always)]
    pub(crate) fn holding(entry: &Link, word: usize, magazine: Magazine<P>) -> Option<Self> {
        let index = Magazine::<P>::index_of(word);
        if word % WORD != 0 || index >= SLOTS {
            return None;
        }
        if magazine.entry(index) != entry.address() {
            return None;
        }
        Some(Self { magazine, index })
    }

    /// Those of `slots` that `magazine` uses, in order.
    #[inline(always)]
    pub(crate) fn among(magazine: Magazine<P>, slots: Slots) -> impl Iterator<Item = Self> {
        magazine
            .used()
            .within(slots)
            .indices()
            .map(move |index| Self { magazine, index })
    }

    /// The slot at `end` of a magazine that is on a list, and therefore not empty.
    #[inline(always)]
    pub(crate) fn outermost(magazine: Magazine<P>, end: End) -> Self {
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

    #[inline(always)]
    pub(crate) fn magazine(&self) -> Magazine<P> {
        self.magazine
    }

    #[inline(always)]
    pub(crate) fn index(&self) -> usize {
        self.index
    }

    /// The slot's address, which is what its entry holds.
    #[inline(always)]
    pub(crate) fn address(&self) -> usize {
        self.magazine.slot_address(self.index)
    }

    /// The slot's entry, on a list that is locked throughout `'a`.
    #[inline(always)]
    pub(crate) fn entry<'a>(self) -> &'a Link {
        // SAFETY: A used slot holds the address of an entry, which stays there while it is listed.
        unsafe { &*(self.magazine.entry(self.index) as *const Link) }
    }
}
